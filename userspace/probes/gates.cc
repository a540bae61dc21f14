#include "probes/gates.h"

#include <atomic>

#include "bpf/shared.h"
#include "probes/live.h"

namespace tracer {

bool Gates::Advance(const GateWait& wait, uint32_t from, uint32_t to) {
  uint32_t expected = wait.ticket + from;
  return std::atomic_ref(control_.gate_cells[wait.ticket / GATE_STATES % GATE_CELLS])
      .compare_exchange_strong(expected, wait.ticket + to);
}

bool Gates::Claim(const GateWait& wait) { return Advance(wait, GATE_WAITING, GATE_CLAIMED); }

void Gates::OpenHeld(const GateWait& wait) {
  Claim(wait);
  Advance(wait, GATE_CLAIMED, GATE_HELD);
}

void Gates::OpenUnheld(const GateWait& wait) {
  Claim(wait);
  Advance(wait, GATE_CLAIMED, GATE_MISSED);
}

void Gates::SetAnswering(Answering answering) {
  WriteLive(control_.gates_unanswered, answering == Answering::kNone ? 1 : 0);
  WriteLive(control_.forks_unanswered, answering == Answering::kAll ? 0 : 1);
}

void Gates::SetStartSignal(int signal) { WriteLive(control_.start_signal, signal); }

void Gates::AddSlowdown(uint64_t ns) { std::atomic_ref(control_.slowdown_ns).fetch_add(ns); }

uint64_t Gates::RemapHits() const { return ReadLive(control_.remap_gate_hits); }

}  // namespace tracer
