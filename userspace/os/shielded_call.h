// The kernel cannot write to a target's code for a task that has SIGKILL pending. If that came
// while a thread of ours was making or closing a link, some breakpoints would stay in the target
// for good. So these system calls are made by a short-lived process, which `kill -9` of ours does
// not reach.
#pragma once

#include <array>
#include <cstdint>

namespace tracer {

// As `syscall`, on the calling thread's descriptors.
int64_t ShieldedSystemCall(int64_t number, const std::array<uintptr_t, 3>& arguments);

}  // namespace tracer
