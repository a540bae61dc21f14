// The table of functions that Go's runtime needs, and that stripping therefore leaves.
#pragma once

#include <vector>

#include "absl/strings/string_view.h"
#include "binary/elf_file.h"

namespace tracer {

struct GoFunction {
  AddressRange range;
  absl::string_view name;
};

bool HasGoCode(const ElfFile& file);

// None unless the file was built by Go 1.18 or later.
std::vector<GoFunction> ReadGoFunctions(const ElfFile& file);

}  // namespace tracer
