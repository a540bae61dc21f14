// The x86-64 instructions that are recognised by their one byte, without decoding.
#pragma once

namespace tracer {

constexpr char kBreakpointOpcode = '\xcc';  // int3
constexpr char kJumpOpcode = '\xe9';        // With four bytes of distance.
constexpr char kNopOpcode = '\x90';

}  // namespace tracer
