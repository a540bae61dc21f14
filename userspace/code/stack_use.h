#pragma once

#include <cstdint>
#include <optional>

#include "code/function_body.h"

namespace tracer {

// How many bytes an instruction moves SP down. Nothing if that is not a constant.
std::optional<int64_t> StackGrowth(const Instruction& instruction);

// Whether the code provably leaves return addresses and callers' frames alone, and leaves only by
// its returns and jumps. A uretprobe replaces the return address, so any other code might notice.
bool KeepsToOwnFrame(const FunctionBody& body);

}  // namespace tracer
