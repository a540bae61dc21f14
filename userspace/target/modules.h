// Finding the files that hold a program's code.
#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/untrusted_paths.h"
#include "binary/module.h"
#include "os/user.h"
#include "target/mappings.h"

namespace tracer {

struct MappedModule {
  const Module* module = nullptr;
  UniqueFd file;  // As this process has it, which may be through another mount.
  std::optional<Placement> placement;
};

std::vector<std::pair<const Module*, AddressRange>> ReplacedCodeOf(
    absl::Span<const MappedModule> mapped);

// Opens each module once, and keeps it until it is closed.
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
  // deleted files and those in containers. In `ld.so ./app` the loader counts as the executable
  // only until it has mapped the program. Unless the user `named` the process, nothing is
  // downloaded for one of the system's programs.
  absl::StatusOr<std::vector<MappedModule>> OfProcess(pid_t thread, bool named = true);

  absl::StatusOr<const Module*> OfFile(const std::string& path);
  // And after it the libraries that it links, as the system's loader finds them.
  absl::StatusOr<std::vector<const Module*>> OfFileAndLibraries(const std::string& path);
  // Likewise for a program whose process has yet to map them. They count only once one does.
  std::vector<const Module*> WithGuessedLibraries(const Module& program);

  // Those that can still be read.
  std::vector<const Module*> All() const;

  // To be asked at intervals. Those that have not been in use for a while, and whose files are gone
  // or are too many to keep.
  ModuleSet FindSurplus(const ModuleSet& in_use);
  void Close(const ModuleSet& modules);

  // About libraries that are left out, and debug files that are refused.
  std::vector<std::string> TakeWarnings() { return std::exchange(warnings_, {}); }
  const std::vector<std::string>& UnusedDebugFiles() const { return unused_debug_files_; }

 private:
  struct Use {
    bool is_executable = false;
    bool is_named = false;  // The user asked for its process, or for the file.
    bool is_guess = false;
  };
  struct Entry {
    std::unique_ptr<Module> module;
    uint32_t idle_rounds = 0;
    bool is_guess = true;
    std::vector<std::string> warnings;  // These two take effect once it is no mere guess.
    std::string debug_file;
  };

  // `root` is that of the process which has the file.
  absl::StatusOr<const Module*> Open(int fd, const std::string& path, const RootFolder& root,
                                     Use use);
  absl::StatusOr<const Module*> OpenPath(const std::string& path, Use use);
  void FindNames(Entry& entry, const RootFolder& root, Use use) const;
  // Those of the first of `modules`. Returns warnings about the ones that are left out.
  std::vector<std::string> AddLibraries(Use use, std::vector<const Module*>& modules);

  Options options_;
  std::vector<Entry> entries_;
  std::vector<std::string> warnings_;
  std::vector<std::string> unused_debug_files_ = options_.debug_files;
};

}  // namespace tracer
