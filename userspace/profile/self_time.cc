#include "profile/self_time.h"

namespace tracer {

bool HasEnoughSamples(const Profile& profile) {
  constexpr uint64_t kEnough = 25;
  uint64_t count = profile.samples.unattributed;
  for (const ContextSamples& row : profile.samples.by_context) count += row.count;
  return count >= kEnough;
}

std::vector<SelfTime> ComputeSelfTimes(const Profile& profile, const ProfileFigures& figures) {
  const uint64_t period_ns = profile.samples.period_ns;
  std::vector<uint64_t> own_ns(profile.functions.size());
  std::vector<uint64_t> frameless_ns(profile.functions.size());
  std::vector<uint64_t> callees_ns(profile.functions.size());
  for (const auto& [context, function, count] : profile.samples.by_context) {
    own_ns[function] += count * period_ns;
    if (context != kRootContext && profile.contexts[context].function == function) continue;
    frameless_ns[function] += count * period_ns;
    if (context != kRootContext)
      callees_ns[profile.contexts[context].function] += count * period_ns;
  }
  for (const auto& [context, count] : profile.samples.unattributed_under) {
    callees_ns[profile.contexts[context].function] += count * period_ns;
  }
  const bool enough = HasEnoughSamples(profile);
  std::vector<SelfTime> times(profile.functions.size());
  for (FunctionId id = 0; id < times.size(); ++id) {
    const Figures& measured = figures.functions[id];
    times[id].self = measured.exclusive;
    if (period_ns == 0) continue;
    times[id].cpu_ns = own_ns[id];
    if (!enough) continue;
    const uint64_t exclusive_ns = measured.exclusive.ns.value_or(0);
    const uint64_t waiting_ns = std::min(measured.waiting_ns.value_or(0), exclusive_ns);
    const FunctionInfo& function = profile.functions[id];
    // A small difference of large numbers would be mostly error.
    // And probes know nothing of a call that began before the attach, or lies beyond --depth.
    const bool mostly_unseen = function.every == 1 && 2 * frameless_ns[id] > own_ns[id] &&
                               frameless_ns[id] > exclusive_ns - waiting_ns;
    // The time of a call that is still in progress is not known yet.
    const bool mostly_open =
        (!measured.exclusive.ns || measured.exclusive.quality == Quality::kLowerBound) &&
        own_ns[id] > 2 * exclusive_ns;
    if (function.unprobed || function.throttled_at_ns || mostly_unseen || mostly_open ||
        measured.exclusive.quality == Quality::kUpperBound ||
        2 * callees_ns[id] > exclusive_ns - waiting_ns) {
      times[id].self = {own_ns[id] + waiting_ns, Quality::kEstimate};
      times[id].by_samples = true;
    } else if (callees_ns[id] > 0) {
      times[id].self = {exclusive_ns - callees_ns[id], Quality::kEstimate};
    }
  }
  return times;
}

}  // namespace tracer
