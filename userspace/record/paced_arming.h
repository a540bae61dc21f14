#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "governor/trial.h"
#include "record/linker.h"
#include "record/throttler.h"

namespace tracer {

// The CPU time that some processes use, from when it was made.
class CpuUse {
 public:
  explicit CpuUse(absl::Span<const pid_t> pids);

  std::vector<pid_t> BusiestFirst() const;
  // On average so far.
  double BusyCpus() const;

 private:
  std::vector<std::pair<uint64_t, pid_t>> UsedNs() const;

  const uint64_t start_ns_;
  std::vector<std::pair<uint64_t, pid_t>> at_start_;
};

// Carries out a Trial, while the Linker has bundles waiting.
class PacedArming {
 public:
  // Unless it `judges`, all is armed at once, and nothing dropped. The rest must outlive it.
  PacedArming(const Budget& budget, bool judges, const CpuUse& use, Throttler& throttler,
              Linker& linker);

  // Takes a few milliseconds. Returns whether all functions have been tried.
  bool Step();

  // How far it has got.
  std::string Describe() const;

 private:
  const bool judges_;
  const CpuUse& use_;
  Throttler& throttler_;
  Linker& linker_;
  Trial trial_;
  const uint64_t start_ns_;
  const uint64_t own_cpu_at_start_ns_;
  double busy_cpus_ = 0;
  uint64_t measured_ns_ = 0;  // When that was.
  uint64_t worked_ns_ = 0;    // When the linker was last seen to have work.
  size_t hot_count_ = 0;
};

}  // namespace tracer
