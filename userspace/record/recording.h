#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "os/signals.h"
#include "os/user_files.h"
#include "probes/notices.h"
#include "probes/uprobes.h"
#include "profile/profile.h"
#include "record/arming.h"
#include "record/follower.h"
#include "record/hold_threads.h"
#include "record/journal.h"
#include "record/remap_watch.h"
#include "record/scope.h"
#include "target/launch.h"
#include "tracefile/writer.h"

namespace tracer {

struct RecordOptions {
  ScopeOptions scope;
  ArmingOptions arming;
  ProgramOptions programs;  // Its kind of link is the best that may be used.
  JournalOptions journal;
  std::optional<uint64_t> duration_ns;
  std::string ready_file;
  Budget budget;
  bool exact = false;  // There is no budget.
  bool strict = false;
  bool as_root = false;
  std::vector<std::string> environment;    // "NAME=value", for the command.
  uint64_t update_every_ns = 800'000'000;  // So that a killed recording loses under a second.
  Streams command_streams = kInheritedStreams;
  std::vector<std::string> as_given;  // Stored in the trace.
};

// What a recording has to tell the user as it goes.
struct Messages {
  std::function<void(absl::string_view)> warning;
  std::function<void(absl::string_view)> progress;
  // These may be left out. `attend` is called often, and at once if there is input on `input_fd`.
  // It returns whether to go on; if not, that is as good as Ctrl-C.
  IntervalObserver interval;
  std::function<bool()> attend;
  int input_fd = -1;
};

// One recording, of a command or of what is running.
class Recording {
 public:
  // Returns with the probes armed, and a command held. After a failure none of the command's code
  // has run, and the output is as it was.
  static absl::StatusOr<std::unique_ptr<Recording>> Start(RecordOptions options, Messages messages);

  // Records until every traced process has ended, the time is up or a signal says so.
  // The profile is whole even if this fails. With rotation it is that of the last file.
  absl::Status Run();

  const Profile& profile() const { return profile_; }
  // Null if nothing was written.
  const Journal* journal() const { return journal_.get(); }

  // Returns the command's exit status or ExitCodeAfter(signal), passing signals on to it meanwhile;
  // 0 if there is none.
  int WaitForCommand();

 private:
  Recording(RecordOptions options, Messages messages, Scope scope, SignalWatch signals);

  absl::Status Prepare();
  absl::Status Launch();
  absl::Status Attach();
  absl::Status CheckStart();
  absl::Status Begin();
  absl::Status CreateTraceOnceArmed();
  absl::Status RecordUntilEnd();
  bool ScopeHasEnded();
  void AnswerNotices();
  void Answer(const ScopeChanged& notice);
  void Answer(const LimitReached& notice);
  void Answer(const GateWait& notice);
  void ShowWarnings();
  RunState Review(uint64_t now_ns);
  void NoteWhatWasNotTraced();
  absl::Status CheckEnd();
  bool command_is_running() { return process_ && !process_->PollExitCode(); }
  // Returns whether there was any.
  bool PassOnSignals();

  RecordOptions options_;
  Messages messages_;
  Scope scope_;
  SignalWatch signals_;
  UserFiles files_;
  std::unique_ptr<LaunchedProcess> process_;
  std::unique_ptr<Programs> programs_;
  std::optional<Uprobes> uprobes_;
  Catalog catalog_;
  std::optional<Throttler> throttler_;
  std::optional<Armer> armer_;
  std::optional<HoldThreads> holds_;
  std::unique_ptr<RemapWatch> remaps_;
  std::optional<DebuggerWatch> debuggers_;
  std::optional<Follower> follower_;
  std::vector<std::string> complained_of_;
  uint64_t start_ns_ = 0;
  Profile profile_;
  std::unique_ptr<Journal> journal_;
};

// Joins the results of Run and WaitForCommand. A failure comes first, but even then a Ctrl-C that
// ended the command must end us.
absl::StatusOr<int> ResultOfRecording(const absl::Status& recorded, int exit_code);

}  // namespace tracer
