#include "tracefile/run_codec.h"

#include "tracefile/columns.h"

namespace tracer {

void EncodeRun(const Profile& profile, wire::ProfileUpdate& update) {
  const RunInfo& run = profile.run;
  wire::Run& out = *update.mutable_run();
  Assign(out.mutable_command(), run.command);
  out.set_started_unix_ns(run.started_unix_ns);
  out.set_duration_ns(run.duration_ns);
  if (run.exit_code) out.set_exit_code(*run.exit_code);
  out.set_complete(run.complete);
  Assign(out.mutable_pids(), run.pids);
  out.set_host(run.host);
  out.set_kernel(run.kernel);
  out.set_tracer_version(run.tracer_version);
  Assign(out.mutable_options(), run.options);
  Assign(out.mutable_notes(), run.notes);
  out.set_scope(run.scope);
  out.set_overhead_ns(run.overhead_ns);
  out.set_budget_ns(run.budget_ns);
  out.set_arming_ns(run.arming_ns);
  out.set_arming_overhead_ns(run.arming_overhead_ns);
  out.set_offset_ns(run.offset_ns);
  out.set_splits_waiting(run.splits_waiting);
  out.set_unlisted_processes(run.unlisted_processes);

  wire::ArmingGaps& gaps = *update.mutable_gaps();
  gaps.set_processes(profile.gaps.processes);
  gaps.set_execs(profile.gaps.execs);
  gaps.set_library_changes(profile.gaps.library_changes);
  gaps.set_longest_ns(profile.gaps.longest_ns);
  gaps.set_affect_all(profile.gaps.affect_all);

  wire::Losses& losses = *update.mutable_losses();
  losses.set_ring_full(profile.losses.ring_full);
  losses.set_frames_full(profile.losses.frames_full);
  losses.set_uretprobe_depth(profile.losses.uretprobe_depth);
  losses.set_uncounted(profile.losses.uncounted);
  losses.set_contexts_full(profile.losses.contexts_full);
  losses.set_values(profile.losses.values);
  losses.set_events(profile.losses.events);
}

void DecodeRun(const wire::ProfileUpdate& update, Profile& profile) {
  const wire::Run& run = update.run();
  profile.run = {
      .command = ToVector(run.command()),
      .scope = run.scope(),
      .started_unix_ns = run.started_unix_ns(),
      .offset_ns = run.offset_ns(),
      .duration_ns = run.duration_ns(),
      .exit_code = run.has_exit_code() ? std::optional(run.exit_code()) : std::nullopt,
      .complete = run.complete(),
      .pids = ToVector(run.pids()),
      .host = run.host(),
      .kernel = run.kernel(),
      .tracer_version = run.tracer_version(),
      .options = ToVector(run.options()),
      .overhead_ns = run.overhead_ns(),
      .budget_ns = run.budget_ns(),
      .arming_ns = run.arming_ns(),
      .arming_overhead_ns = run.arming_overhead_ns(),
      .notes = ToVector(run.notes()),
      .splits_waiting = run.splits_waiting(),
      .unlisted_processes = run.unlisted_processes(),
  };
  const wire::ArmingGaps& gaps = update.gaps();
  profile.gaps = {.processes = gaps.processes(),
                  .execs = gaps.execs(),
                  .library_changes = gaps.library_changes(),
                  .longest_ns = gaps.longest_ns(),
                  .affect_all = gaps.affect_all()};
  const wire::Losses& losses = update.losses();
  profile.losses = {.ring_full = losses.ring_full(),
                    .frames_full = losses.frames_full(),
                    .uretprobe_depth = losses.uretprobe_depth(),
                    .uncounted = losses.uncounted(),
                    .contexts_full = losses.contexts_full(),
                    .values = losses.values(),
                    .events = losses.events()};
}

void EncodeProcess(const ProcessRun& process, wire::Process& out) {
  out.set_id(process.id);
  out.set_parent_id(process.parent_id);
  out.set_pid(process.pid);
  out.set_start_ns(process.start_ns);
  out.set_end_ns(process.end_ns);
  out.set_cpu_ns(process.cpu_ns);
  out.set_has_exited(process.has_exited);
  out.set_name(process.name);
  Assign(out.mutable_command(), process.command);
}

ProcessRun DecodeProcess(const wire::Process& in) {
  return {.id = in.id(),
          .parent_id = in.parent_id(),
          .pid = in.pid(),
          .start_ns = in.start_ns(),
          .end_ns = in.end_ns(),
          .cpu_ns = in.cpu_ns(),
          .has_exited = in.has_exited(),
          .name = in.name(),
          .command = ToVector(in.command())};
}

}  // namespace tracer
