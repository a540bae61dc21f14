#include "record/gap_tally.h"

#include <algorithm>

namespace tracer {

void GapTally::NoteLength(uint64_t gap_ns) {
  longest_ns_ = std::max<uint64_t>(longest_ns_, gap_ns);
}

ArmingGaps GapTally::Read() const {
  ArmingGaps gaps = counters_.Gaps();
  // Most processes that we find in the cgroup were also seen to join it.
  gaps.processes +=
      processes_in_doubt_ + std::max<uint64_t>(counters_.CgroupJoins(), found_processes_);
  gaps.longest_ns = longest_ns_;
  gaps.affect_all = gaps.processes + gaps.execs > 0 || has_unmarked_;
  return gaps;
}

}  // namespace tracer
