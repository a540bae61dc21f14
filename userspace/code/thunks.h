// Retpolines, which compilers put in place of indirect jumps, indirect calls and returns.
//
// This one stands for `jmp *%rax`. With `lea 8(%rsp), %rsp` as its fourth line it stands for `ret`.
//
//        call 2f
//     1: pause; lfence; jmp 1b    # Only speculation gets here.
//     2: mov %rax, (%rsp)
//        ret
//
// It lies either within a function, or in a thunk that functions jump to and call. Decoding folds
// both into the instruction that they stand for, so no other code needs to know about them.
#pragma once

#include <cstdint>
#include <optional>

#include "binary/module.h"
#include "code/instruction.h"

namespace tracer {

struct Thunk {
  Register target = Register::kNone;  // It says where the thunk goes. kNone for a return.
  AddressRange code;                  // Empty if only its name is known.
};

// Nothing if the code there is a function of its own, or no retpoline.
std::optional<Thunk> ThunkAt(const Module& module, uint64_t address);

// If the direct call or jump leads to a retpoline, makes it the instruction that it stands for.
// Returns the code that it replaces, which never contains the instruction itself.
std::optional<AddressRange> FoldThunk(const Module& module, Instruction& transfer);

}  // namespace tracer
