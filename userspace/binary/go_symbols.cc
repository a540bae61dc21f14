// The table gives each function as an offset from the start of Go's code. Only the runtime's
// `moduledata` has that start in every release, and with an external linker the table has no
// section of its own. So `moduledata` is searched for, and known by its pointers into the table.
#include "binary/go_symbols.h"

#include <optional>

#include "absl/container/flat_hash_map.h"
#include "binary/bytes.h"
#include "x86/platform.h"

namespace tracer {
namespace {

constexpr uint32_t kMagicSince118 = 0xfffffff0;
constexpr uint32_t kMagicSince120 = 0xfffffff1;

// pcHeader, functab and the start of _func in Go's runtime/symtab.go and runtime2.go.
struct GoHeader {
  uint32_t magic, sizes;
  uint64_t function_count, file_count, unused;
  uint64_t names, units, files, values, functions;
};
struct GoTableRow {
  uint32_t entry, details;
};
struct GoDetails {
  uint32_t entry, name;
};

// The words of moduledata that contain pcHeader, funcnametab, pclntable, minpc, maxpc and text.
enum class GoField { kHeader = 0, kNames = 1, kRows = 13, kFirst = 20, kEnd = 21, kText = 22 };

// By address. Some linkers leave a zero wherever the loader is to store a pointer.
using RelocatedPointers = absl::flat_hash_map<uint64_t, uint64_t>;

RelocatedPointers PointersWithin(const ElfFile& file, const AddressRange& range) {
  RelocatedPointers pointers;
  for (const char* name : {".rela", ".rela.dyn"}) {
    const absl::string_view table = file.SectionBytes(name);
    for (uint64_t at = 0; const auto entry = ValueAt<Elf64_Rela>(table, at); at += sizeof(*entry)) {
      if (ELF64_R_TYPE(entry->r_info) == kRelativeRelocation && range.Contains(entry->r_offset))
        pointers[entry->r_offset] = entry->r_addend;
    }
  }
  return pointers;
}

absl::string_view ContentFrom(const ElfFile& file, uint64_t address) {
  const absl::Span<const uint8_t> bytes = file.BytesAt(address);
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::vector<GoFunction> ReadGoRows(absl::string_view table, const GoHeader& header,
                                   uint64_t text_start) {
  const absl::string_view names = absl::ClippedSubstr(table, header.names);
  const absl::string_view rows = absl::ClippedSubstr(table, header.functions);
  std::vector<GoFunction> functions;
  for (uint64_t i = 0; i < header.function_count; ++i) {
    const auto row = ValueAt<GoTableRow>(rows, i * sizeof(GoTableRow));
    const auto end = ValueAt<uint32_t>(rows, (i + 1) * sizeof(GoTableRow));
    const auto details = row ? ValueAt<GoDetails>(rows, row->details) : std::nullopt;
    if (!end || !details || details->entry != row->entry || *end < row->entry) return {};
    functions.push_back(
        {{text_start + row->entry, text_start + *end}, StringAt(names, details->name)});
  }
  return functions;
}

// Nothing unless moduledata is at `address`.
std::optional<std::vector<GoFunction>> ReadModuleData(const ElfFile& file,
                                                      const RelocatedPointers& pointers,
                                                      uint64_t address) {
  const auto field = [&](GoField index) {
    const uint64_t place = address + static_cast<uint64_t>(index) * sizeof(uint64_t);
    const auto pointer = pointers.find(place);
    return pointer != pointers.end() ? pointer->second
                                     : ValueAt<uint64_t>(ContentFrom(file, place), 0).value_or(0);
  };
  const uint64_t start = field(GoField::kHeader);
  const absl::string_view table = ContentFrom(file, start);
  const auto header = ValueAt<GoHeader>(table, 0);
  if (!header || (header->magic != kMagicSince118 && header->magic != kMagicSince120) ||
      field(GoField::kNames) != start + header->names ||
      field(GoField::kRows) != start + header->functions) {
    return std::nullopt;
  }
  std::vector<GoFunction> functions = ReadGoRows(table, *header, field(GoField::kText));
  // The runtime makes the same check. A wrong start would put probes inside instructions.
  if (!functions.empty() && (functions.front().range.start != field(GoField::kFirst) ||
                             functions.back().range.end != field(GoField::kEnd))) {
    functions.clear();
  }
  return functions;
}

}  // namespace

bool HasGoCode(const ElfFile& file) {
  return file.FindSection(".go.buildinfo") != nullptr || file.FindSection(".gopclntab") != nullptr;
}

std::vector<GoFunction> ReadGoFunctions(const ElfFile& file) {
  const ElfSection* data = file.FindSection(".go.module");  // From Go 1.26.
  if (data == nullptr) data = file.FindSection(".noptrdata");
  if (data == nullptr) return {};
  const RelocatedPointers pointers = PointersWithin(file, data->range());
  const size_t size = file.SectionBytes(data->name).size();
  for (size_t offset = 0; offset < size; offset += sizeof(uint64_t)) {
    if (auto functions = ReadModuleData(file, pointers, data->range().start + offset))
      return *std::move(functions);
  }
  return {};
}

}  // namespace tracer
