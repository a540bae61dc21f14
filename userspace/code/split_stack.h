// Code built with -fsplit-stack, whose stack is a chain of segments that lie anywhere in memory.
//
//     f:       cmp %fs:0x70, %rsp    # The end of the segment.
//              jb 1f
//     fits:    ...
//     1:       mov $FRAME_BYTES, %r10d; mov $ARGUMENT_BYTES, %r11d
//              call __morestack
//              ret
//     resumed: jmp fits
//
// libgcc's __morestack moves to a new segment, calls `resumed` there, moves back and returns to the
// lone `ret`. A call therefore begins after the check, so that its frame is in the segment where it
// runs. The lone `ret` stays an exit: it ends the calls that came to `f` by a tail jump.
#pragma once

#include <cstdint>
#include <optional>
#include <set>

#include "binary/module.h"
#include "code/function_body.h"

namespace tracer {

struct StackCheck {
  uint64_t branch = 0;
  uint64_t fits = 0;
  uint64_t lone_ret = 0;
  uint64_t resumed = 0;
};

std::optional<StackCheck> FindStackCheck(const FunctionBody& body);

// The code in a module that moves calls to new segments.
struct SegmentManager {
  uint64_t return_address = 0;  // Of every call that runs in a new segment.
  std::set<uint64_t> helpers;   // What __morestack calls.

  // Whether the function is __morestack, or code that it needs.
  bool Includes(const Module& module, const FunctionBody& body) const;
};

// Nothing if the module was not built with -fsplit-stack.
std::optional<SegmentManager> FindSegmentManager(const Module& module);

}  // namespace tracer
