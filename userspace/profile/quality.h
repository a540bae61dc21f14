// What a figure is worth. Every view and format shows the verdict that is reached here.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"

namespace tracer {

enum class Quality : uint8_t { kExact, kLowerBound, kUpperBound, kEstimate };

// The quality of a sum. Bounds in both directions make an estimate.
Quality Combine(Quality a, Quality b);
absl::string_view NameOf(Quality quality);

struct Time {
  std::optional<uint64_t> ns;  // Nothing if it was not measured.
  Quality quality = Quality::kExact;
  bool too_short = false;  // See IsTooShortToTime.

  void Add(const Time& other);
};

// A time, with all that casts doubt on it. Readings add up, and so do their doubts.
struct Reading {
  std::optional<uint64_t> ns;
  Quality coverage = Quality::kExact;  // Whether the probes saw all of this time, and no other.
  uint64_t cost_ns = 0;                // Of probes, which was subtracted.
  uint64_t inflated_ns = 0;            // The most that tracing other threads added.
  uint64_t guessed_ns = 0;             // The part that no probe measured.
  uint64_t slack_ns = 0;               // How far a bound is known to lie from the truth.

  void Add(const Reading& other);
};

Time Judge(const Reading& reading);

// Whether a figure could mislead if it were off by that much.
bool Matters(uint64_t doubt_ns, uint64_t figure_ns);
// How wrong the cost of probes may be. A trap's cost varies, most of all on a virtual machine.
inline uint64_t ErrorOfCost(uint64_t cost_ns) { return cost_ns / 3; }
// What is left after subtracting is mostly that error.
inline bool IsTooShortToTime(uint64_t net_ns, uint64_t cost_ns) { return net_ns < cost_ns / 4; }
// Two standard deviations of a time that clock samples measured.
uint64_t MarginOfSamples(uint64_t sampled_ns, uint64_t period_ns);

}  // namespace tracer
