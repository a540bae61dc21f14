#include "session/runner.h"

#include <csignal>
#include <filesystem>

#include "absl/strings/str_join.h"
#include "analysis/run_files.h"
#include "base/clock.h"
#include "base/exit_codes.h"
#include "base/status.h"
#include "experiment/child_recorder.h"
#include "os/user_files.h"
#include "session/services.h"
#include "tracefile/reader.h"

namespace tracer {
namespace {

using Action = Step::Action;

absl::Status MakeRoomFor(const Step& step) {
  if (step.action == Action::kExpect) return absl::OkStatus();
  if (step.traces.size() > 1) return PrepareFolderOfRuns(step.output);
  for (const std::string& path : {step.output, step.traces.empty() ? "" : step.traces[0]}) {
    const std::string folder = std::filesystem::path(path).parent_path();
    if (!folder.empty()) RETURN_IF_ERROR(UserFiles().CreateFolder(folder));
  }
  return absl::OkStatus();
}

class Runner {
 public:
  Runner(const RunnerOptions& options, Supervisor& supervisor, const ScratchFolder& scratch)
      : options_(options), supervisor_(supervisor), scratch_(scratch), services_(supervisor) {}

  absl::Status Run(const Step& step, StepOutcome& outcome) {
    outcome.result = Result::kPassed;
    RETURN_IF_ERROR(MakeRoomFor(step));
    absl::Status status = Act(step, outcome);
    // A service that died explains whatever else went wrong.
    if (!absl::IsCancelled(status)) RETURN_IF_ERROR(services_.CheckAllRun());
    return status;
  }

 private:
  absl::Status Act(const Step& step, StepOutcome& outcome) {
    switch (step.action) {
      case Action::kRun:
        return RunCommand(step, Deadline(step.timeout_ns));
      case Action::kStart:
        return services_.Start(step);
      case Action::kStop:
        services_.Stop(step.service);
        return absl::OkStatus();
      case Action::kTool:
        return RunTool(step, outcome);
      case Action::kExpect:
        return Expect(step, outcome);
      case Action::kRecord:
      case Action::kAttach:
      case Action::kHeap:
        break;
    }
    for (const std::string& trace : step.traces) {
      if (step.action == Action::kRecord) RETURN_IF_ERROR(Record(step, trace));
      if (step.action == Action::kAttach) RETURN_IF_ERROR(Attach(step, trace));
      if (step.action == Action::kHeap) RETURN_IF_ERROR(RecordHeap(step, trace, outcome));
    }
    return absl::OkStatus();
  }

  static absl::Status CheckExit(const Step& step, int exit_code) {
    if (exit_code == 0 || step.may_fail) return absl::OkStatus();
    return absl::AbortedError(
        absl::StrCat("the command ended with status ", exit_code,
                     "; if that is as it should be, set allow-failure = true"));
  }

  static absl::Status TracerFailed() { return absl::AbortedError("it failed, as said above"); }

  ChildOptions TracerFor(const Step& step, const std::vector<std::string>& more) const {
    std::vector<std::string> arguments = step.arguments;
    arguments.insert(arguments.end(), more.begin(), more.end());
    ChildOptions tracer = TracerChild(arguments);
    tracer.user = step.keeps_root ? std::nullopt : SudoUser();
    tracer.output = options_.output;
    tracer.errors = STDERR_FILENO;
    return tracer;
  }

  absl::Status RunCommand(const Step& step, const Deadline& deadline) {
    ASSIGN_OR_RETURN(const int exit_code, supervisor_.Run({.command = step.command,
                                                           .environment = step.environment,
                                                           .output = options_.output,
                                                           .errors = STDERR_FILENO},
                                                          deadline));
    return CheckExit(step, exit_code);
  }

  absl::Status Record(const Step& step, const std::string& trace) {
    std::vector<std::string> words = step.command;
    words.insert(words.begin(), {"--output=" + trace, "--"});
    ASSIGN_OR_RETURN(const int exit_code,
                     supervisor_.Run(TracerFor(step, words), Deadline(step.timeout_ns)));
    return exit_code == kExitRecordError ? TracerFailed() : CheckExit(step, exit_code);
  }

  absl::Status RecordHeap(const Step& step, const std::string& trace, StepOutcome& outcome) {
    std::vector<std::string> words = step.command;
    words.insert(words.begin(), {"--save=" + trace, "--"});
    RETURN_IF_ERROR(RunTool(step, outcome, words));
    ASSIGN_OR_RETURN(const Profile profile, ReadWholeProfile(trace));
    // An error that was found explains an abort.
    return outcome.result == Result::kPassed ? CheckExit(step, profile.run.exit_code.value_or(0))
                                             : absl::OkStatus();
  }

  absl::Status Attach(const Step& step, const std::string& trace) {
    const Deadline deadline(step.timeout_ns);
    const std::string ready = absl::StrCat(scratch_.path(), "/ready-", ++attachments_);
    std::vector<std::string> words = {"--output=" + trace, "--ready-file=" + ready};
    if (!step.service.empty()) {
      ASSIGN_OR_RETURN(const auto pids, services_.ProcessesOf(step.service, deadline));
      words.push_back("--pid=" + absl::StrJoin(pids, ","));
    }
    ASSIGN_OR_RETURN(Child* const tracer, supervisor_.Start(TracerFor(step, words)));
    const auto is_armed = [&ready] { return access(ready.c_str(), F_OK) == 0; };
    RETURN_IF_ERROR(
        supervisor_.WaitUntil([&] { return is_armed() || tracer->PollExitCode(); }, deadline));
    if (is_armed() && !step.command.empty()) {
      RETURN_IF_ERROR(RunCommand(step, deadline));
      kill(tracer->pid(), SIGTERM);
    }
    ASSIGN_OR_RETURN(const int exit_code, supervisor_.WaitFor(*tracer, deadline));
    return exit_code == 0 ? absl::OkStatus() : TracerFailed();
  }

  absl::Status RunTool(const Step& step, StepOutcome& outcome,
                       const std::vector<std::string>& more = {}) {
    ASSIGN_OR_RETURN(const int exit_code,
                     supervisor_.Run(TracerFor(step, more), Deadline(step.timeout_ns)));
    if (exit_code == kExitFailedCheck) outcome.result = Result::kFailed;
    if (exit_code == kExitTooNoisy) outcome.result = Result::kTooNoisy;
    return exit_code == 0 || exit_code == kExitFailedCheck || exit_code == kExitTooNoisy
               ? absl::OkStatus()
               : TracerFailed();
  }

  static absl::Status Expect(const Step& step, StepOutcome& outcome) {
    std::vector<Profile> runs;
    for (const std::string& path : step.traces) {
      ASSIGN_OR_RETURN(const std::vector<std::string> files, FilesOfRuns(path));
      for (const std::string& file : files) {
        ASSIGN_OR_RETURN(runs.emplace_back(), ReadWholeProfile(file));
      }
    }
    outcome.findings = CheckExpectation(step.expectation, runs);
    if (!std::ranges::all_of(outcome.findings, &Finding::is_met)) outcome.result = Result::kFailed;
    return absl::OkStatus();
  }

  const RunnerOptions& options_;
  Supervisor& supervisor_;
  const ScratchFolder& scratch_;
  Services services_;
  size_t attachments_ = 0;
};

}  // namespace

absl::StatusOr<SessionOutcome> RunSession(const Session& session, const RunnerOptions& options) {
  ASSIGN_OR_RETURN(const std::unique_ptr<ScratchFolder> scratch, ScratchFolder::Create());
  if (chdir(session.folder.c_str()) != 0) {
    return WithRemedy(ErrnoError("cannot enter ", session.folder),
                      "correct the session's 'folder'");
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<Supervisor> supervisor, Supervisor::Create());
  Runner runner(options, *supervisor, *scratch);
  SessionOutcome outcome{std::vector<StepOutcome>(session.steps.size())};
  for (size_t index = 0; index < session.steps.size(); ++index) {
    const Step& step = session.steps[index];
    StepOutcome& of_step = outcome.steps[index];
    options.progress(absl::StrCat("[", index + 1, "/", session.steps.size(), "] ", step.title));
    const uint64_t start_ns = MonotonicNs();
    const absl::Status status = runner.Run(step, of_step);
    of_step.duration_ns = MonotonicNs() - start_ns;
    if (!status.ok()) {
      of_step.result = Result::kError;
      outcome.error = WithContext(status, step.place, ": step ", step.title);
      outcome.exit_code = ShellExitCode(ExitCodeOf(status, kExitError));
      break;
    }
    if (step.may_fail) continue;
    if (of_step.result == Result::kFailed) outcome.exit_code = kExitFailedCheck;
    if (of_step.result == Result::kTooNoisy && outcome.exit_code == 0)
      outcome.exit_code = kExitTooNoisy;
  }
  return outcome;
}

}  // namespace tracer
