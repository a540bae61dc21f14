// The modules of a program, the executable first.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "binary/module.h"
#include "target/user.h"

namespace tracer {

struct ModuleSet {
  std::vector<std::unique_ptr<Module>> modules;
  std::vector<std::string> warnings;  // One for each library that could not be read.

  std::vector<const Module*> Pointers() const;
};

// What a process has mapped as code.
absl::StatusOr<ModuleSet> ModulesOfProcess(pid_t pid);

// A file and the libraries that it links, as the system's loader finds them for `user`.
absl::StatusOr<ModuleSet> ModulesOfFile(const std::string& path, const std::optional<User>& user);

struct DynamicLoader {
  std::unique_ptr<Module> module;
  uint64_t load_address = 0;
};

// Of a process that has just started a program. Nothing if that is static.
absl::StatusOr<std::optional<DynamicLoader>> LoaderOfProcess(pid_t pid);

bool HasSeccompFilter(pid_t pid);

}  // namespace tracer
