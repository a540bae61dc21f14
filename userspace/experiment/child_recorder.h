// Recording commands again and again, each time in a `tracer record` of its own.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "experiment/last_words.h"
#include "experiment/supervisor.h"
#include "os/scratch_folder.h"
#include "profile/profile.h"

namespace tracer {

// This very program, with these arguments. Secret values stay off its command line.
ChildOptions TracerChild(const std::vector<std::string>& arguments);
std::vector<std::string> ShellCommand(const std::string& script);

// For a run that is there to count paths.
inline std::vector<std::string> PathOptions() {
  return {"--paths", "--exact", "--no-events", "--sample-rate=0"};
}

// Makes a folder for repeated runs, and removes those of an earlier time.
absl::Status PrepareFolderOfRuns(const std::string& folder);
std::string PathOfRun(const std::string& folder, size_t index);

class ChildRecorder {
 public:
  struct Options {
    std::vector<std::string> recording;  // As "--name=value".
    std::optional<uint64_t> timeout_ns;  // For each run.
    std::function<void(absl::string_view)> warning;
  };

  static absl::StatusOr<ChildRecorder> Create(Options options);

  // The command has no input, and its output is dropped. If it fails, so does this, with the end of
  // what it wrote. With no `path` the trace is not kept. `limit_ns` replaces the timeout.
  absl::StatusOr<Profile> Record(const std::vector<std::string>& command,
                                 const std::vector<std::string>& more_options = {},
                                 std::string path = "",
                                 std::optional<uint64_t> limit_ns = std::nullopt);

  std::string ScratchPath(absl::string_view name) const;

 private:
  explicit ChildRecorder(Options options) : options_(std::move(options)) {}

  Options options_;
  std::unique_ptr<ScratchFolder> scratch_;
  std::unique_ptr<LastWords> last_words_;  // Read until the supervisor has ended all writers.
  std::unique_ptr<Supervisor> supervisor_;
  std::set<std::string> warned_;
};

}  // namespace tracer
