// Whether a target is slower than its base, and where. docs/regressions.md gives the rules.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "analysis/matching.h"
#include "analysis/paired_stacks.h"

namespace tracer {

enum class Method { kOutliers, kInterval, kOrder };

struct ComparisonOptions {
  std::optional<Method> method;  // By default `interval`, if both sides have repeated runs.
  // A change counts only if it is this share of the whole, of its function, and this long.
  double cutoff = 0.01;
  double threshold = 0.05;
  uint64_t min_delta_ns = 1'000'000;
  bool alternated = false;  // Each base run was made beside the target run of the same index.
};

enum class Label {
  kNoChange,
  kNotInBaseline,
  kNotInTarget,
  kSevereDegradation,
  kDegradation,
  kMaybeDegradation,
  kSevereOptimization,
  kOptimization,
  kMaybeOptimization,
  kTotalDegradation,
  kTotalOptimization,
  kTooNoisy,
};

enum class Cause {
  kUnknown,
  kCalledMore,
  kCalledLess,
  kSlowerPerCall,
  kFasterPerCall,
  kMoreAndSlower,
  kMoved,
  kHigherOrder,
  kLowerOrder
};

enum class Verdict { kNoRegression, kRegression, kTooNoisy };

// As JSON has them.
const char* NameOf(Method method);
const char* NameOf(Label label);
const char* NameOf(Cause cause);
const char* NameOf(Verdict verdict);

// From the base's time to the target's.
struct Shift {
  double base_ns = 0;
  double delta_ns = 0;
  std::optional<double> margin_ns;  // Of its confidence interval.

  double target_ns() const { return base_ns + delta_ns; }
  double low_ns() const { return delta_ns - margin_ns.value_or(0); }
  double high_ns() const { return delta_ns + margin_ns.value_or(0); }
};

struct CallCount {
  std::optional<uint64_t> calls;  // The median over the runs.
  bool is_whole = true;
};

struct Change {
  std::string name;
  std::string module;
  std::string source_file;
  uint32_t source_line = 0;
  Label label = Label::kNoChange;
  bool fails = false;
  Shift shift;
  Measure measure = Measure::kExclusive;
  std::array<CallCount, 2> calls;
  Cause cause = Cause::kUnknown;
  std::array<std::string, 2> orders;  // Of its growth, where trends are compared.
  std::string called_from;  // If it has no probes: the caller under which it changed most.
  std::array<double, 2> total_cpu_ns{};

  bool IsOfModule() const {
    return label == Label::kTotalDegradation || label == Label::kTotalOptimization;
  }
};

struct Comparison {
  Method method = Method::kOutliers;
  Verdict verdict = Verdict::kNoRegression;
  std::array<std::string, 2> titles;  // Left to the caller.
  std::array<size_t, 2> runs{};
  Shift whole;
  // Set where the verdict is about the whole run, rather than about some function.
  std::string reason;
  std::vector<Change> changes;  // The worst first; then those of whole modules.
  std::vector<PairedStack> stacks;
  std::vector<std::string> warnings;
};

absl::StatusOr<Comparison> Compare(absl::Span<const RunSummary> base,
                                   absl::Span<const RunSummary> target,
                                   const ComparisonOptions& options);

}  // namespace tracer
