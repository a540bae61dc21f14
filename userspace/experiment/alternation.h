// Comparing two commands by running them in turn.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>

#include "analysis/comparison.h"
#include "experiment/child_recorder.h"

namespace tracer {

struct AlternationOptions {
  std::array<std::string, 2> scripts;
  std::optional<uint32_t> runs;  // Of each. Without it, as many as it takes, within a limit.
  std::string folder;            // For the traces, if they are to be kept.
  // A first round only warms up, and finds and counts the functions that are too hot for probes.
  bool has_pilot = true;
  ComparisonOptions comparison;
  std::function<void(absl::string_view)> progress;
};

struct Alternation {
  std::array<std::vector<RunSummary>, 2> runs;
  Comparison comparison;
};

absl::StatusOr<Alternation> CompareInAlternation(AlternationOptions options,
                                                 ChildRecorder& recorder);

}  // namespace tracer
