#include "record/holds.h"

#include <algorithm>

#include "base/clock.h"
#include "target/proc.h"

namespace tracer {

void Holds::Answer(const GateWait& wait) {
  thread_.Post([this, wait] { Begin(wait); });
}

void Holds::Begin(const GateWait& wait) {
  if (!gates_.Claim(wait)) return;
  const bool at_loader = wait.place == GateWait::Place::kLoader;
  Hold* hold = nullptr;
  if (!at_loader || CountLiveThreads(wait.pid) == 1) {
    hold = &holds_.emplace_back(wait.pid, wait.tid);
    if (!hold->thread.seized()) hold = nullptr;
  }
  if (hold != nullptr) {
    gates_.OpenHeld(wait);
    hold->stage = Stage::kRunningToSpawn;
    if (wait.place == GateWait::Place::kTrap) {
      Unpatch(wait.pid, *hold);
    } else if (wait.place != GateWait::Place::kSpawn) {
      Arm(wait.pid, wait.place, hold);
    }
  } else if (at_loader) {
    // A thread that is not seized spins instead of sleeping.
    Arm(wait.pid, wait.place, nullptr, [this, wait] { gates_.OpenHeld(wait); });
  } else {
    gates_.OpenUnheld(wait);
  }
  Changed();
}

void Holds::Arm(pid_t pid, GateWait::Place place, Hold* hold, std::function<void()> once_armed) {
  if (hold != nullptr) hold->stage = Stage::kBeingArmed;
  arming_.Post(
      [=, this, start_ns = MonotonicNs(), once_armed = std::move(once_armed)](ProcessArmer& armer) {
        // Behind a shell or wrapper, the first arming is what precedes any other run.
        const bool has_begun = armer.HasPlanned();
        const HeldThread held{pid, [=, this](const std::function<absl::Status()>& task) {
                                return RunWhileHeld(*hold, task);
                              }};
        // A child's code is not new, and after vfork it is its parent's too.
        const bool may_patch =
            hold != nullptr && place != GateWait::Place::kChild && CountLiveThreads(pid) == 1;
        armer.UpdateOrWarn(pid,
                           place == GateWait::Place::kExec ? ProcessArmer::Moment::kAtExec
                                                           : ProcessArmer::Moment::kInTime,
                           may_patch ? &held : nullptr);
        const uint64_t held_ns = MonotonicNs() - start_ns;
        if (has_begun) throttler_.ChargeHold(held_ns);
        gates_.AddSlowdown(held_ns);
        if (once_armed) once_armed();
        if (hold != nullptr) LetGo(*hold);
      });
}

void Holds::Unpatch(pid_t pid, Hold& hold) {
  hold.stage = Stage::kBeingArmed;
  arming_.Post([=, this, &hold, start_ns = MonotonicNs()](ProcessArmer& armer) {
    // On our thread, so that the hold cannot end meanwhile.
    RunWhileHeld(hold, [&] {
      armer.Unpatch(pid);
      return absl::OkStatus();
    }).IgnoreError();
    throttler_.ChargeHold(MonotonicNs() - start_ns);
    LetGo(hold);
  });
}

absl::Status Holds::RunWhileHeld(Hold& hold, const std::function<absl::Status()>& task) {
  constexpr uint64_t kPatienceNs = 2'000'000'000;
  absl::Status status = absl::AbortedError("it could not be held");
  thread_.RunIfFreeWithin(kPatienceNs, [&] {
    if (hold.thread.StopsQuietly()) status = task();
  });
  return status;
}

void Holds::LetGo(Hold& hold) {
  thread_.Post([this, &hold] {
    hold.stage = Stage::kBeingReleased;
    Changed();
  });
}

void Holds::Changed() {
  changed_ns_ = MonotonicNs();
  Advance();
}

void Holds::Advance() {
  bool any_is_under_way = false;
  for (auto hold = holds_.begin(); hold != holds_.end();) {
    const int stops_before = hold->thread.stops();
    if (hold->stage == Stage::kRunningToSpawn && hold->thread.RunToSpawn()) {
      hold->stage = Stage::kBeingReleased;
      if (const auto& spawned = hold->thread.spawned())
        Arm(spawned->pid, spawned->by_exec ? GateWait::Place::kExec : GateWait::Place::kChild,
            &*hold);
    }
    if (hold->thread.stops() != stops_before) changed_ns_ = MonotonicNs();
    if (hold->stage == Stage::kBeingReleased && hold->thread.Release()) {
      hold = holds_.erase(hold);
    } else {
      any_is_under_way |= (hold++)->stage != Stage::kBeingArmed;
    }
  }
  // No descriptor tells of a ptrace stop, so look again: soon at first, and less often the longer
  // it takes.
  constexpr uint64_t kSoonestNs = 10'000;
  constexpr uint64_t kLatestNs = 10'000'000;
  const uint64_t timer = ++latest_timer_;
  if (!any_is_under_way) return;
  thread_.Post(
      [this, timer] {
        if (timer == latest_timer_) Advance();
      },
      std::clamp((MonotonicNs() - changed_ns_) / 8, kSoonestNs, kLatestNs));
}

}  // namespace tracer
