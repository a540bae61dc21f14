#include "binary/objects.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "binary/demangle.h"

namespace tracer {

ObjectTable::ObjectTable(const ElfFile& file, const ElfFile* debug_file)
    : objects_(ReadObjectSymbols(file)) {
  if (debug_file != nullptr)
    std::ranges::copy(ReadObjectSymbols(*debug_file), std::back_inserter(objects_));
  std::ranges::sort(objects_, {}, &ObjectSymbol::range);
}

std::optional<uint64_t> ObjectTable::AddressOf(absl::string_view name) const {
  std::optional<uint64_t> found;
  for (const ObjectSymbol& object : objects_) {
    if (object.name != name) continue;
    if (found && found != object.range.start) return std::nullopt;
    found = object.range.start;
  }
  return found;
}

std::string ObjectTable::Describe(uint64_t address) const {
  const auto after = std::ranges::upper_bound(
      objects_, address, {}, [](const ObjectSymbol& object) { return object.range.start; });
  if (after == objects_.begin() || !after[-1].range.Contains(address)) return "";
  const std::string name = Demangle(WithoutVersion(after[-1].name));
  const uint64_t offset = address - after[-1].range.start;
  return offset == 0 ? name : absl::StrCat(name, "+0x", absl::Hex(offset));
}

}  // namespace tracer
