#include "record/gatekeeper.h"

#include <atomic>
#include <mutex>
#include <thread>

#include "base/clock.h"
#include "target/hold.h"
#include "target/proc.h"

namespace tracer {
namespace {

// Fails if the thread has given up waiting.
bool Advance(Programs& programs, const notice& waiting, gate_state from, gate_state to) {
  uint32_t expected = waiting.ticket + from;
  return std::atomic_ref(programs.control().gate_cells[waiting.ticket / GATE_STATES % GATE_CELLS])
      .compare_exchange_strong(expected, waiting.ticket + to);
}

}  // namespace

Gatekeeper::Gatekeeper(Programs& programs, Armer& armer, Throttler& throttler)
    : access_(std::make_shared<Access>()) {
  access_->programs = &programs;
  access_->armer = &armer;
  access_->throttler = &throttler;
}

Gatekeeper::~Gatekeeper() {
  const std::lock_guard lock(access_->mutex);
  access_->programs = nullptr;
  access_->armer = nullptr;
  access_->throttler = nullptr;
}

void Gatekeeper::Answer(const notice& waiting) {
  try {
    std::thread(waiting.kind == NOTICE_AT_REMAP ? HoldAtRemap : Hold, access_, waiting).detach();
  } catch (const std::system_error&) {
    Advance(*access_->programs, waiting, GATE_WAITING, GATE_MISSED);
  }
}

void Gatekeeper::Hold(const std::shared_ptr<Access>& access, notice waiting) {
  std::optional<ThreadHold> hold;  // Before the lock, since letting go may wait.
  std::shared_lock lock(access->mutex);
  if (access->armer == nullptr ||
      !Advance(*access->programs, waiting, GATE_WAITING, GATE_CLAIMED)) {
    return;
  }
  const auto open_gate = [&](gate_state how) {
    Advance(*access->programs, waiting, GATE_CLAIMED, how);
  };
  const auto arm = [&](pid_t process, Armer::Moment moment) {
    const uint64_t start_ns = MonotonicNs();
    // Behind a shell or wrapper, the first arming is what precedes any other run.
    const bool has_begun = access->armer->HasPlanned();
    access->armer->UpdateOrWarn(process, moment);
    if (has_begun) access->throttler->ChargeHold(MonotonicNs() - start_ns);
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
  if (!spawned || access->armer == nullptr) return;
  arm(spawned->pid, spawned->by_exec ? Armer::Moment::kAtExec : Armer::Moment::kInTime);
}

void Gatekeeper::HoldAtRemap(const std::shared_ptr<Access>& access, notice waiting) {
  const auto pid = static_cast<pid_t>(waiting.pid);
  const auto tid = static_cast<pid_t>(waiting.tid);
  std::optional<ThreadHold> hold;
  std::shared_lock lock(access->mutex);
  if (access->armer == nullptr ||
      !Advance(*access->programs, waiting, GATE_WAITING, GATE_CLAIMED)) {
    return;
  }
  const bool seized = hold.emplace(tid).seized();
  Advance(*access->programs, waiting, GATE_CLAIMED, seized ? GATE_HELD : GATE_MISSED);
  if (!seized) {
    access->armer->warnings().Add(absl::StrCat(
        "process ", pid,
        " may be mapping a copy over its code, and cannot be held to take the "
        "probes out of that; if it dies of SIGTRAP, trace it as root and with no debugger"));
    return;
  }
  CodeCopies copies(pid, tid, access->armer->CodeOf(pid), [&](const AddressRange& range) {
    const std::shared_lock while_noting(access->mutex);
    if (access->armer != nullptr) access->armer->NoteReplaced(pid, range);
  });
  lock.unlock();
  hold->WatchCopying(copies);
}

}  // namespace tracer
