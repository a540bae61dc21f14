// What `perf record` found, by function.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "tests/support/process.h"

namespace tracer::test {

// A file, and where a function starts in it.
using CodePlace = std::pair<std::string, uint64_t>;

// Those of perf.data in the folder, each with its innermost frame first.
std::vector<std::vector<CodePlace>> StacksByPerf(const TempFolder& folder, int most_frames);

}  // namespace tracer::test
