// Our side of the gates, at which a target's thread spins until we answer: see bpf/gates.bpf.h.
//
// A wait is first claimed, and then opened. After the claim, the thread gives up only if it waits
// in a tracepoint.
#pragma once

#include <sys/types.h>

#include <cstdint>

#include "binary/elf_file.h"

struct trace_control;

namespace tracer {

struct GateWait {
  enum class Place {
    kLoader,  // It has just mapped or unmapped libraries.
    kSpawn,   // It is about to fork or exec.
    kChild,   // It has forked, and the ids are those of the child, which has not run yet.
    kExec,    // It has made an exec, and the new program has not run yet.
    kTrap,    // It is alone in its process, in a stub, and there are patches to take out.
    kRemap,   // It is about to map something over `range`.
  };

  Place place = Place::kLoader;
  pid_t pid = 0;
  pid_t tid = 0;
  uint32_t ticket = 0;
  AddressRange range;  // Empty if it is not known.
};

// Thread-safe.
class Gates {
 public:
  explicit Gates(trace_control& control) : control_(control) {}

  // Fails if the thread has given up waiting.
  bool Claim(const GateWait& wait);
  // These two end a wait, claimed or not. Without a hold, the programs count a gap.
  void OpenHeld(const GateWait& wait);
  void OpenUnheld(const GateWait& wait);

  // Where threads wait. They always do before a remap.
  enum class Answering { kAll, kAllButForks, kNone };
  void SetAnswering(Answering answering);
  // While it is not 0, the loader's gate sends this signal in place of a wait.
  void SetStartSignal(int signal);
  // For a hold, before it ends: other threads may be waiting for the one that is held.
  void AddSlowdown(uint64_t ns);

  uint64_t RemapHits() const;

 private:
  bool Advance(const GateWait& wait, uint32_t from, uint32_t to);

  trace_control& control_;
};

}  // namespace tracer
