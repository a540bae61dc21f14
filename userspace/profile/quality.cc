#include "profile/quality.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace tracer {

Quality Combine(Quality a, Quality b) {
  if (a == b || b == Quality::kExact) return a;
  return a == Quality::kExact ? b : Quality::kEstimate;
}

absl::string_view NameOf(Quality quality) {
  constexpr std::array kNames = {"exact", "lower_bound", "upper_bound", "estimate"};
  return kNames[static_cast<size_t>(quality)];
}

void Time::Add(const Time& other) {
  if (other.ns) {
    too_short = other.too_short && (too_short || !ns);
    ns = ns.value_or(0) + *other.ns;
  }
  quality = Combine(quality, other.quality);
}

void Reading::Add(const Reading& other) {
  if (other.ns) ns = ns.value_or(0) + *other.ns;
  coverage = Combine(coverage, other.coverage);
  cost_ns += other.cost_ns;
  inflated_ns += other.inflated_ns;
  guessed_ns += other.guessed_ns;
  slack_ns += other.slack_ns;
}

// Somewhat stricter than what an unmarked figure promises: 15%, or 1 ms.
bool Matters(uint64_t doubt_ns, uint64_t figure_ns) {
  constexpr uint64_t kLeastNs = 700'000;
  return doubt_ns > std::max(kLeastNs, figure_ns / 10);
}

Time Judge(const Reading& reading) {
  if (!reading.ns) return {.quality = reading.coverage};
  const uint64_t ns = *reading.ns;
  const uint64_t error_ns = ErrorOfCost(reading.cost_ns) + reading.guessed_ns;
  Quality quality = reading.coverage;
  if (Matters(reading.inflated_ns + error_ns / 2, ns) && reading.inflated_ns > error_ns)
    quality = Combine(quality, Quality::kUpperBound);
  // A bound claims more than an exact figure does: that the error has a known sign.
  const uint64_t overshoot_ns = quality == Quality::kLowerBound ? std::min(error_ns, ns) : error_ns;
  const bool is_safe = quality == Quality::kExact
                           ? !Matters(error_ns + reading.inflated_ns / 2, ns)
                           : reading.guessed_ns == 0 && (overshoot_ns <= reading.slack_ns ||
                                                         !Matters(3 * overshoot_ns, ns));
  return {ns, is_safe ? quality : Quality::kEstimate};
}

uint64_t MarginOfSamples(uint64_t sampled_ns, uint64_t period_ns) {
  const uint64_t samples = sampled_ns / std::max<uint64_t>(period_ns, 1);
  return 2 * period_ns * static_cast<uint64_t>(std::sqrt(static_cast<double>(samples)) + 1);
}

}  // namespace tracer
