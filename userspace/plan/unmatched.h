// Saying why a pattern matched nothing.
#pragma once

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "plan/planner.h"

namespace tracer {

struct Complaint {
  std::string message;
  bool is_error = true;   // Otherwise no measurement is missing, as with an idle exclusion.
  bool is_final = false;  // No code that is loaded later can put it right.
};

// One for each pattern of `options` that is not in `matched`, with a hint taken from `modules`.
std::vector<Complaint> ExplainUnmatched(const PlanOptions& options, const PatternSet& matched,
                                        absl::Span<const Module* const> modules);

}  // namespace tracer
