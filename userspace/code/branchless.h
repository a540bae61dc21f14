// What code without branches does with a truth value that a call returned.
#pragma once

#include <optional>

#include "absl/types/span.h"
#include "code/instruction.h"

namespace tracer {

struct UseOfTruth {
  std::optional<uint64_t> result;  // What is then in rax, if that is known.
  bool changes_state = false;      // Of memory, or of a register that outlives the code.
};

// Runs the code with `truth` in rax. Nothing if it does more than compilers do to negate, count or
// return such a value.
std::optional<UseOfTruth> FollowTruth(absl::Span<const Instruction* const> code, bool truth);

}  // namespace tracer
