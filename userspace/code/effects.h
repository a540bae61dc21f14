// What a function's own instructions may do besides computing a result.
#pragma once

#include <vector>

#include "code/call_graph.h"

namespace tracer {

struct Effects {
  bool writes_shared_memory = false;  // Any but its own stack, as far as the code shows.
  bool reads_shared_memory = false;   // Likewise, and other than constants.
  bool calls_kernel = false;
  bool has_loop = false;
  std::vector<Destination> callees;  // With those of tail jumps.
};

Effects EffectsOf(const Module& module, const FunctionBody& body);

}  // namespace tracer
