// The instructions at which a process is about to run code that has no probes yet.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "binary/module.h"
#include "code/instruction.h"

namespace tracer {

struct GateSite {
  uint64_t address = 0;
  // What tells whether this hit matters: the flags of a clone, or the state of a loader. With no
  // base register, every hit does. RIP is the site's own address.
  MemoryOperand operand;
  bool in_memory = false;
  bool forks = false;
};

// Shortly before the system calls that make a process or start a program, in a C library or a
// static program. A call whose number is not a constant is not found.
std::vector<GateSite> FindSpawnSites(const Module& module);

// At kLoaderHook.
std::optional<GateSite> FindLoaderSite(const Module& module);

}  // namespace tracer
