// An option as plain data, for both the command line and session files.
#pragma once

#include <functional>
#include <string>

#include "absl/status/status.h"

namespace tracer {

using Setter = std::function<absl::Status(const std::string& value)>;

struct Option {
  std::string names;       // "-f,--function"
  std::string value_name;  // Empty for a flag.
  std::string help;
  Setter set;                // Called for each use.
  bool reads_files = false;  // So its value cannot be checked ahead of its time.

  std::string LongName() const { return names.substr(names.find("--")); }
};

}  // namespace tracer
