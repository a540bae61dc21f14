#include "report/wait_groups.h"

#include <algorithm>
#include <map>

namespace tracer {

std::vector<WaitGroup> RankWaits(const ReportRows& report) {
  const Profile& profile = report.profile();
  const auto is_wanted = [&report](FunctionId id) {
    return id != kNoFunction && report.IsWanted(id);
  };
  using Waker = std::tuple<WakerKind, std::string, FunctionStack>;
  std::map<decltype(NamedCause().Group()), std::pair<WaitGroup, std::map<Waker, uint64_t>>> groups;
  for (const WaitFigures& figures : ComputeWaitFigures(profile.samples.waits)) {
    const NamedCause cause = NamedCause::Of(figures.cause, profile.samples.stacks.table, profile);
    if (!report.options().patterns.empty() && std::ranges::none_of(cause.stack, is_wanted))
      continue;
    auto& [group, ns_by_waker] = groups[cause.Group()];
    group.figures.Add(figures);
    const uint64_t ns = ns_by_waker[{cause.waker, cause.waker_name, cause.waker_stack}] +=
        figures.ns;
    if (ns < group.by_waker_ns) continue;
    group.cause = cause;
    group.by_waker_ns = ns;
  }
  std::vector<WaitGroup> ranked;
  ranked.reserve(groups.size());
  for (auto& [key, found] : groups) ranked.push_back(std::move(found.first));
  std::ranges::stable_sort(ranked, std::greater(),
                           [](const WaitGroup& group) { return group.figures.ns; });
  return ranked;
}

}  // namespace tracer
