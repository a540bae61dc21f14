// Short-circuit chains of calls, such as `a(x) && !b(x) && c(y)`.
#pragma once

#include <cstdint>
#include <vector>

#include "code/call_graph.h"

namespace tracer {

struct ChainedCheck {
  uint64_t address = 0;  // Of the call.
  Destination callee;
  bool stops_on = false;     // Which result decides the whole.
  uint8_t result_bytes = 0;  // 0 if no branch tests it. It is then a check only if it gives 0 or 1.
};

using CheckChain = std::vector<ChainedCheck>;

// Each has at least two checks, with nothing between them but the passing of arguments, and none
// takes the result of another.
std::vector<CheckChain> FindCheckChains(const Module& module, const FunctionBody& body);

}  // namespace tracer
