// Finding the files that hold a program's code.
#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "binary/module.h"
#include "target/user.h"

namespace tracer {

struct MappedModule {
  const Module* module = nullptr;
  UniqueFd file;  // As this process has it, which may be through another mount.
};

// Opens each module once, and keeps it.
class ModuleCache {
 public:
  struct Options {
    // Whether its debug file is worth a download, or a warning.
    std::function<bool(const Module&, bool is_executable)> wants_names;
    std::vector<std::string> debug_files;
    std::optional<User> user;  // For whom the loader and debuginfod are asked.
  };

  explicit ModuleCache(Options options) : options_(std::move(options)) {}

  // What the process of a live thread has mapped as code, the executable first. That includes
  // deleted files and those in containers. Unless the user `named` it, nothing is downloaded
  // for one of the system's programs.
  absl::StatusOr<std::vector<MappedModule>> OfProcess(pid_t thread, bool named = true);

  absl::StatusOr<const Module*> OfFile(const std::string& path);
  // And after it the libraries that it links, as the system's loader finds them.
  absl::StatusOr<std::vector<const Module*>> OfFileAndLibraries(const std::string& path);

  // Those that can still be read.
  std::vector<const Module*> All() const;

  // About libraries that are left out, and debug files that are refused.
  std::vector<std::string> TakeWarnings() { return std::exchange(warnings_, {}); }
  std::vector<std::string> UnusedDebugFiles() const;

 private:
  enum class Use { kLibrary, kHelper, kProgram };

  // `root` leads to the folder that `path` starts from.
  absl::StatusOr<const Module*> Open(int fd, const std::string& path, const std::string& root,
                                     Use use);
  absl::StatusOr<const Module*> OpenPath(const std::string& path, Use use);
  void FindNames(Module& module, const std::string& root, Use use);

  Options options_;
  std::vector<std::unique_ptr<Module>> modules_;
  std::vector<std::string> warnings_;
  std::set<std::string> used_debug_files_;
};

}  // namespace tracer
