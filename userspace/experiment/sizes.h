// The inputs that --vary names.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace tracer {

struct SizedInput {
  std::string value;  // For the command.
  uint64_t size = 0;
};

struct Variation {
  std::string variable;
  std::vector<SizedInput> inputs;  // By size.
};

// "n=1000..64000:x2", "n=10..50:+10", "n=1,2,5", or "file=a.txt,data/*.txt" for files by their
// bytes.
absl::StatusOr<Variation> ParseVariation(const std::string& text);

// Fills in the variable, in the way that is safe for a shell where a word is its script.
absl::StatusOr<std::vector<std::string>> CommandFor(const std::vector<std::string>& command,
                                                    const std::string& variable,
                                                    const std::string& value);

}  // namespace tracer
