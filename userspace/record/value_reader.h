// From the registers that the kernel sends to typed values.
#pragma once

#include <optional>

#include "absl/container/flat_hash_map.h"
#include "bpf/shared.h"
#include "profile/values.h"
#include "record/catalog.h"

namespace tracer {

// A bit for each register that points to a string.
uint16_t StringArguments(const Signature& signature);

class ValueReader {
 public:
  explicit ValueReader(const Catalog& catalog) : catalog_(catalog) {}

  // They wait here for the record of their call.
  void Add(const value_record& record);
  bool has_any() const { return !waiting_.empty(); }
  std::optional<CallValues> Take(const call_record& call);

 private:
  const Catalog& catalog_;
  absl::flat_hash_map<std::pair<uint32_t, uint64_t>, CallValues> waiting_;  // By thread and start.
};

}  // namespace tracer
