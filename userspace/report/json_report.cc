#include "absl/time/time.h"
#include "base/json.h"
#include "profile/callers.h"
#include "report/json_parts.h"
#include "report/notes.h"
#include "report/report.h"

namespace tracer {
namespace {

Json RunOf(const Profile& profile) {
  const RunInfo& run = profile.run;
  return {{"command", run.command},
          {"started", FormatUtc(run.started_unix_ns, 3)},
          {"offset_ns", run.offset_ns},
          {"duration_ns", run.duration_ns},
          {"exit_code", OrNull(run.exit_code)},
          {"complete", run.complete},
          {"pids", PidsOf(profile)},
          {"scope", run.scope.empty() ? Json() : Json(run.scope)},
          {"host", run.host},
          {"kernel", run.kernel},
          {"tracer_version", run.tracer_version},
          {"options", run.options},
          {"traced_functions", profile.CountProbed()}};
}

void AddFigures(const Figures& figures, const Figures& raw, Json& out) {
  // A function that was never called took no time, and that was measured.
  const auto time = [&figures](const Time& value) {
    return figures.calls == 0 ? Json(0) : OrNull(value.ns);
  };
  out["quality"] = {{"calls", std::string(NameOf(figures.calls_quality))},
                    {"inclusive", QualityAsJson(figures.inclusive)},
                    {"exclusive", QualityAsJson(figures.exclusive)}};
  out["calls"] = figures.calls;
  out["timed_calls"] = figures.timed_calls;
  out["inclusive_ns"] = time(figures.inclusive);
  out["exclusive_ns"] = time(figures.exclusive);
  out["raw_inclusive_ns"] = time(raw.inclusive);
  out["raw_exclusive_ns"] = time(raw.exclusive);
}

Json FunctionOf(const ReportRows& report, FunctionId id, FunctionId main_caller) {
  constexpr std::array kKinds = {"native", "inlined", "python", "span", "usdt"};
  const FunctionInfo& function = report.profile().functions[id];
  const ModuleInfo& module = report.profile().modules[function.module];
  const FunctionFigures& figures = report.Of(id);
  Json out = {{"id", id},
              {"name", function.name},
              {"symbol", function.symbol},
              {"aliases", function.aliases},
              {"module", module.path},
              {"build_id", module.build_id.empty() ? Json() : Json(module.build_id)},
              {"offset", function.file_offset},
              {"source_file", function.source_file.empty() ? Json() : Json(function.source_file)},
              {"source_line", function.source_line == 0 ? Json() : Json(function.source_line)},
              {"state", StateOf(function)},
              {"every", function.every}};
  AddFigures(figures, report.raw_figures().functions[id], out);
  const std::optional<Latencies>& latencies = report.LatenciesOf(id);
  out["probe"] = function.unprobed ? Json() : Json(function.patched ? "patch" : "kernel");
  out["kind"] = kKinds[static_cast<size_t>(function.kind)];
  out["called_from"] =
      main_caller == kNoFunction ? Json() : Json(report.profile().functions[main_caller].name);
  if (!report.profile().samples.event.name.empty()) {
    out["events"] = figures.events;
    out["inclusive_events"] = figures.inclusive_events;
  }
  out["cpu_self_ns"] = OrNull(figures.sampled_ns);
  for (const auto& [name, time] : {std::pair("self", figures.self),
                                   {"cpu", figures.cpu},
                                   {"cpu_inclusive", figures.total_cpu},
                                   {"self_inclusive", figures.total}}) {
    out[std::string(name) + "_ns"] = time.ns.value_or(0);
    out["quality"][name] = QualityAsJson(time);
  }
  out["quality"]["blocked"] = figures.waits ? QualityAsJson(figures.blocked) : Json();
  out["quality"]["raw_exclusive"] = QualityAsJson(report.raw_figures().functions[id].exclusive);
  out["quality"]["percentiles"] = latencies ? QualityAsJson(latencies->p99) : Json();
  out["quality"]["min"] = latencies ? QualityAsJson(latencies->min) : Json();
  out["quality"]["max"] = latencies ? QualityAsJson(latencies->max) : Json();
  AddWaits(report.profile(), figures.waits, "", out);
  AddWaits(report.profile(), figures.waits ? std::optional(figures.inclusive_waits) : std::nullopt,
           "inclusive_", out);
  out["on_cpu_ns"] = OrNull(figures.OnCpuNs());
  out["too_short"] = figures.inclusive.too_short;
  out["probe_cost_per_call_ns"] = report.figures().costs[id].total_ns;
  out["throttled_at_ns"] = OrNull(function.throttled_at_ns);
  out["sparse_since_ns"] = OrNull(function.sparse_since_ns);
  for (const auto& [name, member] : kLatencyFields) {
    out[name] = latencies ? OrNull((*latencies.*member).ns) : Json();
  }
  out["recursive_calls"] = figures.recursive_calls;
  out["unwound_calls"] = figures.unwound_calls;
  out["unfinished_calls"] = figures.unfinished_calls;
  if (!function.parameters.empty()) out["parameters"] = function.parameters;
  if (!function.unprobed) return out;
  for (const char* unknown : {"calls", "timed_calls", "inclusive_ns", "exclusive_ns",
                              "raw_inclusive_ns", "raw_exclusive_ns"}) {
    out[unknown] = nullptr;
  }
  for (const char* unknown : {"calls", "inclusive", "exclusive", "raw_exclusive"})
    out["quality"][unknown] = nullptr;
  return out;
}

Json SampledUnder(const ReportRows& report, ContextId context) {
  const ClockSamples& samples = report.profile().samples;
  Json rows = Json::array();
  for (const SampledPart& row : report.SampledUnder(context)) {
    rows.push_back({{"function_id", row.function},
                    {"name", report.profile().functions[row.function].name},
                    {"cpu_self_ns", samples.CountOf(context, row.function) * samples.period_ns},
                    {"cpu_ns", row.cpu_ns}});
  }
  return rows;
}

Json LinesOf(const ReportRows& report) {
  Json rows = Json::array();
  for (const LineSamples& line : report.Lines().rows) {
    rows.push_back({{"function_id", line.function},
                    {"name", report.profile().functions[line.function].name},
                    {"inlined", line.inlined.empty() ? Json() : Json(line.inlined)},
                    {"source_file", line.file},
                    {"source_line", line.line},
                    {"cpu_self_ns", line.count * report.profile().samples.period_ns}});
  }
  return rows;
}

Json TreeOf(const ReportRows& report) {
  Json rows = Json::array();
  for (const TreeRow& row : report.Tree().rows) {
    Json out = {{"id", row.context},
                {"parent_id",
                 row.level == 0 ? Json() : Json(report.profile().contexts[row.context].parent)},
                {"function_id", row.function},
                {"name", report.profile().functions[row.function].name},
                {"depth", row.beyond_cap ? Json() : Json(row.level + 1)},
                {"recursive_calls", row.figures.recursive_calls}};
    AddFigures(row.figures, report.raw_figures().contexts[row.context], out);
    AddWaits(report.profile(), row.figures.waits, "", out);
    out["sampled"] = SampledUnder(report, row.context);
    rows.push_back(std::move(out));
  }
  return rows;
}

Json StacksOf(const ReportRows& report) {
  Json rows = Json::array();
  for (const StackNode& node : report.Stacks()) {
    const bool is_named = node.function != kNoFunction;
    rows.push_back({{"id", rows.size()},
                    {"parent_id", node.parent == StackNode::kNoParent ? Json() : Json(node.parent)},
                    {"function_id", is_named ? Json(node.function) : Json()},
                    {"name", is_named ? report.profile().functions[node.function].name
                                      : std::string(kUnknownCode)},
                    {"inlined", node.is_inlined},
                    {"calls", node.calls},
                    {"cpu_ns", node.cpu_ns},
                    {"cpu_inclusive_ns", node.total_cpu_ns},
                    {"self_ns", node.self_ns},
                    {"self_inclusive_ns", node.total_ns}});
  }
  return rows;
}

Json ThreadsOf(const ReportRows& report) {
  Json threads = Json::array();
  for (const ThreadListing& listing : report.Threads()) {
    Json functions = Json::array();
    for (const auto& [function, figures] : listing.functions.rows) {
      Json out = {{"function_id", function}, {"name", report.profile().functions[function].name}};
      AddFigures(figures, listing.raw.at(function), out);
      functions.push_back(std::move(out));
    }
    threads.push_back({{"pid", OrNull(listing.pid)},
                       {"tid", OrNull(listing.tid)},
                       {"name", listing.name},
                       {"command", listing.command},
                       {"host", listing.host.empty() ? report.profile().run.host : listing.host},
                       {"calls", listing.total.calls},
                       {"exclusive_ns", OrNull(listing.total.exclusive.ns)},
                       {"functions", std::move(functions)}});
  }
  return threads;
}

}  // namespace

std::string JsonReport(const ReportRows& report, const Details& details) {
  const Profile& profile = report.profile();
  const std::vector<FunctionId> main_callers = FindMainCallers(profile, report.Stacks());
  Json functions = Json::array();
  std::vector<bool> listed(profile.functions.size());
  for (const FunctionId id : report.Functions().rows) {
    functions.push_back(FunctionOf(report, id, main_callers[id]));
    listed[id] = true;
  }
  Json edges = Json::array();
  for (const Edge& edge : report.figures().edges) {
    if (!listed[edge.caller] || !listed[edge.callee]) continue;
    edges.push_back({{"caller_id", edge.caller},
                     {"callee_id", edge.callee},
                     {"calls", edge.calls},
                     {"inclusive_ns", OrNull(edge.inclusive.ns)},
                     {"quality", QualityAsJson(edge.inclusive)},
                     {"calls_quality", std::string(NameOf(edge.calls_quality))}});
  }
  Json sampled_edges = Json::array();
  for (const SampledEdge& edge : FindSampledEdges(profile, report.Stacks())) {
    if (!listed[edge.caller] || !listed[edge.callee]) continue;
    sampled_edges.push_back({{"caller_id", edge.caller},
                             {"callee_id", edge.callee},
                             {"cpu_inclusive_ns", edge.total_cpu_ns},
                             {"self_inclusive_ns", edge.total_ns}});
  }
  Json skipped = Json::array();
  for (const SkippedFunction& function : profile.skipped) {
    skipped.push_back({{"name", function.name},
                       {"module", profile.modules[function.module].path},
                       {"reason", function.reason}});
  }
  Json out = {{"schema", kJsonSchema}, {"run", RunOf(profile)}, {"partial", report.IsPartial()}};
  out["run"]["runnable_ns"] =
      profile.run.splits_waiting ? Json(report.figures().runnable_ns) : Json();
  out["functions"] = std::move(functions);
  out["edges"] = std::move(edges);
  out["sampled_edges"] = std::move(sampled_edges);
  out["events"] = Json::array();
  if (const std::string& event = profile.samples.event.name; !event.empty())
    out["events"].push_back({{"name", event}, {"count", report.figures().total_events}});
  for (const auto& [name, hits] : report.EventCounts()) {
    out["events"].push_back(
        {{"name", name}, {"count", hits.first}, {"quality", std::string(NameOf(hits.second))}});
  }
  if (report.options().view == View::kTree) {
    out["tree"] = TreeOf(report);
    out["stacks"] = StacksOf(report);
  }
  if (report.options().view == View::kLines) out["lines"] = LinesOf(report);
  if (report.options().view == View::kThreads) out["threads"] = ThreadsOf(report);
  if (report.options().view == View::kProcesses) out["processes"] = ThreadsOf(report);
  if (report.options().view == View::kCommands) out["commands"] = ThreadsOf(report);
  if (details.json_member != nullptr) out[details.json_member] = details.rows;
  out["skipped"] = std::move(skipped);
  out["lost"] = {{"total", profile.losses.total()},
                 {"ring_full", profile.losses.ring_full},
                 {"frames_full", profile.losses.frames_full},
                 {"uretprobe_depth", profile.losses.uretprobe_depth},
                 {"uncounted", profile.losses.uncounted},
                 {"values", profile.losses.values},
                 {"events", profile.losses.events}};
  const ClockSamples& samples = profile.samples;
  const auto sampled = [&samples](uint64_t count) {
    return samples.period_ns == 0 ? Json() : Json(count * samples.period_ns);
  };
  out["samples"] = {{"period_ns", sampled(1)},
                    {"in_probes_ns", sampled(samples.in_probes)},
                    {"unattributed_ns", sampled(samples.unattributed)},
                    {"whole_stacks", samples.stacks.CountWhole()},
                    {"cut_stacks", samples.stacks.CountAll() - samples.stacks.CountWhole()},
                    {"lost_stacks", samples.stackless}};
  const auto unless_zero = [](uint64_t ns) { return ns == 0 ? Json() : Json(ns); };
  out["overhead"] = {{"estimated_ns", unless_zero(profile.run.overhead_ns)},
                     {"unsubtracted_ns", report.figures().unsubtracted_ns},
                     {"budget_ns", unless_zero(profile.run.budget_ns)},
                     {"arming_ns", unless_zero(profile.run.arming_ns)},
                     {"arming_overhead_ns", profile.run.arming_overhead_ns}};
  out["gaps"] = {{"total", profile.gaps.total()},
                 {"processes", profile.gaps.processes},
                 {"execs", profile.gaps.execs},
                 {"library_changes", profile.gaps.library_changes},
                 {"longest_ns", profile.gaps.longest_ns}};
  out["calls_beyond_context_cap"] = profile.losses.contexts_full;
  out["notes"] = NotesOnReport(profile, report.figures());
  return JsonDocument(out);
}

}  // namespace tracer
