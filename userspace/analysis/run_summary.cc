#include "analysis/run_summary.h"

#include <algorithm>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "base/status.h"
#include "profile/callers.h"
#include "profile/figures.h"

namespace tracer {
namespace {

// Takes calls in any order, by the ids that the source gives its functions.
class CallerLists {
 public:
  void Name(uint64_t id, size_t index) { indexes_[id] = index; }
  void Add(uint64_t caller, uint64_t callee, uint64_t ns) {
    if (caller != callee) times_[{caller, callee}] += ns;
  }

  void WriteInto(RunSummary& summary) const {
    std::vector<std::pair<std::pair<uint64_t, uint64_t>, uint64_t>> edges(times_.begin(),
                                                                          times_.end());
    std::ranges::stable_sort(edges, std::greater(), [](const auto& edge) { return edge.second; });
    for (const auto& [ends, ns] : edges) {
      if (!indexes_.contains(ends.first) || !indexes_.contains(ends.second)) continue;
      summary.functions[indexes_.at(ends.second)].callers.push_back(indexes_.at(ends.first));
    }
  }

 private:
  absl::flat_hash_map<uint64_t, size_t> indexes_;
  std::map<std::pair<uint64_t, uint64_t>, uint64_t> times_;
};

// An estimate is either scaled up after --every, or else a sum of bounds.
bool IsWhole(absl::string_view quality, bool uses_every) {
  return quality == NameOf(Quality::kExact) ||
         (uses_every && quality == NameOf(Quality::kEstimate));
}

absl::StatusOr<FunctionSummary> ReadFunction(const Json& in, bool uses_every) {
  JsonReader reader(in);
  FunctionSummary out{.name = reader.RequiredText("name"), .module = reader.RequiredText("module")};
  out.build_id = reader.Text("build_id");
  out.source_file = reader.Text("source_file");
  out.source_line = reader.Count("source_line").value_or(0);
  const std::string state = reader.Text("state");
  out.unprobed = state == "unprobed";
  out.throttled = state == "throttled" || reader.Count("sparse_since_ns");
  out.calls = reader.Count("calls");
  reader.Require("exclusive_ns");
  const std::optional<uint64_t> exclusive_ns = reader.Count("exclusive_ns");
  const uint64_t runnable_ns = reader.Count("runnable_ns").value_or(0);
  out.exclusive_ns = Minus(exclusive_ns.value_or(0), runnable_ns);
  out.raw_exclusive_ns =
      Minus(reader.Count("raw_exclusive_ns").value_or(exclusive_ns.value_or(0)), runnable_ns);
  out.cpu_ns = reader.Count("cpu_self_ns").value_or(0);
  out.self_ns = reader.Count("self_ns").value_or(exclusive_ns ? out.exclusive_ns : out.cpu_ns);
  out.waiting_ns = Minus(reader.Count("waiting_ns").value_or(0), runnable_ns);
  out.total_cpu_ns = reader.Count("cpu_inclusive_ns").value_or(0);
  if (const std::string caller = reader.Text("called_from"); !caller.empty())
    out.cpu_ns_by_caller[caller] = out.cpu_ns;
  JsonReader quality(reader.Object("quality"));
  out.calls_are_whole =
      state != "throttled" && quality.Text("calls") != NameOf(Quality::kLowerBound);
  // The error of the probes' cost is much the same on both sides, so it is no reason for doubt.
  const std::string of_exclusive =
      quality.Text("raw_exclusive", quality.Text("exclusive", "exact").c_str());
  out.exclusive_is_whole = exclusive_ns && IsWhole(of_exclusive, uses_every);
  RETURN_IF_ERROR(reader.status());
  RETURN_IF_ERROR(quality.status());
  return out;
}

absl::Status ReadRunInfo(const Json& in, RunInfo& run) {
  JsonReader reader(in);
  run.command = reader.Texts("command");
  run.options = reader.Texts("options");
  run.scope = reader.Text("scope");
  run.host = reader.Text("host");
  run.kernel = reader.Text("kernel");
  run.duration_ns = reader.Count("duration_ns").value_or(0);
  run.exit_code = reader.Count("exit_code");
  run.complete = reader.Flag("complete", true);
  return reader.status();
}

}  // namespace

uint64_t RunSummary::TotalNs() const {
  uint64_t total_ns = 0;
  for (const FunctionSummary& function : functions) total_ns += function.self_ns;
  return total_ns;
}

RunSummary Summarise(const Profile& profile) {
  const ProfileFigures figures = ComputeFigures(profile, Times::kLessProbeCost);
  const ProfileFigures raw = ComputeFigures(profile);
  const bool uses_every = std::ranges::any_of(
      profile.functions, [](const FunctionInfo& function) { return function.every > 1; });
  RunSummary summary{profile.run, profile.samples.period_ns};
  const auto by_caller = DivideAmongCallers(profile, figures.stacks);
  CallerLists callers;
  std::vector<FunctionId> indexes(profile.functions.size(), kNoFunction);
  for (FunctionId id = 0; id < profile.functions.size(); ++id) {
    const FunctionInfo& function = profile.functions[id];
    const FunctionFigures& measured = figures.functions[id];
    if (measured.calls == 0 && measured.self.ns.value_or(0) == 0) continue;
    const Pauses waits = measured.waits.value_or(Pauses());
    const Time& raw_exclusive = raw.functions[id].exclusive;
    indexes[id] = summary.functions.size();
    callers.Name(id, indexes[id]);
    summary.functions.push_back(
        {.name = function.name,
         .module = profile.modules[function.module].path,
         .build_id = profile.modules[function.module].build_id,
         .source_file = function.source_file,
         .source_line = function.source_line,
         .unprobed = function.unprobed,
         .throttled = function.has_unseen_calls(),
         .calls = function.unprobed ? std::nullopt : std::optional(measured.calls),
         .calls_are_whole = measured.calls_quality != Quality::kLowerBound,
         .exclusive_ns = Minus(measured.exclusive.ns.value_or(0), waits.runnable_ns),
         .exclusive_is_whole =
             measured.exclusive.ns && IsWhole(NameOf(raw_exclusive.quality), uses_every),
         .raw_exclusive_ns = Minus(raw_exclusive.ns.value_or(0), waits.runnable_ns),
         .self_ns = measured.self.ns.value_or(0),
         .cpu_ns = measured.sampled_ns.value_or(0),
         .waiting_ns = waits.blocked_ns,
         .total_cpu_ns = measured.total_cpu.ns.value_or(0)});
    for (const auto& [caller, ns] : by_caller[id]) {
      if (caller != kNoFunction)
        summary.functions.back().cpu_ns_by_caller[profile.functions[caller].name] += ns;
    }
  }
  for (const Edge& edge : figures.edges) {
    callers.Add(edge.caller, edge.callee, edge.inclusive.ns.value_or(0));
  }
  for (const auto& [context, function, count] : profile.samples.by_context) {
    if (context == kRootContext) continue;
    callers.Add(profile.contexts[context].function, function, count * profile.samples.period_ns);
  }
  callers.WriteInto(summary);
  // What is inlined differs from build to build, and would keep their stacks apart.
  summary.stacks = WithoutInlined(figures.stacks);
  for (StackNode& node : summary.stacks) {
    if (node.function == kNoFunction) continue;
    FunctionId& index = indexes[node.function];
    if (index == kNoFunction) {
      index = summary.functions.size() + summary.other_names.size();
      summary.other_names.push_back(profile.functions[node.function].name);
    }
    node.function = index;
  }
  return summary;
}

absl::StatusOr<RunSummary> SummariseReport(const Json& report) {
  JsonReader reader(report);
  reader.RequireKnownSchema();
  reader.Require("functions");
  RunSummary summary;
  RETURN_IF_ERROR(ReadRunInfo(reader.Object("run"), summary.run));
  summary.sample_period_ns = JsonReader(reader.Object("samples")).Count("period_ns").value_or(0);
  summary.is_partial = reader.Flag("partial", false);
  const Json& functions = reader.List("functions");
  const bool uses_every = std::ranges::any_of(
      functions, [](const Json& in) { return JsonReader(in).Text("state") == "sampled"; });
  CallerLists callers;
  for (const Json& in : functions) {
    absl::StatusOr<FunctionSummary> function = ReadFunction(in, uses_every);
    if (!function.ok()) {
      return WithContext(function.status(), "function ", &in - &functions[0] + 1, " of the list");
    }
    if (function->calls.value_or(0) == 0 && function->self_ns == 0 &&
        (function->calls || function->unprobed))
      continue;
    if (const auto id = JsonReader(in).Count("id")) callers.Name(*id, summary.functions.size());
    summary.functions.push_back(*std::move(function));
  }
  for (const Json& in : reader.List("edges")) {
    JsonReader edge(in);
    callers.Add(edge.Count("caller_id").value_or(0), edge.Count("callee_id").value_or(0),
                edge.Count("inclusive_ns").value_or(0));
    RETURN_IF_ERROR(edge.status());
  }
  RETURN_IF_ERROR(reader.status());
  callers.WriteInto(summary);
  return summary;
}

}  // namespace tracer
