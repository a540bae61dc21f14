// A vector instruction with a mask touches only some of its bytes, yet on AMD's processors it sets
// off a watchpoint on any of them. glibc's memset fills short blocks that way.
#pragma once

#include <cstdint>

#include "absl/strings/string_view.h"
#include "x86/dwarf_registers.h"

namespace tracer {

constexpr size_t kLongestMaskedInstruction = 12;

// `code` ends with the instruction that hit `address`. Only a memset's mask can be worked out, so
// `may_be_memset` lets a real overflow in that function be reported.
bool MayBeMaskedOut(absl::string_view code, uint64_t address, const DwarfRegisters& registers,
                    bool may_be_memset);

}  // namespace tracer
