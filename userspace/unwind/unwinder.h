// From a thread's registers and a copy of its stack to the calls that are in progress. The copy and
// the rules both come from the target, so nothing in them is trusted.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "base/limits.h"
#include "unwind/frame_rules.h"
#include "x86/dwarf_registers.h"

namespace tracer {

struct StackCopy {
  DwarfRegisters registers{};
  uint64_t start = 0;  // The address of the first byte.
  absl::string_view bytes;
  uint64_t top = 0;  // Of the stack, which the copy may not reach. 0 if it is not known.
  // The return addresses on a goroutine's stack, while its thread is on another. Innermost first.
  std::vector<uint64_t> outer_returns;
};

struct NativeFrame {
  uint64_t address = 0;  // Within the instruction that it is at, which for a caller is its call.
  uint64_t end = 0;      // On the stack, just past its return address. 0 if that is not known.
};

struct NativeStack {
  std::vector<NativeFrame> frames;  // The innermost first. There is at least one.
  bool is_whole = false;            // The last is the one in which the thread began.
};

// `rule_at` gives null for code without rules, such as a JIT's, which is walked by frame pointers.
NativeStack Unwind(const StackCopy& stack, absl::FunctionRef<const FrameRule*(uint64_t)> rule_at);

}  // namespace tracer
