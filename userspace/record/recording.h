#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "plan/planner.h"
#include "probes/programs.h"
#include "profile/profile.h"
#include "record/consumer.h"
#include "target/launch.h"
#include "target/signals.h"
#include "tracefile/writer.h"

namespace tracer {

struct RecordOptions {
  std::vector<std::string> command;
  PlanOptions plan;
  ProgramOptions programs;  // Its kind of link is the best that may be used.
  std::optional<uint32_t> max_sites;
  uint64_t min_duration_ns = 0;
  bool keeps_calls = true;
  std::optional<uint64_t> duration_ns;
  std::string output = "tracer.trace";
  std::string ready_file;
  bool exact = false;  // A promise that no probe is detached, which holds without it too.
  bool strict = false;
  bool as_root = false;
  std::vector<std::string> as_given;  // Stored in the trace.
};

// One run of one command.
class Recording {
 public:
  // Returns with the command held and its probes armed. After a failure none of the command's code
  // has run, and the output is as it was.
  static absl::StatusOr<std::unique_ptr<Recording>> Start(RecordOptions options);

  const std::vector<std::string>& warnings() const { return warnings_; }

  // Lets the command run, and records until it ends, the time is up or a signal says so.
  // The profile is whole even if this fails.
  absl::Status Run();

  const Profile& profile() const { return profile_; }
  bool wrote_output() const { return writer_.has_value(); }
  bool command_is_running() { return !process_->PollExitCode(); }

  // Returns the command's exit status, passing signals on to it meanwhile.
  int WaitForCommand();

 private:
  Recording(RecordOptions options, SignalWatch signals)
      : options_(std::move(options)), signals_(std::move(signals)) {}

  absl::Status Launch();
  absl::Status Arm();
  absl::Status CreateFiles();
  void RecordUntilEnd();
  void Drain();
  void Finish();
  absl::Status CheckFile();
  // Returns whether there was any.
  bool PassOnSignals();

  RecordOptions options_;
  SignalWatch signals_;
  std::optional<User> user_ = SudoUser();
  std::unique_ptr<Programs> programs_;
  std::unique_ptr<LaunchedProcess> process_;
  std::vector<std::string> warnings_;
  absl::Status unmatched_;
  uint64_t start_ns_ = 0;
  Profile profile_;
  std::optional<TraceWriter> writer_;
  std::optional<Consumer> consumer_;
};

}  // namespace tracer
