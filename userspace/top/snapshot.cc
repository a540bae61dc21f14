#include "top/snapshot.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "report/json_parts.h"
#include "report/labels.h"

namespace tracer {

Snapshot Snapshot::Of(const Profile& interval) {
  const ReportRows report(interval, {});
  const std::vector<std::string> labels = ShortLabels(report);
  Snapshot snapshot{.title = TitleOf(interval.run),
                    .end_ns = interval.run.offset_ns + interval.run.duration_ns,
                    .interval_ns = std::max<uint64_t>(interval.run.duration_ns, 1),
                    .lost = interval.losses.total(),
                    .totals = AddUp(WithoutInlined(report.Stacks()))};
  const std::vector<uint64_t> entries = EntriesByFunction(interval);
  for (const auto& [id, total] : snapshot.totals.functions) {
    if (id == kNoFunction) {
      const Time sampled{total.total_ns, Quality::kEstimate};
      snapshot.functions.push_back({.id = id,
                                    .name = std::string(kUnknownCode),
                                    .label = std::string(kUnknownCode),
                                    .state = "unprobed",
                                    .cpu = sampled,
                                    .self = sampled,
                                    .inclusive = sampled});
      continue;
    }
    const FunctionInfo& function = interval.functions[id];
    const bool has_probes = KeptItsProbes(function);
    const std::optional<Latencies>& latencies = report.LatenciesOf(id);
    snapshot.functions.push_back({.id = id,
                                  .name = function.name,
                                  .label = labels[id],
                                  .module = interval.modules[function.module].path,
                                  .state = StateOf(function),
                                  .calls = has_probes ? std::optional(entries[id]) : std::nullopt,
                                  .cpu = report.Of(id).cpu,
                                  .self = report.Of(id).self,
                                  .inclusive = report.Of(id).total,
                                  .p99 = has_probes && latencies ? latencies->p99 : Time()});
    snapshot.overhead_ns += entries[id] * function.cost.total_ns;
  }
  // The governor also knows what samples and holds cost, but with --exact there is none.
  if (interval.run.overhead_ns > 0) snapshot.overhead_ns = interval.run.overhead_ns;
  snapshot.throttled = std::ranges::count_if(interval.functions, [](const FunctionInfo& function) {
    return function.throttled_at_ns.has_value();
  });
  return snapshot;
}

double Snapshot::PerSecond(uint64_t count) const {
  return 1e9 * static_cast<double>(count) / static_cast<double>(interval_ns);
}

std::vector<const LiveFunction*> Snapshot::Ranked(LiveOrder order,
                                                  const std::string& filter) const {
  std::vector<const LiveFunction*> rows;
  for (const LiveFunction& function : functions) {
    if (absl::StrContains(absl::AsciiStrToLower(function.name), absl::AsciiStrToLower(filter)))
      rows.push_back(&function);
  }
  std::ranges::sort(rows, {}, &LiveFunction::label);
  std::ranges::stable_sort(rows, std::greater(), [order](const LiveFunction* row) {
    const std::array<uint64_t, 6> values = {row->cpu.ns.value_or(0),       row->self.ns.value_or(0),
                                            row->inclusive.ns.value_or(0), row->calls.value_or(0),
                                            row->p99.ns.value_or(0),       0};
    return values[static_cast<size_t>(order)];
  });
  return rows;
}

Json Snapshot::AsJson(LiveOrder order, size_t limit) const {
  Json rows = Json::array();
  for (const LiveFunction* row : Ranked(order, "")) {
    if (rows.size() == limit) break;
    rows.push_back({{"name", row->name},
                    {"module", row->module},
                    {"state", row->state},
                    {"calls", OrNull(row->calls)},
                    {"calls_per_second", row->calls ? Json(PerSecond(*row->calls)) : Json()},
                    {"cpu_ns", row->cpu.ns.value_or(0)},
                    {"self_ns", row->self.ns.value_or(0)},
                    {"inclusive_ns", row->inclusive.ns.value_or(0)},
                    {"p99_ns", OrNull(row->p99.ns)},
                    {"quality",
                     {{"cpu", QualityAsJson(row->cpu)},
                      {"self", QualityAsJson(row->self)},
                      {"inclusive", QualityAsJson(row->inclusive)},
                      {"percentiles", QualityAsJson(row->p99)}}}});
  }
  return {{"schema", kJsonSchema},       {"time_ns", end_ns}, {"interval_ns", interval_ns},
          {"overhead_ns", overhead_ns},  {"lost", lost},      {"throttled", throttled},
          {"functions", std::move(rows)}};
}

}  // namespace tracer
