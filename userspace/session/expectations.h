// Bounds on the figures of functions.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "profile/profile.h"

namespace tracer {

struct Bound {
  std::string figure;
  std::string relation;  // Such as "<=".
  uint64_t value = 0;
};

struct Expectation {
  std::string pattern;
  std::vector<Bound> bounds;
};

std::vector<std::string> NamesOfFigures();

// `text` is such as "< 2ms". A count with no relation must be equal, and a time at most that.
absl::StatusOr<Bound> ParseBound(const std::string& figure, absl::string_view text);
std::string Describe(const Bound& bound);
bool Satisfies(uint64_t value, const Bound& bound);

struct Finding {
  bool is_met = false;
  std::string text;
};

// One for each bound and matching function. Of repeated runs, the median is judged.
std::vector<Finding> CheckExpectation(const Expectation& expectation,
                                      absl::Span<const Profile> runs);

}  // namespace tracer
