// The times of single calls, in agreement with the figures of their function.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "profile/figures.h"

namespace tracer {

// Some calls of one function.
struct CallSums {
  uint64_t calls = 0;
  uint64_t raw_ns = 0;
  Pauses pauses;
  bool has_unseen_end = false;

  static CallSums Of(const Call& call);
  void Add(const Call& call);
};

// Less the cost of probes. It is never less than their waiting.
Time TimeOfCalls(const FunctionFigures& function, const CallSums& sums);

// For what histograms contain: Call::undisturbed_ns, or the sum of that over some calls.
uint64_t NetDurationNs(const FunctionFigures& function, uint64_t undisturbed_ns,
                       uint64_t calls = 1);

// Of the calls whose end was seen.
struct Latencies {
  Time min;
  Time p50;
  Time p90;
  Time p99;
  Time max;
  bool has_all_calls = true;  // Otherwise a longer one may have been missed.
};

// As JSON and CSV name them.
constexpr std::array<std::pair<const char*, Time Latencies::*>, 5> kLatencyFields = {{
    {"min_ns", &Latencies::min},
    {"p50_ns", &Latencies::p50},
    {"p90_ns", &Latencies::p90},
    {"p99_ns", &Latencies::p99},
    {"max_ns", &Latencies::max},
}};

// If most calls were not seen to their end, the others took another way out and say nothing of
// them.
bool AreTypical(const Histogram& durations, const FunctionFigures& function);

Latencies ComputeLatencies(const FunctionFigures& function, const Histogram& durations);

}  // namespace tracer
