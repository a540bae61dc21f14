#include "tracefile/waits_codec.h"

#include "base/status.h"
#include "tracefile/columns.h"
#include "tracefile/value_codec.h"

namespace tracer {
namespace {

void EncodeCause(const WaitCause& cause, wire::WaitCause& out) {
  out.set_reason(cause.reason);
  out.set_object(cause.object);
  out.set_stack_code(cause.stack + 1);
  out.set_waker_kind(static_cast<uint32_t>(cause.waker));
  out.set_waker_name(cause.waker_name);
  out.set_waker_stack_code(cause.waker_stack + 1);
}

absl::StatusOr<WaitCause> DecodeCause(const wire::WaitCause& in, absl::Span<const StackId> stacks) {
  WaitCause cause{.reason = in.reason(), .object = in.object(), .waker_name = in.waker_name()};
  if (in.waker_kind() <= static_cast<uint32_t>(WakerKind::kInterrupt))
    cause.waker = static_cast<WakerKind>(in.waker_kind());
  ASSIGN_OR_RETURN(cause.stack, DecodeStackCode(in.stack_code(), stacks));
  ASSIGN_OR_RETURN(cause.waker_stack, DecodeStackCode(in.waker_stack_code(), stacks));
  return cause;
}

// A clock's ticks come at even intervals, so that their steps pack well once they are coarse.
constexpr uint64_t kSampleTimeUnitNs = 1000;

void EncodeTimedSamples(absl::Span<const TimedSample> samples, wire::TimedSamples& out) {
  uint64_t previous = 0;
  for (const TimedSample& sample : samples) {
    const uint64_t time = sample.start_ns / kSampleTimeUnitNs;
    out.add_pid(sample.task.pid);
    out.add_tid(sample.task.tid);
    out.add_time_step_us(static_cast<int64_t>(time - std::exchange(previous, time)));
    out.add_stack_code(sample.stack + 1);
    out.add_goroutine_call_ns(sample.goroutine_call_ns);
  }
}

absl::Status DecodeTimedSamples(const wire::TimedSamples& in, absl::Span<const StackId> stacks,
                                std::vector<TimedSample>& samples) {
  const int rows = in.pid_size();
  RETURN_IF_ERROR(Require(in.tid_size() == rows && in.time_step_us_size() == rows &&
                              in.stack_code_size() == rows && in.goroutine_call_ns_size() == rows,
                          "uneven columns"));
  uint64_t time = 0;
  for (int i = 0; i < rows; ++i) {
    time += in.time_step_us(i);
    ASSIGN_OR_RETURN(const StackId stack, DecodeStackCode(in.stack_code(i), stacks));
    samples.push_back(
        {{{in.pid(i), in.tid(i)}, time * kSampleTimeUnitNs, in.goroutine_call_ns(i)}, stack});
  }
  return absl::OkStatus();
}

}  // namespace

void EncodeWaitTotals(const WaitTotals& totals, wire::WaitTotals& out) {
  for (const auto& [cause, tally] : totals.by_cause) {
    wire::WaitTally& row = *out.add_by_cause();
    EncodeCause(cause, *row.mutable_cause());
    row.set_count(tally.long_waits.count);
    row.set_ns(tally.long_waits.ns);
    row.set_sampled_count(tally.sampled.count);
    row.set_sampled_ns(tally.sampled.ns);
    row.set_longest_ns(tally.longest_ns);
  }
  for (const auto& [reason, sum] : totals.brief) {
    wire::BriefWaits& row = *out.add_brief();
    row.set_reason(reason);
    row.set_count(sum.count);
    row.set_ns(sum.ns);
  }
}

absl::Status DecodeWaitTotals(const wire::WaitTotals& in, absl::Span<const StackId> stacks,
                              WaitTotals& totals) {
  totals.were_recorded = true;
  for (const wire::WaitTally& row : in.by_cause()) {
    ASSIGN_OR_RETURN(const WaitCause cause, DecodeCause(row.cause(), stacks));
    totals.by_cause[cause].Add(
        {{row.count(), row.ns()}, {row.sampled_count(), row.sampled_ns()}, row.longest_ns()});
  }
  for (const wire::BriefWaits& row : in.brief())
    totals.brief[row.reason()].Add({row.count(), row.ns()});
  return absl::OkStatus();
}

void EncodeIncidents(const Incidents& incidents, wire::Incidents& out) {
  out.set_host(incidents.host);
  for (const auto& [task, thread] : incidents.threads) {
    wire::Thread& row = *out.add_threads();
    row.set_pid(task.pid);
    row.set_tid(task.tid);
    row.set_name(thread.name);
    row.set_command(thread.command);
  }
  for (const Wait& wait : incidents.waits) {
    wire::Wait& row = *out.add_waits();
    row.set_pid(wait.task.pid);
    row.set_tid(wait.task.tid);
    row.set_start_ns(wait.start_ns);
    row.set_duration_ns(wait.duration_ns);
    row.set_goroutine_call_ns(wait.goroutine_call_ns);
    EncodeCause(wait.cause, *row.mutable_cause());
    row.set_waker_pid(wait.waker.pid);
    row.set_waker_tid(wait.waker.tid);
    row.set_is_unfinished(wait.is_unfinished);
  }
  EncodeTimedSamples(incidents.samples, *out.mutable_samples());
  for (const Event& event : incidents.events) {
    wire::Event& row = *out.add_events();
    row.set_pid(event.task.pid);
    row.set_tid(event.task.tid);
    row.set_time_ns(event.start_ns);
    row.set_probe(event.probe);
    for (const Value& value : event.arguments) EncodeValue(value, *row.add_arguments());
  }
}

absl::StatusOr<Incidents> DecodeIncidents(const wire::Incidents& in,
                                          absl::Span<const StackId> stacks,
                                          const Profile& profile) {
  Incidents incidents{.host = in.host()};
  for (const wire::Thread& row : in.threads())
    incidents.threads[{row.pid(), row.tid()}] = {row.pid(), row.tid(), row.name(), row.command()};
  for (const wire::Wait& row : in.waits()) {
    ASSIGN_OR_RETURN(WaitCause cause, DecodeCause(row.cause(), stacks));
    RETURN_IF_ERROR(Require(row.duration_ns() <= UINT64_MAX - row.start_ns(), "a bad wait"));
    incidents.waits.push_back({{{row.pid(), row.tid()}, row.start_ns(), row.goroutine_call_ns()},
                               row.duration_ns(),
                               std::move(cause),
                               {row.waker_pid(), row.waker_tid()},
                               row.is_unfinished()});
  }
  RETURN_IF_ERROR(DecodeTimedSamples(in.samples(), stacks, incidents.samples));
  for (const wire::Event& row : in.events()) {
    RETURN_IF_ERROR(Require(row.probe() < profile.functions.size(), "an unknown event"));
    Event& event =
        incidents.events.emplace_back(Event{{{row.pid(), row.tid()}, row.time_ns()}, row.probe()});
    for (const wire::Value& value : row.arguments()) event.arguments.push_back(DecodeValue(value));
  }
  return incidents;
}

}  // namespace tracer
