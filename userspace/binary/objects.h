// The variables that a module's symbols name.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "binary/symbols.h"

namespace tracer {

class ObjectTable {
 public:
  // Names point into the files' mappings.
  ObjectTable(const ElfFile& file, const ElfFile* debug_file);

  // Nothing if several have that name.
  std::optional<uint64_t> AddressOf(absl::string_view name) const;
  // "queue" or "queue+0x28"; empty if no variable is there.
  std::string Describe(uint64_t address) const;

 private:
  std::vector<ObjectSymbol> objects_;  // Ordered by address.
};

}  // namespace tracer
