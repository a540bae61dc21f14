// The run of a recording, and its end. recording_start.cc has what comes before.
#include "record/recording.h"

#include <poll.h>

#include <algorithm>
#include <array>

#include "absl/time/clock.h"
#include "base/clock.h"
#include "base/priority.h"
#include "base/status.h"
#include "base/text.h"

namespace tracer {
namespace {

constexpr uint64_t kMillisecond = 1'000'000;
// After a signal: a command that ends within this time is recorded to its end.
constexpr uint64_t kGraceNs = 1000 * kMillisecond;
// Whoever signals both us and the command is taken to do so within this time.
constexpr uint64_t kSignalSpreadNs = 20 * kMillisecond;

}  // namespace

// A mistyped pattern must not cost the user the trace that is there.
absl::Status Recording::CreateTraceOnceArmed() {
  if (output_ || (catalog_.function_count() == 0 && !only_samples())) return absl::OkStatus();
  auto output = std::make_unique<TraceOutput>(
      options_.output, options_.arming, start_ns_,
      OutputServices{*programs_, arming_, catalog_, spaces_, *process_log_, warnings_,
                     messages_.progress, heap_ ? &*heap_ : nullptr},
      profile_, messages_.interval);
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
  std::vector<pid_t> pids;
  for (const TracedProcess& process : programs_->processes().All()) pids.push_back(process.pid);
  std::function<uint64_t()> pause_ns;
  if (had_trial_ && !follower_.file_was_overwritten()) {
    pause_ns = [this, at_pace = PausesBetweenUnlinking(options_.budget, pids)] {
      return must_hurry_ ? 0 : at_pace();
    };
  }
  uprobes_.DetachAll(pause_ns);
  ShowWarnings();
  if (status.ok()) status = CreateTraceOnceArmed();
  RETURN_IF_ERROR(status);
  NoteWhatWasNotTraced();
  if (output_) output_->Drain();
  if (output_) RETURN_IF_ERROR(output_->Close(StateAt(stop_ns), CountsOfStubs()));
  ShowWarnings();
  return arming_.Ask([this](const ProcessArmer& armer) { return CheckEnd(armer); });
}

absl::Status Recording::RecordUntilEnd() {
  const auto restore_priority = UsePriorityForNow(Priority::kRaised);
  uint64_t stop_at_ns = options_.duration_ns ? start_ns_ + *options_.duration_ns : UINT64_MAX;
  uint64_t update_at_ns = start_ns_ + options_.update_every_ns;
  uint64_t tick_at_ns = start_ns_ + kTickNs;
  bool rings_were_emptied = true;
  std::array<pollfd, 6> events = {{{process_ ? process_->exit_fd() : -1, POLLIN},
                                   {-1, POLLIN},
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
      if (output_) output_->Update(StateAt(now_ns), CountsOfStubs());
      update_at_ns = now_ns + options_.update_every_ns;
    }
    if (output_ && output_->IsDueForRotation(now_ns - start_ns_)) {
      RETURN_IF_ERROR(output_->Rotate(StateAt(now_ns), CountsOfStubs()));
    }
    if (now_ns >= tick_at_ns) {
      if (throttler_.Tick(now_ns - start_ns_, CostsSoFar())) linker_.DropThrottled();
      tick_at_ns = now_ns + kTickNs;
    }
    if (output_) {
      events[1].fd = programs_->records().wakeup_fd();
      events[2].fd = programs_->stack_records().wakeup_fd();
    }
    const uint64_t wait_ns =
        std::min({tick_at_ns - now_ns, stop_at_ns - now_ns, update_at_ns - now_ns,
                  heap_ ? heap_->patience_ns() : kTickNs});
    const timespec timeout{.tv_nsec = rings_were_emptied ? static_cast<int64_t>(wait_ns) : 0};
    ppoll(events.data(), events.size(), &timeout, nullptr);
    AnswerNotices();
    ShowWarnings();
    RETURN_IF_ERROR(CreateTraceOnceArmed());
    if (output_) rings_were_emptied = output_->Drain();
    if (heap_) heap_->Tick(rings_were_emptied);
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
      options_.programs.patches || heap_ ? Gates::Answering::kAllButForks : Gates::Answering::kNone;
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
  // A tick of the clock, and what runs at a switch of threads, are each about as dear as a single
  // step.
  const uint64_t switches = programs_->counters().Switches();
  constexpr uint64_t kCopiedBytesPerNs = 10;
  const uint64_t copying_ns = (output_ ? output_->copied_bytes() : 0) / kCopiedBytesPerNs;
  const double timers_ns = static_cast<double>(switches) * timer_costs_.OfSwitchNs(period_ns);
  // A wait that is sent costs as much as a tick. Adding one to a sum is far cheaper.
  constexpr uint64_t kSummingNs = 100;
  const uint64_t sent = samples.all + (output_ ? output_->wait_records() : 0);
  const uint64_t summing_ns = options_.programs.records_waits ? switches * kSummingNs : 0;
  return {.sampler_ns = sent * uprobes_.costs().OfHit(false) + static_cast<uint64_t>(timers_ns) +
                        copying_ns + summing_ns,
          .gates_ns = programs_->gates().RemapHits() * uprobes_.costs().OfHit(true),
          .in_probes_ns = samples.in_probes * period_ns,
          .in_stubs_ns = samples.in_stubs * period_ns,
          .period_ns = period_ns,
          .switches_ns = switches * uprobes_.costs().OfHit(false)};
}

RunState Recording::StateAt(uint64_t now_ns) {
  RunState state{.elapsed_ns = now_ns - start_ns_,
                 .gaps = gaps_.Read(),
                 .losses = programs_->counters().LostCalls()};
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
  if (const uint64_t hits = programs_->counters().LostFloats(); hits > 0) {
    profile_.run.notes.push_back(absl::StrCat("Floating-point values are missing from ",
                                              Counted(hits, "record"),
                                              ", since tracer could not preempt the thread, as it "
                                              "never can one with real-time priority."));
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
  if (only_samples()) return status;
  if (!armer.HasPlanned()) return armer.WhyNothingIsArmed();
  for (const Complaint& complaint : armer.Complaints()) {
    if (status.ok() && ((complaint.is_error && !options_.scope.system_wide) || options_.strict ||
                        complaint.is_final)) {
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
    const uint64_t since_ns = MonotonicNs() - kTickNs;
    absl::SleepFor(absl::Nanoseconds(kSignalSpreadNs));
    if (programs_->processes().CommandSignalledNs(request->signal) < since_ns) {
      kill(process_->pid(), request->signal);
    }
  }
  return any;
}

void Recording::WaitForRemoval() {
  constexpr int kLookEveryMs = 10;
  uint64_t tell_at_ns = MonotonicNs() + 1000 * kMillisecond;
  while (uprobes_.closing().links > 0) {
    follower_.LookForDebuggers();
    ShowWarnings();
    if (MonotonicNs() > tell_at_ns) {
      messages_.progress(
          had_trial_ && !must_hurry_
              ? "removing the probes at a pace that spares the target; Ctrl-C hurries that"
              : "still removing the probes");
      tell_at_ns = UINT64_MAX;
    }
    pollfd signalled{signals_.fd(), POLLIN};
    poll(&signalled, 1, kLookEveryMs);
    if (PassOnSignals()) must_hurry_ = true;
  }
}

int Recording::WaitForCommand() {
  if (!process_) WaitForRemoval();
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
