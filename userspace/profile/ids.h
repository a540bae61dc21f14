// Indexes into a profile's lists, which only grow.
#pragma once

#include <cstdint>

namespace tracer {

using FunctionId = uint32_t;
using ContextId = uint32_t;
using ThreadId = uint32_t;

constexpr FunctionId kNoFunction = UINT32_MAX;
constexpr ContextId kRootContext = UINT32_MAX;
// The parent of contexts beyond the cap, which know only their caller.
constexpr ContextId kOverflowContext = UINT32_MAX - 1;

}  // namespace tracer
