#include "report/blocked_functions.h"

#include <algorithm>

#include "profile/thread_figures.h"

namespace tracer {

BlockedFunctions RankBlockedFunctions(const ReportRows& report) {
  const ProfileFigures& figures = report.figures();
  const std::vector<ThreadId> idle_threads = FindIdleThreads(report.profile(), figures);
  std::vector<uint64_t> idle_ns(figures.functions.size());
  for (const ThreadId thread : idle_threads) {
    for (const auto& [id, of_thread] : figures.threads[thread])
      idle_ns[id] += of_thread.exclusive.ns.value_or(0);
  }
  BlockedFunctions waits{.idle_threads = idle_threads.size()};
  uint64_t working_ns = figures.total_cpu_ns;
  for (FunctionId id = 0; id < idle_ns.size(); ++id) {
    Time blocked = report.Of(id).blocked;
    const uint64_t of_idle_ns = std::min(idle_ns[id], blocked.ns.value_or(0));
    blocked.ns = blocked.ns.value_or(0) - of_idle_ns;
    working_ns += *blocked.ns;
    if (!report.IsWanted(id)) continue;
    if (of_idle_ns > 0) {
      waits.of_idle_threads.push_back({id, {of_idle_ns, blocked.quality}});
      blocked.quality = Quality::kEstimate;
    }
    waits.of_working_threads.push_back({id, blocked});
  }
  constexpr uint64_t kLeastNs = 1'000'000;
  // Many threads or goroutines that wait all along must not hide a wait that delayed the run.
  const uint64_t whole_ns = std::min(working_ns, report.profile().run.duration_ns);
  const uint64_t least_ns =
      report.options().patterns.empty() ? std::max(kLeastNs, whole_ns / 100) : kLeastNs;
  std::erase_if(waits.of_working_threads,
                [least_ns](const BlockedFunction& wait) { return wait.blocked.ns < least_ns; });
  for (std::vector<BlockedFunction>* list : {&waits.of_working_threads, &waits.of_idle_threads})
    std::ranges::stable_sort(*list, std::greater(),
                             [](const BlockedFunction& wait) { return wait.blocked.ns; });
  return waits;
}

}  // namespace tracer
