// Which processes a recording is of.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace tracer {

// As the user gave it: exactly one of the first five.
struct ScopeOptions {
  std::vector<std::string> command;
  std::vector<pid_t> pids;
  std::string cgroup;
  std::string unit;
  bool system_wide = false;
  bool force = false;
  bool children = false;  // With `pids`: also their descendants.
};

struct Scope {
  std::vector<pid_t> pids;            // Those to attach to at the start.
  std::string cgroup;                 // Its folder.
  std::vector<std::string> files;     // To trace in every process.
  std::vector<pid_t> users_of_files;  // At the start.
  std::string description;            // Empty for a command.
  std::vector<pid_t> named;           // Those of `pids` that -p gave.
  std::vector<pid_t> exited;          // It gave these too, but they are gone.
};

// Needs no privileges, so that a mistake is named before any other trouble. `modules` are -m's.
absl::StatusOr<Scope> ResolveScope(const ScopeOptions& options,
                                   const std::vector<std::string>& modules);

}  // namespace tracer
