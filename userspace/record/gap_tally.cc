#include "record/gap_tally.h"

#include <algorithm>

namespace tracer {

void GapTally::NoteLength(uint64_t gap_ns) {
  longest_ns_ = std::max<uint64_t>(longest_ns_, gap_ns);
}

bool GapTally::Restart() {
  const uint64_t before = at_restart_.total() + joins_at_restart_;
  at_restart_ = counters_.Gaps();
  joins_at_restart_ = counters_.CgroupJoins();
  return at_restart_.total() + joins_at_restart_ > before;
}

ArmingGaps GapTally::Read() const {
  ArmingGaps gaps = counters_.Gaps();
  gaps.processes -= at_restart_.processes;
  gaps.execs = gaps.execs - at_restart_.execs + execs_in_doubt_;
  gaps.library_changes -= at_restart_.library_changes;
  // Most processes that we find in the cgroup were also seen to join it.
  gaps.processes +=
      std::max<uint64_t>(counters_.CgroupJoins() - joins_at_restart_, found_processes_);
  gaps.longest_ns = longest_ns_;
  // A child inherits its patches.
  gaps.affect_all = (!has_patches_ && gaps.processes > 0) || gaps.execs > 0 || has_unmarked_;
  return gaps;
}

}  // namespace tracer
