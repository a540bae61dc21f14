// The profile of Perun's trace collector.
#include <algorithm>
#include <deque>
#include <map>

#include "absl/strings/str_join.h"
#include "base/json.h"
#include "base/status.h"
#include "export/exports.h"

namespace tracer {
namespace {

struct Resource {
  uint64_t timestamp = 0;
  uint64_t amount = 0;
  uint64_t exclusive = 0;
};

Json HeadOf(const ExportInput& input) {
  const std::vector<std::string>& command = input.report.profile().run.command;
  return {{"origin", input.commit},
          {"header",
           {{"type", "mixed"},
            {"cmd", command.empty() ? input.report.profile().run.scope : command[0]},
            {"workload", ShellWords(absl::MakeSpan(command).subspan(command.empty() ? 0 : 1))},
            {"units", {{"mixed(time delta)", "ns"}}}}},
          {"collector_info", {{"name", "trace"}, {"params", Json::object()}}},
          {"postprocessors", {{{"name", ""}, {"params", Json::object()}}}},
          {"models", Json::array()}};
}

}  // namespace

absl::Status ExportPerun(const ExportInput& input, const Sink& sink) {
  const Profile& profile = input.report.profile();
  std::map<std::pair<FunctionId, uint32_t>, std::deque<Resource>>
      resources;  // By function and thread.
  RETURN_IF_ERROR(input.calls.ForEach([&](const Call& call) {
    resources[{profile.contexts[call.context].function, profile.threads[call.thread].tid}]
        .push_back({call.start_ns, call.inclusive_ns, call.exclusive_ns});
  }));
  // Piece by piece, since a document would take several times the memory.
  std::string head = JsonLine(HeadOf(input));
  head.pop_back();
  RETURN_IF_ERROR(sink(head + R"(,"resources":{)"));
  std::map<std::string, size_t> uses;
  std::string types;
  for (auto& [key, calls] : resources) {
    const FunctionInfo& function = profile.functions[key.first];
    const std::string name = absl::StrCat(
        types.empty() ? "\n" : ",\n",
        JsonLine(absl::StrCat(function.name, "#", uses[JsonLine(function.name)]++)), ":");
    types += name + JsonLine({{"uid", function.name},
                              {"location", profile.modules[function.module].path},
                              {"type", "mixed"},
                              {"subtype", "time delta"},
                              {"tid", key.second}});
    std::ranges::sort(calls, {}, &Resource::timestamp);
    std::string text = name + "{";
    for (const auto& [column, member] : {std::pair{"amount", &Resource::amount},
                                         {"exclusive", &Resource::exclusive},
                                         {"timestamp", &Resource::timestamp}}) {
      const auto append = [member = member](std::string* out, const Resource& call) {
        absl::StrAppend(out, call.*member);
      };
      RETURN_IF_ERROR(sink(absl::StrCat(std::exchange(text, {}), "\"", column, "\":[",
                                        absl::StrJoin(calls, ",", append), "],")));
    }
    text = R"("call-order":[0)";
    for (size_t order = 1; order < calls.size(); ++order) absl::StrAppend(&text, ",", order);
    RETURN_IF_ERROR(sink(text + "]}"));
  }
  return sink("},\n\"resource_type_map\":{" + types + "}}\n");
}

}  // namespace tracer
