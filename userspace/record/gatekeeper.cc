#include "record/gatekeeper.h"

#include <mutex>

#include "base/clock.h"
#include "target/hold.h"
#include "target/proc.h"

namespace tracer {
namespace {

void HoldAndArm(HoldThreads::Access& access, const notice& waiting) {
  std::optional<ThreadHold> hold;  // Before the lock, since letting go may wait.
  std::shared_lock lock(access.mutex);
  if (access.has_ended || !access.programs.AdvanceGate(waiting, GATE_WAITING, GATE_CLAIMED)) {
    return;
  }
  const auto open_gate = [&](gate_state how) {
    access.programs.AdvanceGate(waiting, GATE_CLAIMED, how);
  };
  const auto arm = [&](pid_t process, Armer::Moment moment) {
    const uint64_t start_ns = MonotonicNs();
    // Behind a shell or wrapper, the first arming is what precedes any other run.
    const bool has_begun = access.armer.HasPlanned();
    access.armer.UpdateOrWarn(process, moment);
    const uint64_t held_ns = MonotonicNs() - start_ns;
    if (has_begun) access.throttler.ChargeHold(held_ns);
    access.programs.AddSlowdown(held_ns);
  };
  const auto pid = static_cast<pid_t>(waiting.pid);
  const bool at_loader = waiting.kind == NOTICE_AT_LOADER;
  const bool seized = (!at_loader || CountLiveThreads(pid) == 1) &&
                      hold.emplace(static_cast<pid_t>(waiting.tid)).seized();
  if (seized) open_gate(GATE_HELD);
  // At the loader, a thread that is not seized spins instead of sleeping.
  if (at_loader || (seized && waiting.kind == NOTICE_AT_CHILD)) arm(pid, Armer::Moment::kInTime);
  open_gate(at_loader ? GATE_HELD : GATE_MISSED);
  if (!seized || waiting.kind != NOTICE_AT_SPAWN) return;
  lock.unlock();
  const std::optional<ThreadHold::Spawned> spawned = hold->HoldWhatItSpawns();
  lock.lock();
  if (!spawned || access.has_ended) return;
  arm(spawned->pid, spawned->by_exec ? Armer::Moment::kAtExec : Armer::Moment::kInTime);
}

}  // namespace

void AnswerGate(HoldThreads& holds, const notice& waiting) {
  holds.Start(waiting, [waiting](HoldThreads::Access& access) { HoldAndArm(access, waiting); });
}

}  // namespace tracer
