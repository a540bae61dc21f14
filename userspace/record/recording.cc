#include "record/recording.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/clock.h"
#include "base/priority.h"
#include "base/status.h"
#include "base/text.h"
#include "os/user_files.h"
#include "probes/features.h"
#include "profile/arithmetic.h"
#include "target/proc.h"

namespace tracer {
namespace {

constexpr uint64_t kMillisecond = 1'000'000;
constexpr uint64_t kDrainEveryNs = 100 * kMillisecond;
constexpr uint64_t kPatienceForStartNs = 3000 * kMillisecond;
// After a signal: a command that ends within this time is recorded to its end.
constexpr uint64_t kGraceNs = 1000 * kMillisecond;
// Whoever signals both us and the command is taken to do so within this time.
constexpr uint64_t kSignalSpreadNs = 20 * kMillisecond;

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
      throttler_(options_.budget, programs_->accounts(), PatchingFor(options_, *programs_)),
      linker_(uprobes_, throttler_, !options_.exact,
              [this](const LinkTarget& target) { return StateOf(target, programs_->processes()); }),
      arming_(options_.arming, ArmingServices{*programs_, uprobes_, linker_, catalog_, throttler_,
                                              gaps_, warnings_}),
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
  ASSIGN_OR_RETURN(std::unique_ptr<Programs> programs, Programs::Load(options.programs));
  const TimerCosts timer_costs = MeasureTimerCosts();
  const std::optional<std::string> note = FitSampleRate(options, timer_costs, load.Switching());
  std::unique_ptr<Recording> recording(new Recording(std::move(options), std::move(messages),
                                                     std::move(scope), std::move(signals),
                                                     std::move(programs)));
  recording->timer_costs_ = timer_costs;
  if (note) recording->profile_.run.notes.push_back(*note);
  RETURN_IF_ERROR(recording->Prepare());
  RETURN_IF_ERROR(recording->options_.programs.holds ? recording->Launch()
                                                     : recording->Attach(load, pace));
  RETURN_IF_ERROR(recording->CheckStart());
  if (!recording->process_) recording->profile_.run.arming_ns = MonotonicNs() - called_ns;
  RETURN_IF_ERROR(recording->Begin());
  return recording;
}

absl::Status Recording::Prepare() {
  RETURN_IF_ERROR(uprobes_.Calibrate());
  ASSIGN_OR_RETURN(remaps_, RemapWatch::Start(*programs_, arming_, warnings_));
  slow_start_ns_ = MonotonicNs() + kPatienceForStartNs;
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

absl::Status Recording::Launch() {
  ASSIGN_OR_RETURN(
      process_,
      LaunchedProcess::Start(options_.scope.command, options_.as_root ? std::nullopt : SudoUser(),
                             options_.environment, signals_, options_.command_streams));
  RaiseDescriptorLimit();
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
  RaiseDescriptorLimit();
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
  constexpr uint64_t kProgressEveryNs = 1000 * kMillisecond;
  const auto restore_priority = UsePriorityForNow(Priority::kRaised);
  // Perf events go too slowly for a trial to gain anything.
  const bool needs_trial = !options_.exact && catalog_.function_count() > kMostArmedAtOnce &&
                           options_.programs.links != LinkKind::kPerfEvent;
  uint64_t progress_at_ns = MonotonicNs() + kProgressEveryNs;
  uint64_t look_at_ns = 0;
  for (int catch_ups = 0;; ++catch_ups) {
    while (!(needs_trial ? pace.TryMore(throttler_, linker_, programs_->notices().wakeup_fd())
                         : PacedArming::LinkAtOnce(linker_))) {
      AnswerNotices();
      const uint64_t now_ns = MonotonicNs();
      if (now_ns < look_at_ns) continue;
      look_at_ns = now_ns + kDrainEveryNs / 2;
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
      if (options_.strict) return absl::NotFoundError(complaint.message);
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
  RETURN_IF_ERROR(CreateTraceOnceArmed());
  profile_.run.arming_overhead_ns += throttler_.ClearAccounts();
  programs_->phase().Begin(uprobes_.costs().emulated_ns);
  if (!options_.ready_file.empty()) {
    RETURN_IF_ERROR(UserFiles().WriteOutput(options_.ready_file, ""));
  }
  // A command has been held so far, so it has had no fork that could be missed.
  if (process_) programs_->skipped_events().Forget();
  follower_.Start();
  ShowWarnings();
  for (const std::string& complaint : complained_of_) messages_.warning(complaint);
  if (options_.programs.links == LinkKind::kPerfEvent) messages_.progress(kCostOfPerfEvents);
  if (!process_) {
    messages_.progress(absl::StrCat("tracing ", Counted(catalog_.function_count(), "function"),
                                    " in ", scope_.description, "; Ctrl-C stops"));
  }
  return absl::OkStatus();
}

// A mistyped pattern must not cost the user the trace that is there.
absl::Status Recording::CreateTraceOnceArmed() {
  if (output_ || catalog_.function_count() == 0) return absl::OkStatus();
  auto output = std::make_unique<TraceOutput>(options_.output, start_ns_,
                                              options_.arming.sample_period_ns, *programs_, arming_,
                                              catalog_, warnings_, profile_, messages_.interval);
  RETURN_IF_ERROR(output->Open());
  output_ = std::move(output);
  return absl::OkStatus();
}

absl::Status Recording::Run() {
  if (process_) process_->Release();
  absl::Status status = RecordUntilEnd();
  const uint64_t stop_ns = MonotonicNs();
  if (process_ && !command_is_running()) {
    profile_.run.exit_code = ShellExitCode(*process_->PollExitCode());
    PassOnSignals();  // The command has had these. A later Ctrl-C is ours alone.
  }
  programs_->stubs().SwitchOff();
  programs_->phase().Stop();
  remaps_.reset();
  holds_.Stop();
  follower_.Finish();
  linker_.Stop();
  uprobes_.DetachAll();
  ShowWarnings();
  if (status.ok()) status = CreateTraceOnceArmed();
  RETURN_IF_ERROR(status);
  NoteWhatWasNotTraced();
  if (output_) output_->Drain();
  if (output_) RETURN_IF_ERROR(output_->Close(StateAt(stop_ns)));
  ShowWarnings();
  return arming_.Ask([this](const ProcessArmer& armer) { return CheckEnd(armer); });
}

absl::Status Recording::RecordUntilEnd() {
  const auto restore_priority = UsePriorityForNow(Priority::kRaised);
  uint64_t stop_at_ns = options_.duration_ns ? start_ns_ + *options_.duration_ns : UINT64_MAX;
  uint64_t update_at_ns = start_ns_ + options_.update_every_ns;
  uint64_t tick_at_ns = start_ns_ + kDrainEveryNs;
  std::array<pollfd, 5> events = {{{process_ ? process_->exit_fd() : -1, POLLIN},
                                   {-1, POLLIN},
                                   {signals_.fd(), POLLIN},
                                   {programs_->notices().wakeup_fd(), POLLIN},
                                   {messages_.input_fd, POLLIN}}};
  for (uint64_t now_ns = MonotonicNs(); now_ns < stop_at_ns && !ScopeHasEnded();
       now_ns = MonotonicNs()) {
    if (events[0].fd >= 0 && !command_is_running()) {
      events[0].fd = -1;
      if (!programs_->processes().empty()) {
        messages_.progress(
            "the command has ended, but its children run on; Ctrl-C stops tracing them");
      }
    }
    if (now_ns >= update_at_ns) {
      if (output_) output_->Update(StateAt(now_ns));
      update_at_ns = now_ns + options_.update_every_ns;
    }
    if (output_ && output_->IsDueForRotation(now_ns - start_ns_)) {
      RETURN_IF_ERROR(output_->Rotate(StateAt(now_ns)));
    }
    if (now_ns >= tick_at_ns) {
      if (throttler_.Tick(now_ns - start_ns_, CostsSoFar())) linker_.DropThrottled();
      tick_at_ns = now_ns + kDrainEveryNs;
    }
    if (output_) events[1].fd = programs_->records().wakeup_fd();
    const uint64_t wait_ns =
        std::min({tick_at_ns - now_ns, stop_at_ns - now_ns, update_at_ns - now_ns});
    const timespec timeout{.tv_nsec = static_cast<int64_t>(wait_ns)};
    ppoll(events.data(), events.size(), &timeout, nullptr);
    AnswerNotices();
    ShowWarnings();
    RETURN_IF_ERROR(CreateTraceOnceArmed());
    if (output_) output_->Drain();
    const uint64_t grace_ns = command_is_running() ? kGraceNs : 0;
    if (messages_.attend && !messages_.attend()) {
      messages_.attend = nullptr;
      events.back().fd = -1;
      kill(getpid(), SIGINT);
    }
    if (PassOnSignals()) stop_at_ns = std::min(stop_at_ns, MonotonicNs() + grace_ns);
  }
  return absl::OkStatus();
}

bool Recording::ScopeHasEnded() {
  if (follower_.file_was_overwritten()) {
    profile_.run.notes.emplace_back("Recording stopped because a traced file was overwritten.");
    messages_.warning("a traced file was overwritten, so its probes are being removed");
    return true;
  }
  if (options_.scope.system_wide || command_is_running()) return false;
  // A cgroup that began empty is there to be filled, perhaps many times.
  if (!scope_.cgroup.empty() && scope_.pids.empty()) return follower_.cgroup_is_gone();
  return programs_->processes().empty();
}

void Recording::AnswerNotices() {
  // Only a held program can be patched, so that is always worth its time.
  const auto beyond_budget =
      options_.programs.patches ? Gates::Answering::kAllButForks : Gates::Answering::kNone;
  programs_->gates().SetAnswering(options_.exact || throttler_.MayHold() ? Gates::Answering::kAll
                                                                         : beyond_budget);
  programs_->notices().Drain([this](const void* record) {
    std::visit([this](const auto& notice) { Answer(notice); }, DecodeNotice(record));
  });
}

void Recording::Answer(const ScopeChanged& /*notice*/) { follower_.Wake(); }

void Recording::Answer(const LimitReached& notice) {
  if (start_ns_ == 0) return;  // It has woken the trial, which judges all functions together.
  if (throttler_.Review(notice.function, MonotonicNs() - start_ns_)) linker_.DropThrottled();
  // At once, so that the calls which are drained next count as typical of its sparse ones.
  catalog_.CopyNewInto(profile_);
  if (notice.function < profile_.functions.size())
    profile_.functions[notice.function].sparse_since_ns = throttler_.SparseSinceNs(notice.function);
}

void Recording::Answer(const ProcessAppeared& notice) {
  arming_.Post([notice](ProcessArmer& armer) { armer.Sample(notice.pid); });
}

void Recording::Answer(const GateWait& notice) { holds_.Answer(notice); }

void Recording::ShowWarnings() {
  for (const std::string& warning : warnings_.Take()) messages_.warning(warning);
}

Throttler::Totals Recording::CostsSoFar() const {
  const Consumer::SampleTotals samples =
      output_ ? output_->sample_totals() : Consumer::SampleTotals();
  const uint64_t period_ns = options_.arming.sample_period_ns;
  // A tick of the clock is an interrupt, and so about as dear as a single step.
  const double timers_ns =
      static_cast<double>(programs_->counters().Switches()) * timer_costs_.OfSwitchNs(period_ns);
  return {
      .sampler_ns = samples.all * uprobes_.costs().OfHit(false) + static_cast<uint64_t>(timers_ns),
      .gates_ns = programs_->gates().RemapHits() * uprobes_.costs().OfHit(true),
      .in_probes_ns = samples.in_probes * period_ns,
      .in_stubs_ns = samples.in_stubs * period_ns,
      .period_ns = period_ns};
}

RunState Recording::StateAt(uint64_t now_ns) {
  RunState state{.elapsed_ns = now_ns - start_ns_,
                 .gaps = gaps_.Read(),
                 .stubs = throttler_.Counts(CostsSoFar())};
  catalog_.CopyNewInto(profile_);
  throttler_.MarkThrottled(profile_);
  if (options_.exact) return state;
  state.overhead_ns = throttler_.OverheadNs(CostsSoFar());
  state.budget_ns = options_.budget.AllowedNs(state.elapsed_ns);
  return state;
}

void Recording::NoteWhatWasNotTraced() {
  if (const uint64_t forks = programs_->counters().UnfollowedForks(); forks > 0) {
    profile_.run.notes.push_back(
        absl::StrCat("Not traced: ", Counted(forks, "child process"), "."));
  }
  if (throttler_.IsThrottled(kStackMovesAccount)) {
    profile_.run.notes.emplace_back(
        "Unwinding and stack switches cost too much to watch to the end, so later calls may be "
        "shown under the wrong caller. To watch them all, use --exact.");
  }
  if (programs_->counters().ForeignHits() > 0) {
    profile_.run.notes.emplace_back("Not traced: processes outside the tracer's PID namespace.");
  }
}

absl::Status Recording::CheckEnd(const ProcessArmer& armer) {
  absl::Status status;
  if (!armer.HasPlanned()) return armer.WhyNothingIsArmed();
  for (const Complaint& complaint : armer.Complaints()) {
    if (status.ok() && ((complaint.is_error && !options_.scope.system_wide) || options_.strict)) {
      status = absl::NotFoundError(complaint.message);
    } else if (std::ranges::count(complained_of_, complaint.message) == 0) {
      messages_.warning(complaint.message);
    }
  }
  status.Update(armer.WhyNothingIsArmed());
  return status;
}

bool Recording::PassOnSignals() {
  bool any = false;
  while (const std::optional<StopRequest> request = signals_.NextRequest()) {
    any = true;
    if (request->from_terminal || !command_is_running()) continue;
    // Untraced, the command would have been the one to get it, but only once.
    const uint64_t since_ns = MonotonicNs() - kDrainEveryNs;
    absl::SleepFor(absl::Nanoseconds(kSignalSpreadNs));
    if (programs_->processes().CommandSignalledNs(request->signal) < since_ns) {
      kill(process_->pid(), request->signal);
    }
  }
  return any;
}

int Recording::WaitForCommand() {
  if (profile_.run.exit_code) return *process_->PollExitCode();
  if (command_is_running()) {
    messages_.progress("recording has stopped; waiting for the command, which runs on untraced");
  }
  while (command_is_running()) {
    std::array<pollfd, 2> events = {{{process_->exit_fd(), POLLIN}, {signals_.fd(), POLLIN}}};
    poll(events.data(), events.size(), -1);
    PassOnSignals();
  }
  PassOnSignals();
  return process_ ? *process_->PollExitCode() : 0;
}

absl::StatusOr<int> ResultOfRecording(const absl::Status& recorded, int exit_code) {
  if (recorded.ok()) return exit_code;
  return exit_code == kDeathByInterrupt ? WithExitCode(recorded, exit_code) : recorded;
}

}  // namespace tracer
