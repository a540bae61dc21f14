// Finding the calls to a few functions without decoding the whole module.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "binary/module.h"
#include "code/body_cache.h"

namespace tracer {

// Each wanted callee, with an index of the caller's choosing.
struct WantedCallees {
  absl::flat_hash_map<uint64_t, size_t> by_address;
  absl::flat_hash_map<absl::string_view, size_t> by_import;

  bool operator==(const WantedCallees&) const = default;
};

// For each index, the instructions that follow a direct call and can be probed. A callee with more
// than `limit` calls gets none.
absl::flat_hash_map<size_t, std::vector<uint64_t>> FindReturnAddresses(const Module& module,
                                                                       BodyCache& bodies,
                                                                       const WantedCallees& wanted,
                                                                       size_t limit);

}  // namespace tracer
