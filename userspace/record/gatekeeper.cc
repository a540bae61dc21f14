#include "record/gatekeeper.h"

#include <atomic>
#include <mutex>
#include <thread>

#include "target/hold.h"

namespace tracer {
namespace {

// Fails if the thread has given up waiting.
bool Advance(Programs& programs, const notice& waiting, gate_state from, gate_state to) {
  uint32_t expected = waiting.ticket + from;
  return std::atomic_ref(programs.control().gate_cells[waiting.ticket / GATE_STATES % GATE_CELLS])
      .compare_exchange_strong(expected, waiting.ticket + to);
}

}  // namespace

Gatekeeper::Gatekeeper(Programs& programs, Armer& armer) : access_(std::make_shared<Access>()) {
  access_->programs = &programs;
  access_->armer = &armer;
}

Gatekeeper::~Gatekeeper() {
  const std::lock_guard lock(access_->mutex);
  access_->programs = nullptr;
  access_->armer = nullptr;
}

void Gatekeeper::Answer(const notice& waiting) {
  try {
    std::thread(Hold, access_, waiting).detach();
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
  const bool seized = hold.emplace(static_cast<pid_t>(waiting.tid)).seized();
  if (seized) open_gate(GATE_HELD);

  if (waiting.kind == NOTICE_AT_LOADER) {
    // Under a debugger the thread spins at the gate instead of sleeping.
    access->armer->UpdateOrWarn(static_cast<pid_t>(waiting.pid), Armer::Moment::kInTime);
    open_gate(GATE_HELD);
    return;
  }
  open_gate(GATE_MISSED);
  if (!seized) return;
  lock.unlock();
  const std::optional<ThreadHold::Spawned> spawned = hold->HoldWhatItSpawns();
  lock.lock();
  if (!spawned || access->armer == nullptr) return;
  access->armer->UpdateOrWarn(spawned->pid,
                              spawned->by_exec ? Armer::Moment::kAtExec : Armer::Moment::kInTime);
}

}  // namespace tracer
