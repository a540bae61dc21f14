// Where in a process the code of its modules is.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "binary/module.h"
#include "target/code_copies.h"
#include "target/mappings.h"

namespace tracer {

// What the process adds to each one's link-time addresses.
using ModuleBiases = absl::flat_hash_map<const Module*, uint64_t>;

// Of those `modules` that the process has mapped.
ModuleBiases FindBiases(pid_t pid, absl::Span<const Module* const> modules);

// One for each time that the loader has mapped it. A copy may have replaced its code since.
std::vector<uint64_t> BiasesOfCode(const Module& module, absl::Span<const Mapping> mappings);

// These two give the process's addresses.
std::vector<AddressRange> CodeRangesOf(const ModuleBiases& biases);
std::vector<LoadedCode> LoadedCodeOf(const ModuleBiases& biases);

// From a range in the process to the code within it, by link-time addresses.
std::vector<std::pair<const Module*, AddressRange>> CodeWithin(const ModuleBiases& biases,
                                                               const AddressRange& range);

}  // namespace tracer
