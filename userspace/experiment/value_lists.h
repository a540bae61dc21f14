// Lists such as "100,200,400", in which a comma might also be meant to group thousands.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace tracer {

struct ValueList {
  std::vector<std::string> values;
  // A warning if this may as well be one number, as "1,500" may. Otherwise empty.
  std::string doubt;
};

// Splits at commas. Fails if they more likely group thousands, as in "1,000" and "1,500,2,500".
// A comma with a space after it always separates.
absl::StatusOr<ValueList> SplitValues(const std::string& text);

}  // namespace tracer
