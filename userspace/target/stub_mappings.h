// Stubs in a process, as its mappings and its memory show them. They may be another tracer's.
#pragma once

#include <sys/types.h>

#include <optional>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "target/mappings.h"
#include "target/module_biases.h"

namespace tracer {

// The inodes of the files with stubs, each once.
std::vector<uint64_t> StubFilesIn(absl::Span<const Mapping> mappings);

// The highest free place that ends at or below `below`, and starts at or above `lowest`.
std::optional<AddressRange> FindRoomBelow(std::vector<AddressRange> taken, uint64_t below,
                                          uint64_t lowest, uint64_t bytes);

// By link-time addresses: where the modules' code differs from their files, other than by
// breakpoints. None in a process without stubs.
std::vector<std::pair<const Module*, AddressRange>> FindPatchedCode(pid_t thread,
                                                                    const ModuleBiases& modules);

}  // namespace tracer
