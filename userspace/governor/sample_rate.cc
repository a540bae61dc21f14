#include "governor/sample_rate.h"

#include <algorithm>

namespace tracer {

double TimerCosts::OfSwitchNs(uint64_t sample_period_ns) const {
  if (sample_period_ns == 0) return 0;
  // Both timers are at a random point of their periods.
  const double ratio = static_cast<double>(sample_period_ns) / static_cast<double>(tick_period_ns);
  const double chance_to_be_next = ratio < 1 ? 1 - ratio / 2 : 1 / (2 * ratio);
  return chance_to_be_next * static_cast<double>(setting_ns);
}

uint64_t AffordableSamplePeriodNs(uint64_t wanted_ns, const TimerCosts& costs,
                                  const SwitchingLoad& load, const Budget& budget) {
  constexpr double kShareOfBudget = 0.4;
  // Fewer samples would say too little.
  constexpr uint64_t kMostMultiple = 16;
  const double room_ns = 1e9 * kShareOfBudget * budget.share * std::max(load.busy_cpus, 1.0);
  uint64_t period_ns = wanted_ns;
  while (period_ns < kMostMultiple * wanted_ns &&
         costs.OfSwitchNs(period_ns) * load.switches_per_second > room_ns) {
    period_ns += wanted_ns;
  }
  return period_ns;
}

}  // namespace tracer
