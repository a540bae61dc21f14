#include "profile/thread_figures.h"

#include <algorithm>

namespace tracer {

std::vector<std::vector<ThreadFunction>> ShareAmongThreads(
    const Profile& profile, absl::Span<const FunctionFigures> functions) {
  std::vector<ThreadTally> sums(profile.functions.size());
  for (const auto& [ids, tally] : profile.measured.threads) sums[ids.second].Merge(tally);
  std::vector<std::vector<ThreadFunction>> threads(profile.threads.size());
  for (const auto& [ids, tally] : profile.measured.threads) {
    const auto [thread, function] = ids;
    const Figures& whole = functions[function];
    const ThreadTally& sum = sums[function];
    const bool scaled = HasUnrecordedCalls(profile, function) && sum.timed_calls > 0 &&
                        sum.timed_calls < whole.calls;
    const auto share = [scaled](const Time& all, uint64_t part, uint64_t parts) {
      return Time{Scale(all.ns.value_or(0), part, parts), scaled ? Quality::kEstimate : all.quality,
                  all.too_short};
    };
    Figures figures{.calls = scaled ? Scale(whole.calls, tally.timed_calls, sum.timed_calls)
                                    : tally.timed_calls,
                    .timed_calls = tally.timed_calls,
                    .inclusive = share(whole.inclusive, tally.inclusive_ns, sum.inclusive_ns),
                    .exclusive = share(whole.exclusive, tally.exclusive_ns, sum.exclusive_ns),
                    .calls_quality = scaled ? Quality::kEstimate : whole.calls_quality};
    figures.inclusive.ns = std::max(figures.inclusive.ns, figures.exclusive.ns);
    threads[thread].push_back({function, figures});
  }
  for (auto& rows : threads) std::ranges::sort(rows, {}, &ThreadFunction::function);
  return threads;
}

std::vector<ThreadId> FindIdleThreads(const Profile& profile, const ProfileFigures& figures) {
  constexpr uint64_t kLeastPercentWaiting = 97;
  std::vector<ThreadTally> sums(profile.threads.size());
  for (const auto& [ids, tally] : profile.measured.threads) {
    if (!profile.functions[ids.second].is_span()) sums[ids.first].Merge(tally);
  }
  std::vector<ThreadId> idle;
  uint64_t longest_ns = 0;
  uint64_t idle_cpu_ns = 0;
  for (const ThreadTally& sum : sums) longest_ns = std::max(longest_ns, sum.exclusive_ns);
  for (ThreadId id = 0; id < sums.size(); ++id) {
    const ThreadTally& sum = sums[id];
    // One that lived for a moment was not idle throughout.
    if (sum.exclusive_ns <= longest_ns / 2 ||
        sum.root_waiting_ns < Scale(sum.exclusive_ns, kLeastPercentWaiting, 100)) {
      continue;
    }
    idle.push_back(id);
    idle_cpu_ns += Minus(sum.exclusive_ns, sum.root_waiting_ns);
  }
  // Unless the others did real work meanwhile, this waiting is what there is to know.
  const uint64_t work_ns = Minus(figures.total_cpu_ns, idle_cpu_ns);
  if (work_ns <= std::max(idle_cpu_ns, longest_ns / 10) || idle.size() == sums.size()) idle.clear();
  return idle;
}

}  // namespace tracer
