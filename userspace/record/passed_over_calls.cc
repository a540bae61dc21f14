#include "record/passed_over_calls.h"

#include <algorithm>
#include <cmath>

#include "profile/arithmetic.h"

namespace tracer {

void PassedOverCalls::NoteTimed(FunctionId function, const Call& call) {
  // A preemption is too rare, and too long, to be taken for typical.
  const uint64_t ns = Minus(call.undisturbed_ns(), call.pauses.runnable_ns);
  Evidence& evidence = functions_[function].contexts[call.context];
  evidence.calls += 1;
  evidence.inclusive_ns += static_cast<double>(ns);
  evidence.exclusive_ns += static_cast<double>(std::min(call.exclusive_ns, ns));
}

// Other calls matter only where there are no such, as with --count-only.
void PassedOverCalls::AddWeakEvidence(const Profile& profile, const Measurements& recent) {
  constexpr double kWeight = 1e-9;
  for (const auto& [id, tally] : recent.contexts) {
    const FunctionId function = profile.contexts[id].function;
    if (!profile.functions[function].sparse_since_ns || tally.calls == 0) continue;
    const Pauses& pauses = tally.pauses_of_calls;
    const uint64_t ns = Minus(tally.inclusive_ns, pauses.tracer_ns + pauses.runnable_ns);
    Evidence& evidence = functions_[function].contexts[id];
    evidence.calls += kWeight * static_cast<double>(std::max(tally.calls, tally.measured_calls()));
    evidence.inclusive_ns += kWeight * static_cast<double>(ns);
    evidence.exclusive_ns += kWeight * static_cast<double>(std::min(tally.exclusive_ns, ns));
  }
}

void PassedOverCalls::Share(const StubCounts& counts, const Profile& profile,
                            Measurements& recent) {
  constexpr double kFading = 0.25;
  AddWeakEvidence(profile, recent);
  for (const auto& [id, total] : counts.passed_over) {
    Function& function = functions_[id];
    if (total == function.shared) continue;
    for (ContextId context = 0; function.contexts.empty() && context < profile.contexts.size();
         ++context) {
      if (profile.contexts[context].function == id) function.contexts[context].calls = 1e-9;
    }
    double weight_left = 0;
    for (const auto& [context, evidence] : function.contexts) weight_left += evidence.calls;
    const double fading = weight_left >= 1 ? kFading : 1;
    for (auto& [context, evidence] : function.contexts) {
      // The last takes the rest, so that the sum is exact.
      const uint64_t left = total - function.shared;
      const uint64_t calls =
          context == function.contexts.rbegin()->first
              ? left
              : std::min<uint64_t>(std::llround(static_cast<double>(left) * evidence.calls /
                                                std::max(weight_left, evidence.calls)),
                                   left);
      weight_left -= evidence.calls;
      function.shared += calls;
      const double scale = static_cast<double>(calls) / evidence.calls;
      if (calls > 0) {
        recent.contexts[context].passed_over.Add(
            {calls, static_cast<uint64_t>(scale * evidence.inclusive_ns),
             static_cast<uint64_t>(scale * evidence.exclusive_ns)});
        if (const ContextId caller = profile.contexts[context].parent; caller < context)
          recent.contexts[caller].pauses.tracer_ns +=
              static_cast<uint64_t>(counts.counting_ns * static_cast<double>(calls));
      }
      evidence = {fading * evidence.calls, fading * evidence.inclusive_ns,
                  fading * evidence.exclusive_ns};
    }
    // Or a context that is no longer reached would be carried along for ever.
    if (fading < 1)
      std::erase_if(function.contexts,
                    [](const auto& entry) { return entry.second.calls < 1e-12; });
  }
}

}  // namespace tracer
