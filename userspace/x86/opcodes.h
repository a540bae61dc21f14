// The x86-64 instructions that are recognised by their bytes, without decoding.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

namespace tracer {

constexpr char kBreakpointOpcode = '\xcc';  // int3
constexpr char kJumpOpcode = '\xe9';        // With four bytes of distance.
constexpr char kNopOpcode = '\x90';

// Each has one byte of distance: jmp, the conditional jumps, and loop with its kin.
inline bool IsShortJumpOpcode(uint8_t byte) {
  return byte == 0xeb || (byte & 0xf0) == 0x70 || (byte & 0xfc) == 0xe0;
}

// The two that USDT probes use.
inline bool BeginsWithNop(std::span<const uint8_t> code) {
  constexpr std::array<uint8_t, 5> kLongNop = {0x0f, 0x1f, 0x44, 0, 0};
  return (!code.empty() && static_cast<char>(code[0]) == kNopOpcode) ||
         (code.size() >= kLongNop.size() && std::ranges::equal(code.first<5>(), kLongNop));
}

}  // namespace tracer
