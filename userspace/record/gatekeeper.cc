#include "record/gatekeeper.h"

#include <mutex>

#include "base/clock.h"
#include "target/hold.h"
#include "target/proc.h"

namespace tracer {
namespace {

void HoldAndArm(HoldThreads::Access& access, const GateWait& waiting) {
  std::optional<ThreadHold> hold;  // Before the lock, since letting go may wait.
  std::shared_lock lock(access.mutex);
  if (access.has_ended || !access.programs.gates().Claim(waiting)) {
    return;
  }
  Gates& gates = access.programs.gates();
  const auto arm = [&](pid_t process, Armer::Moment moment) {
    const uint64_t start_ns = MonotonicNs();
    // Behind a shell or wrapper, the first arming is what precedes any other run.
    const bool has_begun = access.armer.HasPlanned();
    access.armer.UpdateOrWarn(process, moment);
    const uint64_t held_ns = MonotonicNs() - start_ns;
    if (has_begun) access.throttler.ChargeHold(held_ns);
    gates.AddSlowdown(held_ns);
  };
  const auto pid = waiting.pid;
  const bool at_loader = waiting.place == GateWait::Place::kLoader;
  const bool seized =
      (!at_loader || CountLiveThreads(pid) == 1) && hold.emplace(waiting.tid).seized();
  if (seized) gates.OpenHeld(waiting);
  // At the loader, a thread that is not seized spins instead of sleeping.
  if (at_loader || (seized && waiting.place == GateWait::Place::kChild))
    arm(pid, Armer::Moment::kInTime);
  at_loader ? gates.OpenHeld(waiting) : gates.OpenUnheld(waiting);
  if (!seized || waiting.place != GateWait::Place::kSpawn) return;
  lock.unlock();
  const std::optional<ThreadHold::Spawned> spawned = hold->HoldWhatItSpawns();
  lock.lock();
  if (!spawned || access.has_ended) return;
  arm(spawned->pid, spawned->by_exec ? Armer::Moment::kAtExec : Armer::Moment::kInTime);
}

}  // namespace

void AnswerGate(HoldThreads& holds, const GateWait& waiting) {
  holds.Start(waiting, [waiting](HoldThreads::Access& access) { HoldAndArm(access, waiting); });
}

}  // namespace tracer
