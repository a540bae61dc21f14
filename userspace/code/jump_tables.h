#pragma once

#include <cstdint>
#include <set>

#include "code/function_body.h"

namespace tracer {

// Whether an indirect jump stays within the function. This may be known where its table is not.
bool IsJumpTable(const Module& module, const FunctionBody& body, const Instruction& jump);

// Where an indirect jump may go by its table; none if no table is found. It may give too many, but
// each is an instruction of `body`.
std::set<uint64_t> TargetsOfJumpTable(const Module& module, const FunctionBody& body,
                                      const Instruction& jump);

}  // namespace tracer
