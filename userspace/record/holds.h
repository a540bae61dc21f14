#pragma once

#include <list>

#include "base/task_thread.h"
#include "probes/gates.h"
#include "record/process_armer.h"
#include "target/hold.h"

namespace tracer {

// Holds the threads that wait at the loader, a fork or an exec, until their new code is armed,
// and those at a trap until patches are out.
//
// One thread has all these holds, and never waits for any of them: a target may take for ever to
// get to its exec, and any number may be on their way.
class Holds {
 public:
  // All arguments must outlive it.
  Holds(Gates& gates, ArmingThread& arming, Throttler& throttler)
      : gates_(gates), arming_(arming), throttler_(throttler) {}

  // Returns at once.
  void Answer(const GateWait& wait);

  // Lets all go. It must be kept until the arming thread has stopped too.
  void Stop() { thread_.Stop(); }

 private:
  enum class Stage { kRunningToSpawn, kBeingArmed, kBeingReleased };
  struct Hold {
    Hold(pid_t pid, pid_t tid) : thread(pid, tid) {}

    ThreadHold thread;
    Stage stage = Stage::kBeingReleased;
  };

  void Begin(const GateWait& wait);
  // Takes the hold, if there is one, on to its release.
  void Arm(pid_t pid, GateWait::Place place, Hold* hold, std::function<void()> once_armed = {});
  void Unpatch(pid_t pid, Hold& hold);
  // These two are for the arming thread.
  absl::Status RunWhileHeld(Hold& hold, const std::function<absl::Status()>& task);
  void LetGo(Hold& hold);
  void Advance();
  void Changed();

  Gates& gates_;
  ArmingThread& arming_;
  Throttler& throttler_;
  // Only its thread touches these.
  std::list<Hold> holds_;
  uint64_t changed_ns_ = 0;
  uint64_t latest_timer_ = 0;
  TaskThread thread_;  // Last, since it uses the rest.
};

}  // namespace tracer
