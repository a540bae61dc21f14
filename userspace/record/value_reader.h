// Keeps the arguments and the result of a call until its own record comes.
#pragma once

#include <optional>

#include "absl/container/flat_hash_map.h"
#include "probes/records.h"
#include "profile/values.h"
#include "record/function_catalog.h"

namespace tracer {

class ValueReader {
 public:
  explicit ValueReader(const FunctionCatalog& catalog) : catalog_(catalog) {}

  void Add(const ValuesRecord& record);
  bool has_any() const { return !waiting_.empty(); }
  std::optional<CallValues> Take(const CallRecord& call);

 private:
  const FunctionCatalog& catalog_;
  absl::flat_hash_map<std::pair<uint32_t, uint64_t>, CallValues> waiting_;  // By thread and start.
};

}  // namespace tracer
