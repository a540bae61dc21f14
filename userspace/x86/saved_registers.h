// A thread's registers as the kernel saves them. BPF programs and ptrace see the same layout.
#pragma once

#include <sys/reg.h>
#include <sys/user.h>

#include <array>
#include <cstdint>

#include "x86/dwarf_registers.h"
#include "x86/registers.h"

namespace tracer {

constexpr uint8_t OffsetInSavedRegisters(Register reg) {
  constexpr std::array kWords = {RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8,
                                 R9,  R10, R11, R12, R13, R14, R15, RIP};
  return kWords[static_cast<size_t>(reg)] * sizeof(uint64_t);
}

inline DwarfRegisters ToDwarfRegisters(const unsigned long long* saved) {
  return {saved[RAX], saved[RDX], saved[RCX], saved[RBX], saved[RSI], saved[RDI],
          saved[RBP], saved[RSP], saved[R8],  saved[R9],  saved[R10], saved[R11],
          saved[R12], saved[R13], saved[R14], saved[R15], saved[RIP]};
}

// A breakpoint's trap leaves the thread behind it. Returns the breakpoint's address.
inline uint64_t RewindToBreakpoint(user_regs_struct& registers) { return --registers.rip; }

}  // namespace tracer
