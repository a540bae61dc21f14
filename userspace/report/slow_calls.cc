#include "report/slow_calls.h"

#include <algorithm>
#include <functional>

#include "base/status.h"
#include "report/interval_index.h"

namespace tracer {
namespace {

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

absl::StatusOr<std::vector<SlowCall>> FindSlowest(const ReportRows& report,
                                                  const StoredCalls& calls,
                                                  const SlowCallQuery& query) {
  std::vector<Shortlist> lists(query.per_function ? query.is_searched.size() : 1,
                               Shortlist(query.per_function.value_or(query.limit)));
  RETURN_IF_ERROR(calls.ForEach([&](const Call& call) {
    const FunctionId function = report.profile().contexts[call.context].function;
    Shortlist& list = lists[query.per_function ? function : 0];
    const FunctionFigures& figures = report.Of(function);
    if (!query.is_searched[function] ||
        !list.Wants(call.inclusive_ns + figures.correction.per_call_ns))
      return;
    const uint64_t net_ns = TimeOfCalls(figures, CallSums::Of(call)).ns.value_or(0);
    if (!list.Wants(net_ns)) return;
    list.Offer({call, net_ns, call.values != nullptr ? std::optional(*call.values) : std::nullopt,
                CallInsides(report.profile(), call)});
  }));
  std::vector<SlowCall> slowest;
  for (Shortlist& list : lists) std::ranges::move(list.calls(), std::back_inserter(slowest));
  std::ranges::sort(slowest, std::greater(), &SlowCall::net_ns);
  slowest.erase(slowest.begin() + std::min(slowest.size(), query.limit), slowest.end());
  return slowest;
}

absl::Status FindBeneath(const Profile& profile, const StoredCalls& calls, size_t with_callees,
                         std::vector<SlowCall>& slowest) {
  std::vector<IntervalIndex<SlowCall*>> by_thread(profile.threads.size());
  for (size_t rank = 0; rank < slowest.size(); ++rank) {
    const Call& call = slowest[rank].call;
    if (rank < with_callees || slowest[rank].insides.needs_callees())
      by_thread[call.thread].Add(call.start_ns, call.end_ns(), &slowest[rank]);
  }
  for (IntervalIndex<SlowCall*>& index : by_thread) index.Finish();
  const auto is_span = [&profile](const Call& call) {
    return profile.functions[profile.contexts[call.context].function].is_span();
  };
  return calls.ForEach([&](const Call& call) {
    by_thread[call.thread].ForEachAround(call.start_ns, call.end_ns(), [&](SlowCall* slow) {
      if (is_span(call) || (call.depth <= slow->call.depth && !is_span(slow->call))) return;
      slow->insides.NoteCallee(call);
      // Recursion's time is in that of the call around it.
      const bool is_inside_another =
          profile.contexts[call.context].folds_into && call.depth > slow->call.depth + 1;
      slow->beneath[call.context].AddAt(call.depth, is_inside_another ? Call() : call);
    });
  });
}

// By parent: the raw time and id of each context beneath it, the longest first.
using ContextsByParent = std::map<ContextId, std::vector<std::pair<uint64_t, ContextId>>>;

// A caller that was too short for the file, or passed over, is skipped.
ContextsByParent ArrangeBeneath(const Profile& profile, const SlowCall& slow) {
  ContextsByParent children;
  for (const auto& [context, sums] : slow.beneath) {
    // In recursion, a context's parent may first come further in than the context itself.
    const auto is_around = [&slow, depth = sums.depth](ContextId other) {
      return slow.beneath.contains(other) && slow.beneath.at(other).depth < depth;
    };
    ContextId parent = profile.contexts[context].parent;
    while (parent < profile.contexts.size() && !is_around(parent))
      parent = profile.contexts[parent].parent;
    children[is_around(parent) ? parent : kRootContext].emplace_back(sums.raw_ns, context);
  }
  for (auto& [parent, siblings] : children) std::ranges::sort(siblings, std::greater());
  return children;
}

}  // namespace

std::vector<bool> FunctionsWorthRanking(const ReportRows& report) {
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

absl::StatusOr<std::vector<SlowCall>> FindSlowCalls(const ReportRows& report,
                                                    const StoredCalls& calls,
                                                    const SlowCallQuery& query) {
  ASSIGN_OR_RETURN(std::vector<SlowCall> slowest, FindSlowest(report, calls, query));
  RETURN_IF_ERROR(FindBeneath(report.profile(), calls, query.with_callees, slowest));
  std::vector<CallInsides*> insides;
  insides.reserve(slowest.size());
  for (SlowCall& slow : slowest) insides.push_back(&slow.insides);
  RETURN_IF_ERROR(CallInsides::Find(calls, insides));
  return slowest;
}

std::optional<Pauses> PausesOf(const Profile& profile, const SlowCall& slow) {
  if (profile.functions[profile.contexts[slow.call.context].function].changes_thread)
    return std::nullopt;
  return slow.call.pauses.Within(slow.net_ns);
}

std::vector<FunctionId> CallersOfCall(const Profile& profile, const Call& call) {
  std::vector<FunctionId> callers;
  for (ContextId id = call.context; id < profile.contexts.size();
       id = profile.contexts[id].parent) {
    if (profile.contexts[id].caller != kNoFunction) callers.push_back(profile.contexts[id].caller);
  }
  return callers;
}

std::vector<RowBeneath> RowsBeneath(const ReportRows& report, const SlowCall& slow) {
  constexpr size_t kMostRowsForPeople = 12;
  const Profile& profile = report.profile();
  ContextsByParent children = ArrangeBeneath(profile, slow);
  std::vector<RowBeneath> rows;
  size_t for_people = 0;
  const std::function<void(ContextId, int, uint64_t)> add_children =
      [&](ContextId parent, int level, uint64_t left_ns) {
        for (const auto& [raw_ns, context] : children[parent]) {
          const CallSums& sums = slow.beneath.at(context);
          const FunctionId id = profile.contexts[context].function;
          Time time = TimeOfCalls(report.Of(id), sums);
          const uint64_t net_ns = std::min(time.ns.value_or(0), left_ns);
          time.ns = net_ns;
          // Recursive calls overlap with their siblings.
          if (!profile.contexts[context].folds_into) left_ns -= net_ns;
          if (HasUnrecordedCalls(profile, id) || profile.functions[id].has_unseen_calls())
            time.quality = Combine(time.quality, Quality::kLowerBound);
          // Rows of under a twentieth would crowd out those that explain it.
          const bool explains =
              for_people < kMostRowsForPeople && (level == 1 || net_ns >= slow.net_ns / 20);
          for_people += explains ? 1 : 0;
          rows.push_back({id, level, sums.calls, time, sums.pauses.Within(net_ns), explains});
          add_children(context, level + 1, net_ns);
        }
      };
  add_children(kRootContext, 1, slow.net_ns);
  return rows;
}

}  // namespace tracer
