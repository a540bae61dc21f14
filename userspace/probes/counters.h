#pragma once

#include <cstdint>

#include "profile/profile.h"

struct trace_control;

namespace tracer {

// What the programs could not record, and how often code ran before it was armed. Thread-safe.
class Counters {
 public:
  explicit Counters(const trace_control& control) : control_(control) {}

  Losses LostCalls() const;
  uint64_t LostSamples() const;
  uint64_t LostSampledEvents() const;
  uint64_t LostFloats() const;
  uint64_t LostProcessRecords() const;
  uint64_t UnfollowedForks() const;
  // By processes that have no id in our PID namespace.
  uint64_t ForeignHits() const;

  // Only the three counts, and without the processes that joined the cgroup.
  ArmingGaps Gaps() const;
  uint64_t CgroupJoins() const;

  // How often traced threads have left a CPU.
  uint64_t Switches() const;

 private:
  const trace_control& control_;
};

}  // namespace tracer
