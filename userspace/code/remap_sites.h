// The instructions at which a process is about to map memory, perhaps over its own code.
#pragma once

#include <cstdint>
#include <vector>

#include "binary/module.h"
#include "code/instruction.h"

namespace tracer {

struct RemapSite {
  uint64_t address = 0;
  // Where the new mapping starts and how long it is, as far as a register has that at the site.
  Register start = Register::kNone;
  Register length = Register::kNone;
};

// Shortly before the system calls mmap, mremap and shmat, in a C library or a program, also where
// that goes through syscall(3). A call whose number is not a constant is not found.
std::vector<RemapSite> FindRemapSites(const Module& module);

// The module's PLT entries for those functions, for when the C library must get no probe.
std::vector<RemapSite> FindRemapStubs(const Module& module);

}  // namespace tracer
