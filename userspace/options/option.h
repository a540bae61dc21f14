// An option as plain data, for both the command line and session files.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/status.h"

namespace tracer {

// What other code must know about an option, so that it needs no list of names.
enum OptionTrait : uint32_t {
  kReadsFiles = 1 << 0,           // So its value cannot be checked ahead of its time.
  kForSingleRuns = 1 << 1,        // A command that records many runs does not take it.
  kKeepsRunsComparable = 1 << 2,  // Runs that differ in it are compared without a warning.
  kSelectsFunctions = 1 << 3,     // So a function that a trace lacks may have run all the same.
  kPassesOverCalls = 1 << 4,      // Some calls are not followed from their start to their end.
  kAttaches = 1 << 5,             // It names running processes, in place of a command.
  kSplitsTrace = 1 << 6,          // The run goes into several files.
  kSecret = 1 << 7,  // It takes NAME=VALUE, and no trace or child's command line may show VALUE.
};

using Setter = std::function<absl::Status(const std::string& value)>;

struct Option {
  std::string names;       // "-f,--function"
  std::string value_name;  // Empty for a flag.
  std::string help;
  Setter set;           // Called for each use.
  uint32_t traits = 0;  // Of OptionTrait.
  // Help lists options by rank, under the headings of their groups.
  const char* group = "Options";
  size_t rank = 0;

  std::string LongName() const { return names.substr(names.find("--")); }
  bool Has(OptionTrait trait) const { return (traits & trait) != 0; }
};

}  // namespace tracer
