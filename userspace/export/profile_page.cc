// The page works out no figure itself. Each comes from the code behind one of the text report's
// views, so the two cannot disagree.
#include "export/profile_page.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "base/files.h"
#include "base/status.h"
#include "base/units.h"
#include "binary/demangle.h"
#include "profile/arithmetic.h"
#include "profile/callers.h"
#include "profile/stack_joining.h"
#include "report/details.h"
#include "report/figured_tree.h"
#include "report/labels.h"
#include "report/notes.h"
#include "report/slow_calls.h"
#include "report/value_text.h"
#include "report/wait_groups.h"

namespace tracer {
namespace {

// These keep the page small enough to mail. It says so where one of them left something out.
constexpr size_t kMostTreeNodes = 12'000;
constexpr size_t kMostGraphNodes = 5'000;
constexpr size_t kMostWaitGroups = 300;
constexpr size_t kMostSlowCalls = 4'000;
constexpr size_t kMostSlowCallsOfFunction = 10;
constexpr size_t kSlowCallsWithCallees = 150;

// A number if it is exact, and else a text with its mark in front.
Json Marked(const Time& time) {
  if (!time.ns) return nullptr;
  return MarkOf(time).empty() ? Json(*time.ns) : Json(absl::StrCat(MarkOf(time), *time.ns));
}

Json MarkedCount(uint64_t count, Quality quality) { return Marked({count, quality}); }

// The tree upside down, as --view callers has it.
StackTree Inverted(const StackTree& tree) {
  constexpr double kLeastShare = 0.0005;  // Less than a pixel.
  StackTree inverted;
  std::vector<uint32_t> above = {StackNode::kNoParent};
  for (const CallerRow& row : ListCallers(tree, {.least_share = kLeastShare})) {
    above.resize(row.level + 1);
    inverted.push_back({.parent = above.back(),
                        .function = row.function,
                        .total_ns = row.cpu_ns + row.blocked_ns,
                        .total_cpu_ns = row.cpu_ns});
    above.push_back(inverted.size() - 1);
  }
  return inverted;
}

class ProfilePageWriter {
 public:
  explicit ProfilePageWriter(const ReportRows& report)
      : report_(report), profile_(report.profile()), labels_(ShortLabels(report)) {
    // First, so that the table can follow the text report's order.
    for (const FunctionId id : report.Functions().rows) RowOf(id);
  }

  absl::StatusOr<Json> Write(const StoredCalls& calls) {
    const RunInfo& run = profile_.run;
    const ProfileFigures& all = report_.figures();
    Json data = {
        {"summary", DescribeRun(report_)},
        {"started", FormatUtc(run.started_unix_ns + static_cast<int64_t>(run.offset_ns), 0)},
        {"host", run.host},
        {"lost", profile_.losses.total()},
        {"alerts", NotesOnLostCalls(profile_)},
        {"notes", NotesOnReport(profile_, all)},
        {"cpu_ns", all.total_cpu_ns},
        {"self_ns", all.total_self_ns},
        {"listed_functions", ids_.size()}};
    AddTrees(data);
    AddWaits(data);
    RETURN_IF_ERROR(AddSlowCalls(calls, data));
    data["edges"] = Edges();
    data["lines"] = Lines();
    data["skipped"] = Skipped();
    // Last, since the others add to them.
    Json& functions = data["functions"] = Json::array();
    for (const FunctionId id : ids_) functions.push_back(FunctionRow(id));
    return data;
  }

 private:
  size_t RowOf(FunctionId id) {
    const auto [row, is_new] = rows_.try_emplace(id, ids_.size());
    if (is_new) ids_.push_back(id);
    return row->second;
  }

  // The innermost first. -1 stands for the frames that are left out.
  Json Stack(const FunctionStack& stack, size_t most_frames = kMostFramesForPeople) {
    Json rows = Json::array();
    for (size_t i = 0; i < std::min(stack.size(), most_frames); ++i)
      rows.push_back(RowOf(stack[stack.size() - 1 - i]));
    if (stack.size() > most_frames) rows.push_back(-1);
    return rows;
  }

  Json FunctionRow(FunctionId id) const {
    const bool is_named = id != kNoFunction;
    const FunctionInfo unknown{.name = std::string(kUnknownCode), .unprobed = true};
    FunctionFigures of_unknown;
    of_unknown.cpu = of_unknown.total_cpu = {report_.figures().unattributed_ns, Quality::kEstimate};
    const FunctionInfo& function = is_named ? profile_.functions[id] : unknown;
    const FunctionFigures& figures = is_named ? report_.Of(id) : of_unknown;
    const bool is_timed = KeptItsProbes(function);
    const Latencies latencies =
        is_timed ? report_.LatenciesOf(id).value_or(Latencies()) : Latencies();
    const bool has_label = is_named && !labels_[id].empty() && labels_[id] != function.name;
    return {
        {"name", function.name},
        {"label", has_label ? labels_[id] : ""},
        {"module", is_named ? std::string(FileName(profile_.modules[function.module].path)) : ""},
        {"source", ShortSource(function.source_file, function.source_line)},
        {"state", function.kind == FunctionKind::kInlined ? "inlined" : StateOf(function)},
        {"cpu", Marked(figures.cpu)},
        {"cpu_inclusive", Marked(figures.total_cpu)},
        {"blocked", Marked(figures.blocked.ns > 0U ? figures.blocked : Time())},
        {"inclusive", Marked(is_named ? report_.InclusiveOrTotal(id) : Time())},
        {"exclusive", Marked(is_timed ? figures.exclusive : Time())},
        {"calls", function.unprobed ? Json() : MarkedCount(figures.calls, figures.calls_quality)},
        {"p50", Marked(latencies.p50)},
        {"p99", Marked(latencies.p99)},
        {"max", Marked(latencies.max)},
        {"histogram", is_named ? HistogramRow(id) : Json::array()}};
  }

  // The start of the first bucket, and then the calls in each.
  Json HistogramRow(FunctionId id) const {
    Json numbers = Json::array();
    for (const Bucket& bucket : BucketsOf(report_, id)) {
      if (numbers.empty()) numbers.push_back(bucket.from_ns);
      numbers.push_back(bucket.calls);
    }
    return numbers;
  }

  // Keeps the heaviest nodes. `describe` adds a node's figures to its row.
  Json Graph(const StackTree& tree, const std::function<uint64_t(size_t)>& weight_of, size_t limit,
             const std::function<void(size_t, Json&)>& describe) {
    std::vector<bool> is_kept(tree.size(), true);
    KeepHeaviestNodes(tree, weight_of, limit, is_kept);
    std::vector<int64_t> rows(tree.size());
    Json nodes = Json::array();
    for (size_t index = 0; index < tree.size(); ++index) {
      if (!is_kept[index]) continue;
      const StackNode& node = tree[index];
      rows[index] = static_cast<int64_t>(nodes.size());
      nodes.push_back({{"parent", node.parent == StackNode::kNoParent ? -1 : rows[node.parent]},
                       {"function", RowOf(node.function)}});
      describe(index, nodes.back());
    }
    Json graph = {{"left_out", tree.size() - nodes.size()}};
    graph["nodes"] = std::move(nodes);
    return graph;
  }

  // A part of one of a function's figures is worth what the whole is, or less if samples found it.
  Json PartOf(FunctionId id, Time FunctionFigures::*whole, uint64_t ns, bool is_sampled) const {
    if (ns == 0) return nullptr;
    Time part = id == kNoFunction || is_sampled ? Time{.quality = Quality::kEstimate}
                                                : report_.Of(id).*whole;
    part.ns = ns;
    return Marked(part);
  }

  void AddTrees(Json& data) {
    const FiguredTree tree(report_);
    data["wall_ns"] = tree.whole_ns;
    // A node is kept if it is large in either graph, however much of the run was waiting.
    const auto weigh = [&](uint64_t wall_ns, uint64_t cpu_ns) {
      return std::max(wall_ns, Scale(cpu_ns, tree.whole_ns, report_.figures().total_cpu_ns));
    };
    data["tree"] = Graph(
        tree.nodes,
        [&](size_t node) {
          return weigh(tree.figures[node].inclusive.ns.value_or(0), tree.nodes[node].total_cpu_ns);
        },
        kMostTreeNodes,
        [&](size_t index, Json& row) {
          const StackNode& node = tree.nodes[index];
          const Figures& figures = tree.figures[index];
          const bool is_sampled = tree.IsSampled(index);
          row["cpu"] =
              PartOf(node.function, &FunctionFigures::total_cpu, node.total_cpu_ns, is_sampled);
          row["wall"] = Marked(figures.inclusive);
          row["exclusive"] = Marked(figures.exclusive);
          row["calls"] = is_sampled ? Json() : MarkedCount(figures.calls, figures.calls_quality);
          row["remark"] = node.is_inlined ? "inlined" : tree.IsRecursive(index) ? "recursive" : "";
        });
    const StackTree callers = Inverted(tree.nodes);
    FunctionId first = kNoFunction;  // The function whose time a row is a part of.
    data["inverted_tree"] = Graph(
        callers,
        [&](size_t node) { return weigh(callers[node].total_ns, callers[node].total_cpu_ns); },
        kMostGraphNodes,
        [&](size_t index, Json& row) {
          const StackNode& node = callers[index];
          const bool is_caller = node.parent != StackNode::kNoParent;
          if (!is_caller) first = node.function;
          const bool is_sampled = is_caller && profile_.samples.has_stacks();
          row["cpu"] = PartOf(first, &FunctionFigures::cpu, node.total_cpu_ns, is_sampled);
          row["wall"] = PartOf(first, &FunctionFigures::self, node.total_ns, is_sampled);
        });
  }

  // By the stacks of the waits, or without those by the blocked times that probes measured.
  StackTree TreeOfWaiting(bool& is_by_stacks) const {
    StackTree waits = TreeOfWaits(profile_);
    is_by_stacks = std::ranges::any_of(
        waits, [](const StackNode& node) { return node.function != kNoFunction; });
    if (is_by_stacks) return FoldRecursion(waits);
    StackTree blocked = report_.Stacks();
    for (StackNode& node : blocked) {
      node.self_ns -= std::exchange(node.cpu_ns, 0);
      node.calls = 0;
    }
    return FoldRecursion(blocked);
  }

  void AddWaits(Json& data) {
    const std::vector<WaitGroup> groups = RankWaits(report_);
    WaitFigures all;
    for (const WaitGroup& group : groups) all.Add(group.figures);
    bool is_by_stacks = false;
    const StackTree waiting = TreeOfWaiting(is_by_stacks);
    const auto graph = [&](const StackTree& tree) {
      return Graph(
          tree, [&](size_t node) { return tree[node].total_ns; }, kMostGraphNodes,
          [&](size_t index, Json& row) {
            const StackNode& node = tree[index];
            row["waiting"] =
                is_by_stacks ? Marked({node.total_ns, all.time().quality})
                             : PartOf(node.function, &FunctionFigures::total, node.total_ns, false);
          });
    };
    uint64_t waiting_ns = 0;
    for (const StackNode& node : waiting) waiting_ns += node.self_ns;
    data["waiting_ns"] = waiting_ns;
    data["has_wait_stacks"] = is_by_stacks;
    data["waiting"] = graph(waiting);
    data["inverted_waiting"] = graph(Inverted(waiting));
    data["waits_left_out"] = Minus(groups.size(), kMostWaitGroups);
    Json rows = Json::array();
    for (const WaitGroup& group : absl::MakeSpan(groups).subspan(0, kMostWaitGroups)) {
      const NamedCause& cause = group.cause;
      rows.push_back({{"what", DescribeWait(cause.reason, cause.object)},
                      {"time", Marked(group.figures.time())},
                      {"count", MarkedCount(group.figures.count, group.QualityOfCount())},
                      // Whole, since it tells under which functions the wait is shown.
                      {"stack", Stack(cause.stack, SIZE_MAX)},
                      {"waker", DescribeWaker(cause.waker, cause.waker_name, 0, 0)},
                      {"waker_stack", Stack(cause.waker_stack)}});
    }
    data["waits"] = std::move(rows);
  }

  // Each is a sentence and a stack, which may be empty.
  Json Findings(const CallInsides& insides) {
    const CallInsides::Highlights highlights = insides.FindHighlights();
    Json findings = Json::array();
    const auto add = [&](const std::string& text, const FunctionStack& stack = {}) {
      findings.push_back(Json::array({text, Stack(stack)}));
    };
    for (const CallInsides::WaitsOfGroup& group : highlights.waits) {
      add(group.Describe(), group.longest.cause.stack);
      if (const std::string end = group.DescribeEnd(); !end.empty())
        add("↳ " + end, group.longest.cause.waker_stack);
    }
    if (highlights.other_waits_ns > 0)
      add("Waited " + FormatDuration(highlights.other_waits_ns) +
          " in other waits, which may be brief");
    for (const auto& [stack, ns] : highlights.samples)
      add("Ran " + MarkedTime({ns, Quality::kEstimate}), stack);
    if (highlights.other_samples_ns > 0)
      add("Ran " + MarkedTime({highlights.other_samples_ns, Quality::kEstimate}) + " elsewhere");
    for (const std::string& remark : highlights.remarks) add(remark);
    return findings;
  }

  Json SlowCallRow(const SlowCall& slow, bool with_callees) {
    const FunctionId id = profile_.contexts[slow.call.context].function;
    const std::optional<Pauses> waits = PausesOf(profile_, slow);
    FunctionStack callers = CallersOfCall(profile_, slow.call);
    std::ranges::reverse(callers);
    Json beneath = Json::array();
    for (const RowBeneath& row :
         with_callees ? RowsBeneath(report_, slow) : std::vector<RowBeneath>()) {
      if (!row.is_for_people) continue;
      beneath.push_back({{"function", RowOf(row.function)},
                         {"level", row.level},
                         {"calls", row.calls},
                         {"inclusive", Marked(row.inclusive)},
                         {"waiting_ns", row.waits.waiting_ns()}});
    }
    constexpr size_t kMostCallers = 6;
    return {{"function", RowOf(id)},
            {"duration", Marked(TimeOfCalls(report_.Of(id), CallSums::Of(slow.call)))},
            {"start_ns", slow.call.start_ns},
            {"thread", slow.call.thread},
            {"values", slow.values ? FormatValues(profile_.functions[id], *slow.values) : ""},
            {"waiting_ns", waits ? Json(waits->waiting_ns()) : Json()},
            {"runnable_ns", waits ? waits->runnable_ns : 0},
            {"callers", Stack(callers, kMostCallers)},
            {"findings", Findings(slow.insides)},
            {"beneath", with_callees ? std::move(beneath) : Json()}};
  }

  absl::Status AddSlowCalls(const StoredCalls& calls, Json& data) {
    const size_t timed = std::ranges::count_if(
        report_.figures().functions, [](const Figures& of) { return of.timed_calls > 0; });
    const SlowCallQuery query{
        .is_searched = std::vector<bool>(profile_.functions.size(), true),
        .limit = kMostSlowCalls,
        .per_function = std::clamp<size_t>(kMostSlowCalls / std::max<size_t>(timed, 1), 1,
                                           kMostSlowCallsOfFunction),
        .with_callees = kSlowCallsWithCallees};
    ASSIGN_OR_RETURN(const std::vector<SlowCall> slowest, FindSlowCalls(report_, calls, query));
    const std::vector<bool> is_ranked = FunctionsWorthRanking(report_);
    Json rows = Json::array();
    Json threads = Json::object();
    for (const SlowCall& slow : slowest) {
      rows.push_back(SlowCallRow(slow, rows.size() < query.with_callees));
      rows.back()["is_ranked"] = is_ranked[profile_.contexts[slow.call.context].function];
      const Thread& thread = profile_.threads[slow.call.thread];
      threads[absl::StrCat(slow.call.thread)] =
          absl::StrCat("thread ", thread.tid, " (", thread.name, ") of process ", thread.pid,
                       thread.host.empty() ? "" : " on " + thread.host);
    }
    data["started_unix_ms"] = profile_.run.started_unix_ns / 1'000'000;
    data["slowest"] = std::move(rows);
    data["threads"] = std::move(threads);
    return absl::OkStatus();
  }

  Json Edges() {
    std::vector<Edge> edges = report_.Edges();
    // The call graph passes over inlined functions, but a reader can select one.
    const auto is_inlined = [this](FunctionId id) {
      return profile_.functions[id].kind == FunctionKind::kInlined;
    };
    for (const auto& [ends, total] : AddUp(report_.Stacks()).edges) {
      const auto [caller, callee] = ends;
      if (caller != kNoFunction && callee != kNoFunction &&
          (is_inlined(caller) || is_inlined(callee)))
        edges.push_back({caller, callee, 0, {total.total_ns, Quality::kEstimate}});
    }
    Json rows = Json::array();
    for (const Edge& edge : edges) {
      rows.push_back(
          {{"caller", RowOf(edge.caller)},
           {"callee", RowOf(edge.callee)},
           {"inclusive", Marked(edge.inclusive)},
           {"calls", edge.calls == 0 ? Json() : MarkedCount(edge.calls, edge.calls_quality)}});
    }
    return rows;
  }

  Json Lines() {
    constexpr size_t kMostLinesOfFunction = 10;
    absl::flat_hash_map<FunctionId, size_t> taken;
    Json rows = Json::array();
    for (const LineSamples& line : report_.Lines().rows) {
      if (++taken[line.function] > kMostLinesOfFunction) continue;
      rows.push_back(
          {{"function", RowOf(line.function)},
           {"source", ShortSource(line.file, line.line)},
           {"inlined", BriefName(line.inlined)},
           {"cpu", Marked({line.count * profile_.samples.period_ns, Quality::kEstimate})}});
    }
    return rows;
  }

  Json Skipped() const {
    Json rows = Json::array();
    for (const SkippedFunction& function : profile_.skipped) {
      rows.push_back({{"name", function.name},
                      {"module", std::string(FileName(profile_.modules[function.module].path))},
                      {"reason", function.reason}});
    }
    return rows;
  }

  const ReportRows& report_;
  const Profile& profile_;
  const std::vector<std::string> labels_;
  std::vector<FunctionId> ids_;  // By row of "functions".
  absl::flat_hash_map<FunctionId, size_t> rows_;
};

}  // namespace

absl::StatusOr<Json> ProfileForPage(const ReportRows& report, const StoredCalls& calls) {
  return ProfilePageWriter(report).Write(calls);
}

}  // namespace tracer
