// From what was measured to what is reported: totals, estimates, and what each is worth.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/strings/string_view.h"
#include "profile/profile.h"

namespace tracer {

enum class Quality : uint8_t { kExact, kLowerBound, kUpperBound, kEstimate };

// The quality of a sum. Bounds in both directions make an estimate.
Quality Combine(Quality a, Quality b);
absl::string_view NameOf(Quality quality);

inline uint64_t Scale(uint64_t value, uint64_t numerator, uint64_t denominator) {
  return static_cast<uint64_t>(static_cast<__uint128_t>(value) * numerator / denominator);
}

struct Time {
  std::optional<uint64_t> ns;  // Nothing if no call was timed.
  Quality quality = Quality::kExact;

  void Add(const Time& other);
};

struct Figures {
  uint64_t calls = 0;
  uint64_t recursive_calls = 0;  // Among `calls`, as are the next three.
  uint64_t timed_calls = 0;
  uint64_t unwound_calls = 0;
  uint64_t unfinished_calls = 0;
  Time inclusive;  // Of outermost calls only.
  Time exclusive;
  Quality calls_quality = Quality::kExact;
  std::optional<uint64_t> waiting_ns;  // Off the CPU, within the exclusive time,
  uint64_t waiting_inclusive_ns = 0;   // and within the inclusive time.
  uint64_t probe_cost_ns = 0;          // In the raw inclusive time.

  // The rest of the exclusive time.
  std::optional<uint64_t> OnCpuNs() const {
    if (!waiting_ns || !exclusive.ns) return std::nullopt;
    return *exclusive.ns - std::min(*exclusive.ns, *waiting_ns);
  }
  void Add(const Figures& other);
};

struct Edge {
  FunctionId caller = 0;
  FunctionId callee = 0;
  uint64_t calls = 0;
  Time inclusive;  // Of outermost calls only, so a function's edges add up to its own.
};

struct ThreadFunction {
  FunctionId function = 0;
  Figures figures;
};

struct ProfileFigures {
  std::vector<Figures> functions;  // By FunctionId.
  std::vector<Figures> contexts;   // By ContextId. One that folds has its figures in its ancestor.
  std::vector<Edge> edges;
  std::vector<CallCost> costs;  // By FunctionId: what probes added to a call in this run.
  std::vector<std::vector<ThreadFunction>> threads;  // By ThreadId.
  uint64_t total_ns = 0;                             // Of all exclusive time.
  uint64_t unsubtracted_ns = 0;  // Probe cost that would have taken times below zero.
};

// The time of some single calls less the cost of probes. Its own cost each call the same; those
// beneath it are taken to grow with the call. `figures` must have that cost subtracted.
uint64_t NetDurationNs(const ProfileFigures& figures, FunctionId function, uint64_t raw_ns,
                       uint64_t calls = 1);

enum class Times { kRaw, kLessProbeCost };

ProfileFigures ComputeFigures(const Profile& profile, Times times = Times::kRaw);

}  // namespace tracer
