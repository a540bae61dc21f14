#include "heap/masked_access.h"

#include "code/instruction.h"

namespace tracer {

bool MayBeMaskedOut(absl::string_view code, uint64_t address, const DwarfRegisters& registers,
                    bool may_be_memset) {
  const absl::Span<const uint8_t> bytes(reinterpret_cast<const uint8_t*>(code.data()), code.size());
  // Where the instruction begins is not known.
  for (size_t length = 1; length <= bytes.size(); ++length) {
    const std::optional<Instruction> last = Decode(bytes.last(length), 0);
    if (!last || last->length != length || !last->is_masked || !last->memory) continue;
    // memset stores to the pointer that it will return, and still has its third argument.
    const uint64_t count = registers[kDwarfThirdArgument];
    const bool is_memset = may_be_memset && last->writes_memory &&
                           last->memory->base == Register::kRax && count <= last->memory_bytes;
    return !is_memset || address - registers[kDwarfResult] >= count;
  }
  return false;
}

}  // namespace tracer
