// The start of a recording: launching or attaching, up to the moment when all probes are in place.
#include <sys/resource.h>
#include <sys/utsname.h>

#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/clock.h"
#include "base/priority.h"
#include "base/status.h"
#include "base/text.h"
#include "os/user_files.h"
#include "probes/features.h"
#include "record/recording.h"
#include "target/proc.h"

namespace tracer {
namespace {

constexpr uint64_t kPatienceForStartNs = 3'000'000'000;

RunInfo DescribeRun(const RecordOptions& options, const Scope& scope) {
  utsname system{};
  uname(&system);
  RunInfo run{.command = scope.pids.empty() ? options.scope.command : CommandOf(scope.pids[0]),
              .scope = scope.description,
              .pids = {scope.pids.begin(), scope.pids.end()},
              .host = system.nodename,
              .kernel = system.release,
              .tracer_version = TRACER_VERSION,
              .options = options.as_given,
              .splits_waiting = true};
  if (const uint32_t depth = options.programs.max_depth; depth > 0) {
    run.notes.push_back(absl::StrCat("Calls deeper than --depth ", depth, " are not counted."));
  }
  return run;
}

TargetState StateOf(const LinkTarget& target, const ProcessTable& processes) {
  if (target.pid == 0) return TargetState::kAsLinked;
  // Its pid may have gone to another process, which must get no probes.
  const std::optional<TracedProcess> now = processes.Find(target.pid);
  const std::optional<pid_t> thread = FindLiveThread(target.pid);
  if (!thread || !now || now->added_ns != target.added_ns || now->execs != target.execs)
    return TargetState::kGone;
  return thread == target.live_thread ? TargetState::kAsLinked : TargetState::kLostItsThread;
}

std::optional<Throttler::Patching> PatchingFor(const RecordOptions& options, Programs& programs) {
  if (!options.programs.patches) return std::nullopt;
  return Throttler::Patching{programs.stubs(), MayBeSparse(options.programs), options.counts_all};
}

// The descriptors of modules and links must not run out. A command must have forked by now.
void RaiseDescriptorLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

Recording::Recording(RecordOptions options, Messages messages, Scope scope, SignalWatch signals,
                     std::unique_ptr<Programs> programs)
    : options_(std::move(options)),
      messages_(std::move(messages)),
      scope_(std::move(scope)),
      signals_(std::move(signals)),
      programs_(std::move(programs)),
      uprobes_(*programs_),
      gaps_(programs_->counters(), options_.programs.patches),
      spaces_(programs_->python_layouts()),
      throttler_(options_.budget, programs_->accounts(), PatchingFor(options_, *programs_)),
      linker_(uprobes_, throttler_, !options_.exact,
              [this](const LinkTarget& target) { return StateOf(target, programs_->processes()); }),
      arming_(options_.arming, ArmingServices{*programs_, uprobes_, linker_, catalog_, throttler_,
                                              gaps_, warnings_, spaces_, heap_findings_}),
      holds_(programs_->gates(), arming_, throttler_),
      follower_(*programs_, arming_, gaps_, warnings_, scope_.cgroup),
      profile_{.run = DescribeRun(options_, scope_)} {}

// The threads post requests to each other, so all must stop before any of their objects goes.
Recording::~Recording() {
  remaps_.reset();
  holds_.Stop();
  arming_.Stop();
  linker_.Stop();
}

absl::StatusOr<std::unique_ptr<Recording>> Recording::Start(RecordOptions options,
                                                            Messages messages) {
  RETURN_IF_ERROR(CheckOptionsAgree(options));
  ASSIGN_OR_RETURN(Scope scope, ResolveScope(options.scope, options.arming.plan.selection.modules));
  const uint64_t called_ns = MonotonicNs();
  const TargetLoad load(options.scope.system_wide ? scope.users_of_files : scope.pids);
  PacedArming pace(options.budget, load);
  ASSIGN_OR_RETURN(SignalWatch signals, SignalWatch::Start());
  ASSIGN_OR_RETURN(options, SettleOptions(std::move(options), scope, messages));
  std::unique_ptr<LaunchedProcess> process;
  std::future<KnownCode> known_code;
  if (options.programs.holds) {
    ASSIGN_OR_RETURN(
        process,
        LaunchedProcess::Start(options.scope.command, options.as_root ? std::nullopt : SudoUser(),
                               options.environment, signals, options.command_streams));
    known_code = std::async(std::launch::async | std::launch::deferred, ReadAheadAtExec,
                            options.arming, process->pid());
  }
  RaiseDescriptorLimit();
  ASSIGN_OR_RETURN(std::unique_ptr<Programs> programs, Programs::Load(options.programs));
  const TimerCosts timer_costs = options.programs.heap ? TimerCosts() : MeasureTimerCosts();
  const std::optional<std::string> note = FitSampleRate(options, timer_costs, load.Switching());
  std::unique_ptr<Recording> recording(new Recording(std::move(options), std::move(messages),
                                                     std::move(scope), std::move(signals),
                                                     std::move(programs)));
  recording->process_ = std::move(process);
  recording->timer_costs_ = timer_costs;
  if (note) recording->profile_.run.notes.push_back(*note);
  RETURN_IF_ERROR(recording->Prepare(std::move(known_code)));
  RETURN_IF_ERROR(recording->process_ ? recording->ArmCommand() : recording->Attach(load, pace));
  RETURN_IF_ERROR(recording->CheckStart());
  if (!recording->process_) recording->profile_.run.arming_ns = MonotonicNs() - called_ns;
  RETURN_IF_ERROR(recording->Begin());
  return recording;
}

absl::Status Recording::Prepare(std::future<KnownCode> known_code) {
  slow_start_ns_ = MonotonicNs() + kPatienceForStartNs;
  // Calibration traces this process, and would follow the child that lists the libraries.
  RETURN_IF_ERROR(ArmAtStart([&known_code](ProcessArmer& armer) {
    if (known_code.valid()) armer.Adopt(known_code.get());
    return absl::OkStatus();
  }));
  if (!options_.programs.heap) RETURN_IF_ERROR(uprobes_.Calibrate());
  ASSIGN_OR_RETURN(remaps_, RemapWatch::Start(*programs_, arming_, warnings_));
  return absl::OkStatus();
}

absl::Status Recording::ArmAtStart(const std::function<absl::Status(ProcessArmer&)>& request) {
  std::future<absl::Status> armed = arming_.Start([this, &request](ProcessArmer& armer) {
    const auto restore_priority = UsePriorityForNow(Priority::kUsual);
    const absl::Cleanup wake = [this] { errands_.Finish(); };
    return request(armer);
  });
  if (!errands_.RunUntilFinished(slow_start_ns_)) {
    messages_.progress("still arming probes; fewer functions, with -f or -m, would be quicker");
    slow_start_ns_.reset();
    errands_.RunUntilFinished(std::nullopt);
  }
  return armed.get();
}

absl::Status Recording::ArmCommand() {
  RETURN_IF_ERROR(CheckNotInterrupted());
  const pid_t pid = process_->pid();
  profile_.run.pids.push_back(pid);
  programs_->processes().SetCommand(pid);
  const HeldThread held{
      pid, [this](const std::function<absl::Status()>& task) { return errands_.Ask(task); }};
  bool waits_for_loader = false;
  const auto arm_at_exec = [&](ProcessArmer& armer) {
    RETURN_IF_ERROR(armer.Add(pid, ProcessArmer::Role::kNamed));
    RETURN_IF_ERROR(armer.Update(pid, ProcessArmer::Moment::kAtExec, &held));
    waits_for_loader = armer.WaitsForLoader(pid);
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(ArmAtStart(arm_at_exec));
  if (!waits_for_loader) return absl::OkStatus();
  // We are its tracer still, so a signal is the simplest way to hold it again.
  programs_->gates().SetStartSignal(LaunchedProcess::kHoldSignal);
  RETURN_IF_ERROR(process_->RunUntilSignalled());
  programs_->gates().SetStartSignal(0);
  return ArmAtStart(
      [&](ProcessArmer& armer) { return armer.Update(pid, ProcessArmer::Moment::kInTime, &held); });
}

absl::Status Recording::Attach(const TargetLoad& load, PacedArming& pace) {
  linker_.BeginTrial();
  // Loading the programs and planning all functions would together take too much of one second.
  if (!options_.exact && options_.arming.plan.selection.functions.empty()) {
    const uint64_t until_ns = MonotonicNs() + pace.PauseNs();
    for (; MonotonicNs() < until_ns; absl::SleepFor(absl::Milliseconds(10)))
      RETURN_IF_ERROR(CheckNotInterrupted());
  }
  if (options_.scope.system_wide) {
    RETURN_IF_ERROR(ArmAtStart([this](ProcessArmer& armer) {
      return armer.ArmEverywhere(scope_.files, scope_.users_of_files, options_.scope.force);
    }));
  }
  // Hot functions are best found in a busy process, before the others get them.
  for (const pid_t pid : load.BusiestFirst())
    RETURN_IF_ERROR(ArmAtStart([this, pid](ProcessArmer& armer) { return AttachTo(pid, armer); }));
  RETURN_IF_ERROR(TryFunctions(pace));
  linker_.EndTrial();
  profile_.run.arming_overhead_ns = pace.OwnCostNs();
  arming_.Ask([](ProcessArmer& armer) { armer.TakeInResults(); });
  return CheckNamedProcesses();
}

absl::Status Recording::AttachTo(pid_t pid, ProcessArmer& armer) const {
  if (options_.scope.system_wide) {
    armer.Sample(pid);
    return absl::OkStatus();
  }
  const bool is_named = std::ranges::count(scope_.named, pid) > 0;
  RETURN_IF_ERROR(
      armer.Add(pid, is_named ? ProcessArmer::Role::kAttached : ProcessArmer::Role::kNamed));
  if (!is_named) {
    armer.UpdateOrWarn(pid, ProcessArmer::Moment::kInTime);
    return absl::OkStatus();
  }
  const absl::Status updated = armer.Update(pid, ProcessArmer::Moment::kInTime);
  return FindLiveThread(pid) ? updated : absl::OkStatus();
}

absl::Status Recording::TryFunctions(PacedArming& pace) {
  // A few functions cannot do much harm, and their first calls are worth having.
  constexpr size_t kMostArmedAtOnce = 64;
  // A target that keeps forking would otherwise never be done with.
  constexpr int kMostCatchUps = 3;
  constexpr uint64_t kProgressEveryNs = 1'000'000'000;
  const auto restore_priority = UsePriorityForNow(Priority::kRaised);
  // Perf events go too slowly for a trial to gain anything.
  had_trial_ = !options_.exact && catalog_.function_count() > kMostArmedAtOnce &&
               options_.programs.links != LinkKind::kPerfEvent;
  uint64_t progress_at_ns = MonotonicNs() + kProgressEveryNs;
  uint64_t look_at_ns = 0;
  for (int catch_ups = 0;; ++catch_ups) {
    while (!(had_trial_ ? pace.TryMore(throttler_, linker_, programs_->notices().wakeup_fd())
                        : PacedArming::LinkAtOnce(linker_))) {
      AnswerNotices();
      const uint64_t now_ns = MonotonicNs();
      if (now_ns < look_at_ns) continue;
      look_at_ns = now_ns + kTickNs / 2;
      RETURN_IF_ERROR(CheckNotInterrupted());
      follower_.LookForDebuggers();
      if (now_ns < progress_at_ns) continue;
      messages_.progress(pace.Describe(linker_));
      progress_at_ns = now_ns + kProgressEveryNs;
    }
    if (catch_ups == kMostCatchUps || !gaps_.Restart()) return absl::OkStatus();
    arming_.Ask([this](ProcessArmer& armer) { follower_.CatchUp(armer); });
  }
}

absl::Status Recording::CheckNamedProcesses() {
  if (scope_.named.empty()) return absl::OkStatus();
  const ProcessTable& processes = programs_->processes();
  if (processes.empty()) return HasExited(scope_.named[0]);
  const auto is_traced = [&processes](pid_t pid) { return processes.Find(pid).has_value(); };
  std::vector<pid_t> exited = scope_.exited;
  std::ranges::remove_copy_if(scope_.named, std::back_inserter(exited), is_traced);
  for (const pid_t pid : exited)
    messages_.warning(absl::StrCat("process ", pid, " has exited, so it is not traced"));
  std::vector<pid_t> left_out =
      options_.scope.children ? std::vector<pid_t>() : DescendantsOf(scope_.named);
  std::erase_if(left_out, is_traced);
  if (!left_out.empty()) {
    messages_.progress(absl::StrCat(
        "children that are running already are not traced; to trace them, add --children or -p ",
        absl::StrJoin(left_out, ",")));
  }
  return absl::OkStatus();
}

absl::Status Recording::CheckStart() {
  RETURN_IF_ERROR(arming_.Ask([this](const ProcessArmer& armer) {
    if (!armer.HasPlanned()) return absl::OkStatus();
    bool may_match_later = !scope_.cgroup.empty();
    for (Complaint& complaint : armer.Complaints()) {
      if (options_.strict || complaint.is_final) return absl::NotFoundError(complaint.message);
      may_match_later |= complaint.is_error && !options_.scope.system_wide;
      complained_of_.push_back(std::move(complaint.message));
    }
    return may_match_later ? absl::OkStatus() : armer.WhyNothingIsArmed();
  }));
  return CheckNotInterrupted();
}

absl::Status Recording::CheckNotInterrupted() {
  if (const std::optional<StopRequest> request = signals_.NextRequest()) {
    return WithExitCode(absl::CancelledError("interrupted before recording began"),
                        ExitCodeAfter(request->signal));
  }
  return absl::OkStatus();
}

absl::Status Recording::Begin() {
  profile_.run.started_unix_ns = absl::GetCurrentTimeNanos();
  start_ns_ = MonotonicNs();
  process_log_.emplace(start_ns_, profile_).NoteEarlier(programs_->processes().All());
  if (options_.programs.heap) {
    heap_.emplace(HeapRecorder::Services{*programs_, arming_, heap_findings_, gaps_},
                  options_.budget, start_ns_);
  }
  RETURN_IF_ERROR(CreateTraceOnceArmed());
  profile_.run.arming_overhead_ns += throttler_.ClearAccounts();
  programs_->phase().Begin(uprobes_.costs().emulated_ns);
  if (!options_.ready_file.empty()) {
    RETURN_IF_ERROR(UserFiles().WriteOutput(options_.ready_file, ""));
  }
  // A command has been held so far, so it has had no exec that could be missed.
  if (process_) programs_->skipped_events().Forget();
  follower_.Start();
  ShowWarnings();
  for (const std::string& complaint : complained_of_)
    messages_.warning(complaint + " (going on, in case its code is loaded later)");
  if (options_.programs.links == LinkKind::kPerfEvent) messages_.progress(kCostOfPerfEvents);
  if (!process_) {
    catalog_.CopyNewInto(profile_);
    const size_t probes =
        std::ranges::count(profile_.functions, FunctionKind::kUsdt, &FunctionInfo::kind);
    const size_t native =
        std::ranges::count(profile_.functions, FunctionKind::kNative, &FunctionInfo::kind);
    const std::string functions = absl::StrCat(
        native > 0 || probes == 0 ? Counted(native, "function") : "",
        native > 0 && probes > 0 ? " and " : "", probes > 0 ? Counted(probes, "USDT probe") : "");
    const std::string doing = only_samples() ? "sampling " : "tracing " + functions + " in ";
    messages_.progress(absl::StrCat(heap_ ? "watching the heap of " : doing, scope_.description,
                                    "; Ctrl-C stops"));
  }
  return absl::OkStatus();
}

}  // namespace tracer
