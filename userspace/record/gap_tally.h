#pragma once

#include <atomic>
#include <cstdint>

#include "probes/counters.h"
#include "profile/profile.h"

namespace tracer {

// How often code ran before it was armed: what the programs counted, and what only we can see.
// Thread-safe.
class GapTally {
 public:
  explicit GapTally(const Counters& counters, bool has_patches = false)
      : counters_(counters), has_patches_(has_patches) {}

  // It was in the cgroup, but not in scope.
  void AddFoundProcess() { ++found_processes_; }
  // The programs may have missed this many execs in all.
  void SetExecsInDoubt(uint64_t count) { execs_in_doubt_ = count; }
  // For one thread at a time.
  void NoteLength(uint64_t gap_ns);
  // Some function that is not marked as armed late was so in some process.
  void NoteUnmarkedFunctions() { has_unmarked_ = true; }

  // Before the recording: what has changed so far is about to be armed, in time. Returns whether
  // anything has since the last time. Only for the thread that reads.
  bool Restart();
  ArmingGaps Read() const;

 private:
  const Counters& counters_;
  const bool has_patches_;
  ArmingGaps at_restart_;
  uint64_t joins_at_restart_ = 0;
  std::atomic<uint64_t> found_processes_ = 0;
  std::atomic<uint64_t> execs_in_doubt_ = 0;
  std::atomic<uint64_t> longest_ns_ = 0;
  std::atomic<bool> has_unmarked_ = false;
};

}  // namespace tracer
