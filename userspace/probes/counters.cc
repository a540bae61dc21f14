#include "probes/counters.h"

#include "bpf/shared.h"
#include "probes/live.h"

namespace tracer {

Losses Counters::LostCalls() const {
  return {.ring_full = ReadLive(control_.losses[LOSS_RING_FULL]),
          .frames_full = ReadLive(control_.losses[LOSS_FRAMES_FULL]),
          .uretprobe_depth = ReadLive(control_.losses[LOSS_URETPROBE_DEPTH]),
          .uncounted = ReadLive(control_.losses[LOSS_UNCOUNTED]),
          .contexts_full = ReadLive(control_.losses[LOSS_CONTEXTS_FULL]),
          .values = ReadLive(control_.losses[LOSS_VALUES]),
          .events = ReadLive(control_.losses[LOSS_EVENTS])};
}

uint64_t Counters::LostSamples() const { return ReadLive(control_.losses[LOSS_SAMPLES]); }

uint64_t Counters::LostSampledEvents() const {
  return ReadLive(control_.losses[LOSS_SAMPLED_EVENTS]);
}

uint64_t Counters::LostFloats() const { return ReadLive(control_.losses[LOSS_FLOATS]); }

uint64_t Counters::LostProcessRecords() const {
  return ReadLive(control_.losses[LOSS_PROCESS_RECORDS]);
}

uint64_t Counters::UnfollowedForks() const {
  return ReadLive(control_.losses[LOSS_UNFOLLOWED_FORKS]);
}

uint64_t Counters::ForeignHits() const { return ReadLive(control_.losses[LOSS_FOREIGN_HITS]); }

ArmingGaps Counters::Gaps() const {
  return {.processes =
              ReadLive(control_.gaps[GAP_FORKS]) + ReadLive(control_.gaps[GAP_MAIN_THREAD_EXITS]),
          .execs = ReadLive(control_.gaps[GAP_EXECS]),
          .library_changes = ReadLive(control_.gaps[GAP_LOADS])};
}

uint64_t Counters::Switches() const {
  uint64_t all = 0;
  for (const auto& counter : control_.switches) all += ReadLive(counter.count);
  return all;
}

uint64_t Counters::CgroupJoins() const { return ReadLive(control_.gaps[GAP_JOINS]); }

}  // namespace tracer
