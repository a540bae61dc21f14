#include "record/recording.h"

#include <poll.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <chrono>

#include "absl/time/clock.h"
#include "base/status.h"
#include "base/text.h"
#include "probes/features.h"
#include "record/arming.h"
#include "record/open_calls.h"
#include "target/modules.h"
#include "target/output_file.h"

namespace tracer {
namespace {

constexpr uint64_t kMillisecond = 1'000'000;
constexpr uint64_t kDrainEveryNs = 100 * kMillisecond;
constexpr uint64_t kUpdateEveryNs = 1000 * kMillisecond;
// After a signal: a command that ends within this time is recorded to its end.
constexpr uint64_t kGraceNs = 1000 * kMillisecond;

// The clock of bpf_ktime_get_ns.
uint64_t NowNs() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

RunInfo DescribeRun(const RecordOptions& options, pid_t pid) {
  utsname system{};
  uname(&system);
  return {.command = options.command,
          .pids = {static_cast<uint32_t>(pid)},
          .host = system.nodename,
          .kernel = system.release,
          .tracer_version = TRACER_VERSION,
          .options = options.as_given};
}

void NoteWhatWasNotFollowed(const trace_control& control, std::vector<std::string>& notes) {
  if (const uint64_t forks = control.gaps[GAP_FORKS]; forks > 0) {
    notes.push_back(absl::StrCat("Not traced: ", Counted(forks, "child process"), "."));
  }
  if (control.gaps[GAP_EXECS] > 0) {
    notes.emplace_back("The process went on to run another program, which was not traced.");
  } else if (control.gaps[GAP_LOADER_EVENTS] > 0) {
    notes.emplace_back("Libraries that were loaded after the start were not traced.");
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<Recording>> Recording::Start(RecordOptions options) {
  ASSIGN_OR_RETURN(SignalWatch signals, SignalWatch::Start());
  std::unique_ptr<Recording> recording(new Recording(std::move(options), std::move(signals)));
  RETURN_IF_ERROR(recording->Launch());
  RETURN_IF_ERROR(recording->Arm());
  if (const std::optional<StopRequest> request = recording->signals_.NextRequest()) {
    return WithExitCode(absl::CancelledError("interrupted before the command began"),
                        128 + request->signal);
  }
  RETURN_IF_ERROR(recording->CreateFiles());
  return recording;
}

absl::Status Recording::Launch() {
  ASSIGN_OR_RETURN(const LinkKind best, BestLinkKind());
  options_.programs.links = std::min(options_.programs.links, best);
  options_.programs.uretprobes_may_nest_deeply = options_.plan.returns == Returns::kUretprobes;
  RETURN_IF_ERROR(CheckOutput(options_.output, user_));
  if (!options_.ready_file.empty()) RETURN_IF_ERROR(CheckOutput(options_.ready_file, user_));
  ASSIGN_OR_RETURN(programs_, Programs::Load(options_.programs));
  ASSIGN_OR_RETURN(
      process_,
      LaunchedProcess::Start(options_.command, options_.as_root ? std::nullopt : user_, signals_));
  programs_->control().target_pid = process_->pid();
  profile_.run = DescribeRun(options_, process_->pid());
  return RunUntilLibrariesAreMapped(*process_, *programs_);
}

absl::Status Recording::Arm() {
  ASSIGN_OR_RETURN(const ModuleSet modules, ModulesOfProcess(process_->pid()));
  PlanLimits limits = LimitsFor(options_.programs.links, options_.max_sites);
  limits.has_seccomp_filter = HasSeccompFilter(process_->pid());
  const ProbePlan plan = PlanProbes(modules.Pointers(), options_.plan, limits);

  const Selection& selection = options_.plan.selection;
  const bool by_default = selection.functions.empty() && selection.modules.empty();
  if (const auto interpreter = process_->ScriptInterpreter(options_.command);
      interpreter && (by_default || plan.functions.empty())) {
    return absl::InvalidArgumentError(absl::StrCat(
        options_.command[0], " is a script, which has no machine code; trace the program that it ",
        "runs, or select functions of ", *interpreter, " with -f"));
  }
  warnings_ = modules.warnings;
  warnings_.insert(warnings_.end(), plan.warnings.begin(), plan.warnings.end());
  for (const UnmatchedPattern& pattern : plan.unmatched) {
    warnings_.push_back(pattern.Describe());
    if (options_.strict) return absl::NotFoundError(warnings_.back());
    if (pattern.IsError()) unmatched_.Update(absl::NotFoundError(warnings_.back()));
  }
  if (!plan.functions.empty()) return ArmPlan(plan, process_->pid(), *programs_, profile_);
  if (plan.skipped.empty() && !unmatched_.ok()) return absl::OkStatus();
  return ExplainEmptyPlan(plan, *modules.modules[0]);
}

absl::Status Recording::CreateFiles() {
  profile_.run.started_unix_ns = absl::GetCurrentTimeNanos();
  start_ns_ = NowNs();
  // A mistyped pattern must not cost the user the trace that is there.
  if (!profile_.functions.empty()) {
    RETURN_IF_ERROR(CreateOutput(options_.output, user_, [this](UniqueFd file) {
      const absl::Status& status = writer_.emplace(std::move(file), profile_).status();
      if (status.ok()) return status;
      return WithRemedy(WithContext(status, options_.output), "free some space, or use -o");
    }));
    consumer_.emplace(Consumer::Options{start_ns_, options_.min_duration_ns, options_.keeps_calls},
                      programs_->contexts(), profile_, *writer_);
  }
  if (options_.ready_file.empty()) return absl::OkStatus();
  return CreateOutput(options_.ready_file, user_, [](UniqueFd) { return absl::OkStatus(); });
}

absl::Status Recording::Run() {
  process_->Release();
  if (!writer_) {
    programs_->Stop();
    WaitForCommand();
    return unmatched_;
  }
  RecordUntilEnd();
  Finish();
  RETURN_IF_ERROR(CheckFile());
  return unmatched_;
}

void Recording::RecordUntilEnd() {
  uint64_t stop_at_ns = options_.duration_ns ? start_ns_ + *options_.duration_ns : UINT64_MAX;
  uint64_t update_at_ns = start_ns_ + kUpdateEveryNs;
  std::array<pollfd, 2> events = {{{signals_.fd(), POLLIN}, {programs_->wakeup_fd(), POLLIN}}};
  for (uint64_t now_ns = NowNs(); now_ns < stop_at_ns && command_is_running(); now_ns = NowNs()) {
    if (now_ns >= update_at_ns) {
      profile_.run.duration_ns = now_ns - start_ns_;
      consumer_->Update(programs_->control());
      update_at_ns = now_ns + kUpdateEveryNs;
    }
    const uint64_t wait_ns = std::min({kDrainEveryNs, stop_at_ns - now_ns, update_at_ns - now_ns});
    const timespec timeout{.tv_nsec = static_cast<int64_t>(wait_ns)};
    ppoll(events.data(), events.size(), &timeout, nullptr);
    Drain();
    if (PassOnSignals()) stop_at_ns = std::min(stop_at_ns, NowNs() + kGraceNs);
  }
}

void Recording::Drain() {
  programs_->Drain([this](const void* record) { consumer_->AddRecord(record); });
}

void Recording::Finish() {
  const uint64_t stop_ns = NowNs();
  profile_.run.duration_ns = stop_ns - start_ns_;
  profile_.run.exit_code = process_->PollExitCode();
  programs_->Stop();
  Drain();
  const auto runs_until = profile_.run.exit_code ? std::nullopt : std::optional(stop_ns);
  for (const call_record& record : CloseOpenFrames(programs_->OpenFrames(), runs_until)) {
    consumer_->AddRecord(&record);
  }
  NoteWhatWasNotFollowed(programs_->control(), profile_.run.notes);
  consumer_->Update(programs_->control());
  // In a chunk of its own, so that it follows all else.
  profile_.run.complete = true;
  writer_->WriteUpdate({});
}

absl::Status Recording::CheckFile() {
  if (writer_->status().ok()) return absl::OkStatus();
  profile_.run.notes.emplace_back("The disk filled up: totals are whole, but 'dump' lacks calls.");
  const bool rescued = writer_->Rescue().ok();
  if (!rescued) profile_.run.notes.pop_back();
  return WithRemedy(WithContext(writer_->status(), options_.output),
                    rescued ? "it has all totals but not all calls" : "it is incomplete",
                    ": free some space, or use --no-events or -o");
}

bool Recording::PassOnSignals() {
  bool any = false;
  while (const std::optional<StopRequest> request = signals_.NextRequest()) {
    any = true;
    // Untraced, the command would have been the one to get it.
    if (!request->from_terminal && command_is_running()) kill(process_->pid(), request->signal);
  }
  return any;
}

int Recording::WaitForCommand() {
  while (true) {
    PassOnSignals();
    if (const std::optional<int> exit_code = process_->PollExitCode()) return *exit_code;
    pollfd event{signals_.fd(), POLLIN};
    poll(&event, 1, -1);
  }
}

}  // namespace tracer
