#include "cli/usdt_listing.h"

#include "absl/strings/str_join.h"
#include "base/files.h"
#include "base/units.h"
#include "code/usdt_arguments.h"

namespace tracer {
namespace {

std::string NameOfType(const Parameter& parameter) {
  const ValueType& type = parameter.declared;
  if (!parameter.place.is_known()) return "unreadable";
  return absl::StrCat(type.kind == ValueType::Kind::kFloat    ? "float"
                      : type.kind == ValueType::Kind::kSigned ? "int"
                                                              : "uint",
                      8 * type.bytes);
}

}  // namespace

UsdtListing::UsdtListing(absl::Span<const Module* const> modules, const PlanOptions& options,
                         const ProbePlan& plan) {
  for (const PlannedEvent& event : plan.events) Add(*event.place.module, event.place.address);
  for (const Module* module : modules) {
    if (options.has_events() || !options.selection.Searches(*module, module == modules[0]))
      continue;
    for (const auto& [address, site] : module->usdt_sites()) Add(*module, address);
  }
}

void UsdtListing::Add(const Module& module, uint64_t address) {
  const UsdtSite& site = module.usdt_sites().at(address);
  Probe& probe = probes_[{module.path(), site.FullName()}];
  if (probe.sites++ > 0) return;
  probe.first = &site;
  const Signature signature = SignatureOfUsdt(module, address, site);
  for (const Parameter& parameter : signature.parameters)
    probe.types.push_back(NameOfType(parameter));
}

Json UsdtListing::AsJson() const {
  Json rows = Json::array();
  for (const auto& [key, probe] : probes_) {
    rows.push_back({{"name", key.second},
                    {"provider", probe.first->provider},
                    {"probe", probe.first->name},
                    {"module", key.first},
                    {"sites", probe.sites},
                    {"semaphore", probe.first->semaphore_offset != 0},
                    {"arguments", probe.types}});
  }
  return rows;
}

std::string UsdtListing::AsText(const TextStyle& style) const {
  Table table(
      {{"Module", true, 2}, {"Sites", false, 3}, {"USDT probe", true}, {"Arguments", true, 1}});
  for (const auto& [key, probe] : probes_) {
    table.AddRow({std::string(FileName(key.first)), FormatCount(probe.sites), key.second,
                  absl::StrJoin(probe.types, ", ")});
  }
  return probes_.empty() ? "" : table.Render(style) + "\n";
}

}  // namespace tracer
