// The registers as unwind tables number them, in the System V ABI for x86-64.
#pragma once

#include <array>
#include <cstdint>

namespace tracer {

constexpr uint8_t kDwarfResult = 0;
constexpr uint8_t kDwarfThirdArgument = 1;
constexpr uint8_t kDwarfSecondArgument = 4;
constexpr uint8_t kDwarfFirstArgument = 5;
constexpr uint8_t kDwarfFramePointer = 6;
constexpr uint8_t kDwarfStackPointer = 7;
constexpr uint8_t kDwarfInstructionPointer = 16;  // In a rule, the return address.
using DwarfRegisters = std::array<uint64_t, kDwarfInstructionPointer + 1>;

// rbx, rbp, and r12 to r15.
constexpr bool IsKeptAcrossCalls(uint8_t dwarf_register) {
  return dwarf_register == 3 || dwarf_register == kDwarfFramePointer ||
         (dwarf_register >= 12 && dwarf_register <= 15);
}

// A call pushes its return address, and a function with a frame pointer then its caller's.
constexpr int32_t kStackWordBytes = sizeof(uint64_t);

}  // namespace tracer
