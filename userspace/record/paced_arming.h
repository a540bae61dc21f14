#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "governor/trial.h"
#include "record/linker.h"
#include "record/target_load.h"

namespace tracer {

// For the end of a recording. Each call says how long to wait before another link may close.
std::function<uint64_t()> PausesBetweenUnlinking(const Budget& budget,
                                                 absl::Span<const pid_t> pids);

// Carries out a Trial. It is made before anything else, since loading and planning take the
// target's CPU too.
class PacedArming {
 public:
  // `load` must outlive it.
  PacedArming(const Budget& budget, const TargetLoad& load);

  // How long to wait before more work of our own, while no probe is in place yet.
  uint64_t PauseNs();

  // These take some milliseconds, and return whether the linker is done. The first is woken early
  // when `wakeup_fd` is readable. The second is for a selection that needs no trial.
  bool TryMore(Throttler& throttler, Linker& linker, int wakeup_fd);
  static bool LinkAtOnce(Linker& linker);

  // How far it has got.
  std::string Describe(const Linker& linker) const;
  // What our own work has taken from the target.
  uint64_t OwnCostNs();

 private:
  std::vector<FunctionId> Look(absl::Span<const Spent> spent);

  const TargetLoad& target_;
  const uint64_t start_ns_;
  Trial trial_;
  Pace::Load load_;
  double armed_share_ = 1;
  double share_of_busiest_ = 1;
  uint64_t measured_ns_ = 0;  // When the target's load was.
  uint64_t worked_ns_ = 0;    // When the linker was last seen to have work.
  size_t hot_count_ = 0;
};

}  // namespace tracer
