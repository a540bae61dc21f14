#include <algorithm>
#include <map>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "report/call_insides.h"
#include "report/details.h"
#include "report/json_parts.h"
#include "report/labels.h"
#include "report/value_text.h"

namespace tracer {
namespace {

constexpr size_t kUsualSlowCalls = 10;
constexpr size_t kMostCalls = 1000;
constexpr size_t kMostRowsBeneath = 12;

// In recursion the calls of one context lie within each other, so only the outermost add time.
struct OutermostSums : CallSums {
  uint32_t depth = UINT32_MAX;

  void AddAt(uint32_t call_depth, const Call& call) {
    if (call_depth < depth) *this = {{.calls = calls}, call_depth};
    Add(call_depth == depth ? call : Call());
  }
};

struct SlowCall {
  Call call;
  uint64_t net_ns = 0;
  std::optional<CallValues> values;
  CallInsides insides;
  std::map<ContextId, OutermostSums> beneath;
};

// Keeps the slowest of all that it is offered.
class Shortlist {
 public:
  explicit Shortlist(size_t size) : size_(size) {}

  bool Wants(uint64_t net_ns) const {
    return calls_.size() < size_ || net_ns > calls_.front().net_ns;
  }

  void Offer(SlowCall call) {
    calls_.push_back(std::move(call));
    std::ranges::push_heap(calls_, std::greater(), &SlowCall::net_ns);
    if (calls_.size() <= size_) return;
    std::ranges::pop_heap(calls_, std::greater(), &SlowCall::net_ns);
    calls_.pop_back();
  }

  std::vector<SlowCall>& calls() { return calls_; }

 private:
  size_t size_;
  std::vector<SlowCall> calls_;
};

// Without -f, `main` and the like would head every list.
std::vector<bool> FunctionsToSearch(const ReportRows& report) {
  const std::vector<FunctionFigures>& figures = report.figures().functions;
  const bool skips_single =
      report.options().patterns.empty() &&
      std::ranges::any_of(figures, [](const Figures& of) { return of.timed_calls > 1; });
  std::vector<bool> searched;
  for (FunctionId id = 0; id < figures.size(); ++id) {
    searched.push_back(report.IsWanted(id) && (figures[id].timed_calls > 1 || !skips_single ||
                                               report.profile().functions[id].is_watched));
  }
  return searched;
}

absl::StatusOr<std::vector<SlowCall>> FindSlowest(const ReportRows& report,
                                                  const StoredCalls& calls,
                                                  std::optional<size_t> per_function) {
  const size_t limit = std::min(report.options().limit.value_or(kUsualSlowCalls), kMostCalls);
  const std::vector<bool> searched = FunctionsToSearch(report);
  std::vector<Shortlist> lists(per_function ? searched.size() : 1,
                               Shortlist(per_function.value_or(limit)));
  RETURN_IF_ERROR(calls.ForEach([&](const Call& call) {
    const FunctionId function = report.profile().contexts[call.context].function;
    Shortlist& list = lists[per_function ? function : 0];
    const FunctionFigures& figures = report.Of(function);
    if (!searched[function] || !list.Wants(call.inclusive_ns + figures.correction.per_call_ns))
      return;
    const uint64_t net_ns = TimeOfCalls(figures, CallSums::Of(call)).ns.value_or(0);
    if (!list.Wants(net_ns)) return;
    list.Offer({call, net_ns, call.values != nullptr ? std::optional(*call.values) : std::nullopt,
                CallInsides(report.profile(), call)});
  }));
  std::vector<SlowCall> slowest;
  for (Shortlist& list : lists) std::ranges::move(list.calls(), std::back_inserter(slowest));
  std::ranges::sort(slowest, std::greater(), &SlowCall::net_ns);
  slowest.erase(slowest.begin() + std::min(slowest.size(), limit), slowest.end());
  return slowest;
}

absl::Status FindBeneath(const Profile& profile, const StoredCalls& calls,
                         std::vector<SlowCall>& slowest) {
  std::vector<std::vector<SlowCall*>> by_thread(profile.threads.size());
  for (SlowCall& slow : slowest) by_thread[slow.call.thread].push_back(&slow);
  const auto is_span = [&profile](const Call& call) {
    return profile.functions[profile.contexts[call.context].function].is_span();
  };
  return calls.ForEach([&](const Call& call) {
    for (SlowCall* slow : by_thread[call.thread]) {
      if (call.start_ns < slow->call.start_ns || call.end_ns() > slow->call.end_ns()) continue;
      if (is_span(call) || (call.depth <= slow->call.depth && !is_span(slow->call))) continue;
      slow->insides.NoteCallee(call);
      // Recursion's time is in that of the call around it.
      const bool is_inside_another =
          profile.contexts[call.context].folds_into && call.depth > slow->call.depth + 1;
      slow->beneath[call.context].AddAt(call.depth, is_inside_another ? Call() : call);
    }
  });
}

class SlowestWriter {
 public:
  SlowestWriter(const ReportRows& report, const TextStyle& style)
      : report_(report), profile_(report.profile()), style_(style), labels_(ShortLabels(report)) {}

  void Add(const SlowCall& slow, Details& details) const {
    const Call& call = slow.call;
    const FunctionId id = profile_.contexts[call.context].function;
    const Thread& thread = profile_.threads[call.thread];
    const std::optional<Latencies>& usual = report_.LatenciesOf(id);
    const Time duration = TimeOfCalls(report_.Of(id), CallSums::Of(call));
    const std::string time =
        FormatUtc(profile_.run.started_unix_ns + static_cast<int64_t>(call.start_ns), 6);
    const std::optional<Pauses> waits = WaitsOf(id, call.pauses, slow.net_ns);
    Json out = {{"function_id", id},
                {"name", profile_.functions[id].name},
                {"duration_ns", slow.net_ns},
                {"raw_duration_ns", call.inclusive_ns},
                {"quality", QualityAsJson(duration)},
                {"p50_ns", usual ? OrNull(usual->p50.ns) : Json()},
                {"start_ns", call.start_ns},
                {"time", time},
                {"pid", thread.pid},
                {"tid", thread.tid},
                {"thread", thread.name},
                {"host", thread.host.empty() ? profile_.run.host : thread.host},
                {"callers", Json::array()}};
    AddWaits(profile_, waits, "", out);
    if (slow.values) {
      out["args"] = ArgumentsAsJson(slow.values->arguments);
      out["result"] = ValueAsJson(slow.values->result);
      out["values"] = FormatValues(profile_.functions[id], *slow.values);
    }
    std::vector<std::string> callers;
    for (const FunctionId caller : CallersOf(call.context)) {
      callers.push_back(labels_[caller]);
      out["callers"].push_back(profile_.functions[caller].name);
    }
    std::string& text = details.text;
    text += "\n" + style_.Bold(style_.Paragraph(
                       absl::StrCat(details.rows.size() + 1, ". ", details.marks.Show(duration),
                                    " in ", labels_[id], out.value("values", ""))));
    text += Line(absl::StrCat("At ", time, " (+", FormatDuration(call.start_ns), "), on thread ",
                              thread.tid, " (", thread.name, ") of process ", thread.pid,
                              thread.host.empty() ? "" : " on " + thread.host));
    text += Line(
        absl::StrCat(DescribeWaits(waits),
                     usual ? "; the median call takes " + details.marks.Show(usual->p50) : ""));
    if (!callers.empty()) text += Line("Called from " + absl::StrJoin(callers, " < "));
    text += slow.insides.AsText(labels_, style_, details.marks);
    slow.insides.AddTo(out);
    text += AddBeneath(slow, out["beneath"] = Json::array(), details.marks);
    details.rows.push_back(std::move(out));
  }

 private:
  std::optional<Pauses> WaitsOf(FunctionId id, const Pauses& pauses, uint64_t net_ns) const {
    if (profile_.functions[id].changes_thread) return std::nullopt;
    return pauses.Within(net_ns);
  }

  static std::string DescribeWaits(const std::optional<Pauses>& waits) {
    if (!waits) return "Its waiting is not known";
    return absl::StrCat("It waited ", FormatDuration(waits->waiting_ns()), " off the CPU",
                        waits->runnable_ns > waits->waiting_ns() / 100
                            ? ", " + FormatDuration(waits->runnable_ns) + " of that for a CPU"
                            : "");
  }

  std::string Line(absl::string_view text) const { return style_.IndentedParagraph(text); }

  // The nearest first.
  std::vector<FunctionId> CallersOf(ContextId context) const {
    std::vector<FunctionId> callers;
    for (; context < profile_.contexts.size(); context = profile_.contexts[context].parent) {
      if (profile_.contexts[context].caller != kNoFunction)
        callers.push_back(profile_.contexts[context].caller);
    }
    return callers;
  }

  std::string AddBeneath(const SlowCall& slow, Json& out, Marks& marks) const {
    // A caller that was too short for the file, or passed over, is skipped.
    std::map<ContextId, std::vector<std::pair<uint64_t, ContextId>>> children;
    for (const auto& [context, sums] : slow.beneath) {
      // In recursion, a context's parent may first come further in than the context itself.
      const auto is_around = [&slow, depth = sums.depth](ContextId other) {
        return slow.beneath.contains(other) && slow.beneath.at(other).depth < depth;
      };
      ContextId parent = profile_.contexts[context].parent;
      while (parent < profile_.contexts.size() && !is_around(parent))
        parent = profile_.contexts[parent].parent;
      children[is_around(parent) ? parent : kRootContext].emplace_back(sums.raw_ns, context);
    }
    Table table({{"Beneath it"}, {"Waiting"}, {"Calls"}, {"Function", true}});
    size_t left_out = 0;
    const std::function<void(ContextId, int, uint64_t)> add_children = [&](ContextId parent,
                                                                           int level,
                                                                           uint64_t left_ns) {
      std::ranges::sort(children[parent], std::greater());
      for (const auto& [raw_ns, context] : children[parent]) {
        const CallSums& sums = slow.beneath.at(context);
        const FunctionId id = profile_.contexts[context].function;
        Time time = TimeOfCalls(report_.Of(id), sums);
        const uint64_t net_ns = std::min(time.ns.value_or(0), left_ns);
        time.ns = net_ns;
        // Recursive calls overlap with their siblings.
        if (!profile_.contexts[context].folds_into) left_ns -= net_ns;
        if (HasUnrecordedCalls(profile_, id) || profile_.functions[id].has_unseen_calls())
          time.quality = Combine(time.quality, Quality::kLowerBound);
        const Pauses waits = sums.pauses.Within(net_ns);
        out.push_back({{"function_id", id},
                       {"name", profile_.functions[id].name},
                       {"level", level},
                       {"calls", sums.calls},
                       {"inclusive_ns", net_ns},
                       {"quality", QualityAsJson(time)}});
        AddWaits(profile_, waits, "", out.back());
        // Rows of under a twentieth would crowd out those that explain it.
        if (out.size() - left_out > kMostRowsBeneath || (level > 1 && net_ns < slow.net_ns / 20)) {
          ++left_out;
        } else {
          table.AddRow({marks.Show(time),
                        waits.waiting_ns() > 0 ? FormatDuration(waits.waiting_ns()) : "-",
                        FormatCount(sums.calls), std::string(2 * (level - 1), ' ') + labels_[id]});
        }
        add_children(context, level + 1, net_ns);
      }
    };
    add_children(kRootContext, 1, slow.net_ns);
    if (out.empty()) return "";
    return TextStyle::Indented(table.Render(style_.Narrower())) +
           (left_out > 0 ? Line("… and " + Counted(left_out, "more row")) : "");
  }

  const ReportRows& report_;
  const Profile& profile_;
  const TextStyle& style_;
  const std::vector<std::string> labels_;
};

}  // namespace

absl::StatusOr<Details> SlowestCalls(const ReportRows& report, const StoredCalls& calls,
                                     const TextStyle& style, std::optional<size_t> per_function) {
  ASSIGN_OR_RETURN(std::vector<SlowCall> slowest, FindSlowest(report, calls, per_function));
  RETURN_IF_ERROR(FindBeneath(report.profile(), calls, slowest));
  std::vector<CallInsides*> insides;
  insides.reserve(slowest.size());
  for (SlowCall& slow : slowest) insides.push_back(&slow.insides);
  RETURN_IF_ERROR(CallInsides::Find(calls, insides));
  Details details{
      .json_member = "slowest",
      .csv_columns = {"name", "duration_ns", "raw_duration_ns", "quality", "waiting_ns", "start_ns",
                      "time", "pid", "tid", "thread", "values", "blocked_ns", "runnable_ns"}};
  const SlowestWriter writer(report, style);
  for (const SlowCall& slow : slowest) writer.Add(slow, details);
  if (slowest.empty()) {
    details.text =
        "\n" + style.Paragraph(
                   "No such call is stored. With --no-events none is, with --min-duration only the "
                   "long ones, and with --snapshot-over they are in the snapshots.");
  }
  return details;
}

}  // namespace tracer
