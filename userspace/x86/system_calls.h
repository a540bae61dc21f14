// System calls made by a child that shares our memory, and even our stack.
#pragma once

#include <sys/syscall.h>

#include <array>
#include <cstdint>
#include <span>

namespace tracer {

struct RawSystemCall {
  int64_t number = 0;
  std::array<uintptr_t, 3> arguments{};
  int64_t result = 0;  // A negative errno for a failure.
};

// `clone_flags` must have CLONE_VM and CLONE_VFORK. The child makes the calls, of which the last
// must be `exit`. Returns its pid, or a negative errno. The child runs no other code, since it may
// outlive threads of ours that hold locks.
inline int64_t MakeCallsInChild(uint64_t clone_flags, std::span<RawSystemCall> calls) {
  static_assert(sizeof(RawSystemCall) == 40, "the assembly has its offsets");
  int64_t pid = SYS_clone;
  asm volatile(R"(
    syscall
    test %%rax, %%rax
    jnz 2f
  1:mov (%%rbx), %%rax
    mov 8(%%rbx), %%rdi
    mov 16(%%rbx), %%rsi
    mov 24(%%rbx), %%rdx
    syscall
    mov %%rax, 32(%%rbx)
    add $40, %%rbx
    jmp 1b
  2:)"
               : "+a"(pid)
               : "D"(clone_flags), "S"(uint64_t{0}), "b"(calls.data())
               : "rcx", "r11", "cc", "memory");
  return pid;
}

}  // namespace tracer
