// The Python functions that samples refer to by key.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "probes/stack_records.h"
#include "record/function_catalog.h"

namespace tracer {

class PythonCode {
 public:
  struct Code {
    FunctionId function = 0;
    uint32_t first_line = 0;
    std::string lines;  // For PythonLineAt.
  };

  explicit PythonCode(FunctionCatalog& catalog) : catalog_(catalog) {}

  void Add(const PythonCodeRecord& record);
  // Null if it could not be read, or is none of the program's.
  const Code* Find(uint64_t key) const;
  // As time goes by.
  void ForgetOld(uint64_t now_ns);

 private:
  FunctionCatalog& catalog_;
  std::array<absl::flat_hash_map<uint64_t, Code>, 2> generations_;  // The newer first.
  uint64_t began_ns_ = 0;
};

}  // namespace tracer
