// From what was measured to what is reported: totals, estimates, and what each is worth.
#pragma once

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
  std::vector<std::vector<ThreadFunction>> threads;  // By ThreadId.
  uint64_t total_ns = 0;                             // Of all exclusive time.
};

ProfileFigures ComputeFigures(const Profile& profile);

}  // namespace tracer
