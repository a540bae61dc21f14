// Made-up programs and traces of any size.
#pragma once

#include <cstdint>
#include <string>

#include "tests/support/process.h"

namespace tracer::test {

// Each function has a loop, a call and two exits, in 16 instructions. Returns its path.
std::string BuildLargeProgram(const TempFolder& folder, int functions);

// Functions with 10 callees each, on four threads, with an update for each 2,000 calls a caller.
void WriteLargeTrace(const std::string& path, uint32_t callers, uint64_t all_calls);

}  // namespace tracer::test
