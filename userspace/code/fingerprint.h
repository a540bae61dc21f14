#pragma once

#include <cstddef>

#include "binary/module.h"
#include "code/function_body.h"

namespace tracer {

// Equal for two builds of a function that differ only in addresses, registers, stack slots and
// padding. Another constant, branch or callee changes it. Not for storing.
size_t Fingerprint(const Module& module, const FunctionBody& body);

}  // namespace tracer
