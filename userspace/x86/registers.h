// The registers of x86-64, and their use in the System V calling convention.
#pragma once

#include <cstdint>

namespace tracer {

// General registers, numbered as instructions encode them.
enum class Register : uint8_t {
  // clang-format off
  kRax, kRcx, kRdx, kRbx, kRsp, kRbp, kRsi, kRdi, kR8, kR9, kR10, kR11, kR12, kR13, kR14, kR15,
  // clang-format on
  kRip,
  kNone,
};

using RegisterSet = uint32_t;
constexpr RegisterSet Only(Register reg) { return 1U << static_cast<int>(reg); }

constexpr RegisterSet kIntegerArguments = Only(Register::kRdi) | Only(Register::kRsi) |
                                          Only(Register::kRdx) | Only(Register::kRcx) |
                                          Only(Register::kR8) | Only(Register::kR9);

// Those of arguments and results, which no function keeps for its caller.
constexpr RegisterSet kScratchRegisters = kIntegerArguments | Only(Register::kRax);

// Whether an unwind rule of "DWARF register + offset" is the one at a function's entry: rsp + 8,
// with only the return address on the stack.
constexpr bool IsEntryFrameRule(uint64_t dwarf_register, uint64_t offset) {
  constexpr uint64_t kDwarfRsp = 7;
  return dwarf_register == kDwarfRsp && offset == sizeof(uint64_t);
}

}  // namespace tracer
