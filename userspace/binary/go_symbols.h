// The table of functions that Go's runtime needs, and that stripping therefore leaves.
#pragma once

#include <optional>
#include <vector>

#include "absl/strings/string_view.h"
#include "binary/elf_file.h"

namespace tracer {

struct GoFunction {
  AddressRange range;
  absl::string_view name;
  absl::string_view frame_sizes;  // The start of a table that goes by instruction.
  bool is_outermost = false;      // A goroutine or a thread begins in it.
  bool switches_stacks = false;

  // How far the stack pointer is below the return address.
  std::optional<uint32_t> FrameBytesAt(uint64_t address) const;
};

bool HasGoCode(const ElfFile& file);

// None unless the file was built by Go 1.18 or later.
std::vector<GoFunction> ReadGoFunctions(const ElfFile& file);

}  // namespace tracer
