// Code that loads SP with a value from elsewhere: unwinders, longjmp and coroutine switches.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "binary/module.h"
#include "code/function_body.h"

namespace tracer {

struct StackMove {
  // The load itself, if the old stack is kept to be resumed later.
  std::optional<uint64_t> leave_address;
  // The first instruction with the new SP, and how much is yet to be popped there.
  uint64_t land_address = 0;
  uint32_t land_stack_offset = 0;
  // Nothing is unwound: a call returns here from its segment of a split stack.
  bool is_return = false;
};

// In a function of the program's own.
std::vector<StackMove> FindStackMoves(const FunctionBody& body);

// Behind the module's implementations of exceptions, longjmp and contexts.
std::vector<StackMove> FindRuntimeStackMoves(const Module& module);

}  // namespace tracer
