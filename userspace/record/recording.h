// One recording, of a command or of what is running. docs/architecture.md describes its threads.
#pragma once

#include <atomic>
#include <cstdint>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/errands.h"
#include "os/signals.h"
#include "probes/notices.h"
#include "probes/uprobes.h"
#include "profile/profile.h"
#include "record/follower.h"
#include "record/holds.h"
#include "record/options.h"
#include "record/paced_arming.h"
#include "record/remap_watch.h"
#include "target/launch.h"

namespace tracer {

// The thread that calls it owns the profile, and drains the rings.
class Recording {
 public:
  // Returns with the probes armed, and a command held. After a failure the command
  // has not begun, and the output is as it was.
  static absl::StatusOr<std::unique_ptr<Recording>> Start(RecordOptions options, Messages messages);

  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

  // Records until every traced process has ended, the time is up or a signal says so.
  // The profile is whole even if this fails. With rotation it is that of the last file.
  absl::Status Run();

  const Profile& profile() const { return profile_; }
  // Null if nothing was written.
  const TraceOutput* output() const { return output_.get(); }

  // Returns the command's exit status or ExitCodeAfter(signal), passing signals on to it meanwhile;
  // 0 if there is none, once the probes are gone.
  int WaitForCommand();

 private:
  Recording(RecordOptions options, Messages messages, Scope scope, SignalWatch signals,
            std::unique_ptr<Programs> programs);

  absl::Status Prepare(std::future<KnownCode> known_code);
  absl::Status ArmCommand();
  absl::Status Attach(const TargetLoad& load, PacedArming& pace);
  absl::Status AttachTo(pid_t pid, ProcessArmer& armer) const;
  absl::Status TryFunctions(PacedArming& pace);
  absl::Status CheckNamedProcesses();
  absl::Status ArmAtStart(const std::function<absl::Status(ProcessArmer&)>& request);
  absl::Status CheckStart();
  absl::Status CheckNotInterrupted();
  absl::Status Begin();
  absl::Status CreateTraceOnceArmed();
  absl::Status RecordUntilEnd();
  void WaitForRemoval();
  bool ScopeHasEnded();
  void AnswerNotices();
  void Answer(const ScopeChanged& notice);
  void Answer(const ProcessAppeared& notice);
  void Answer(const LimitReached& notice);
  void Answer(const GateWait& notice);
  void ShowWarnings();
  Throttler::Totals CostsSoFar() const;
  RunState StateAt(uint64_t now_ns);
  StubCounts CountsOfStubs() const { return throttler_.Counts(CostsSoFar()); }
  void NoteWhatWasNotTraced();
  absl::Status CheckEnd(const ProcessArmer& armer);
  bool only_samples() const { return options_.arming.plan.probes_nothing(); }
  bool command_is_running() { return process_ && !process_->PollExitCode(); }
  // Returns whether there was any.
  bool PassOnSignals();

  const RecordOptions options_;
  Messages messages_;
  const Scope scope_;
  SignalWatch signals_;
  std::unique_ptr<LaunchedProcess> process_;
  std::atomic<bool> must_hurry_ = false;  // With removing the probes.
  const std::unique_ptr<Programs> programs_;
  Uprobes uprobes_;
  Errands errands_;  // Only this thread holds the command.
  Warnings warnings_;
  GapTally gaps_;
  FunctionCatalog catalog_;
  AddressSpaces spaces_;
  HeapFindings heap_findings_;
  Throttler throttler_;
  Linker linker_;
  ArmingThread arming_;
  Holds holds_;
  Follower follower_;
  std::unique_ptr<RemapWatch> remaps_;
  std::vector<std::string> complained_of_;
  std::optional<uint64_t> slow_start_ns_;  // When to tell the user that arming takes a while.
  bool had_trial_ = false;
  TimerCosts timer_costs_;
  uint64_t start_ns_ = 0;
  Profile profile_;
  std::optional<ProcessLog> process_log_;
  std::optional<HeapRecorder> heap_;
  std::unique_ptr<TraceOutput> output_;
};

// Joins the results of Run and WaitForCommand. A failure comes first, but even then a Ctrl-C that
// ended the command must end us.
absl::StatusOr<int> ResultOfRecording(const absl::Status& recorded, int exit_code);

}  // namespace tracer
