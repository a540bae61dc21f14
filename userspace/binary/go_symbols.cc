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
  uint32_t entry, name, arguments, deferred, frame_sizes;
};
// Of the flags in _func, and two of their bits.
constexpr uint64_t kOffsetOfFlagsSince118 = 37;
constexpr uint64_t kOffsetOfFlagsSince120 = 41;
constexpr uint8_t kTopFrameFlag = 1;
constexpr uint8_t kWritesStackPointerFlag = 2;

// Seven bits a byte, the low ones first. 0 at the end.
uint32_t TakeGoNumber(absl::string_view& bytes) {
  uint32_t value = 0;
  for (int shift = 0; shift < 32 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes[0]);
    bytes.remove_prefix(1);
    value |= (byte & 0x7fU) << shift;
    if (byte < 0x80) break;
  }
  return value;
}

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
  const uint64_t offset_of_flags =
      header.magic == kMagicSince118 ? kOffsetOfFlagsSince118 : kOffsetOfFlagsSince120;
  std::vector<GoFunction> functions;
  for (uint64_t i = 0; i < header.function_count; ++i) {
    const auto row = ValueAt<GoTableRow>(rows, i * sizeof(GoTableRow));
    const auto end = ValueAt<uint32_t>(rows, (i + 1) * sizeof(GoTableRow));
    const auto details = row ? ValueAt<GoDetails>(rows, row->details) : std::nullopt;
    if (!end || !details || details->entry != row->entry || *end < row->entry) return {};
    const uint8_t flags = ValueAt<uint8_t>(rows, row->details + offset_of_flags).value_or(0);
    functions.push_back(
        {.range = {text_start + row->entry, text_start + *end},
         .name = StringAt(names, details->name),
         .frame_sizes = details->frame_sizes == 0
                            ? ""
                            : absl::ClippedSubstr(table, header.values + details->frame_sizes),
         .is_outermost = (flags & kTopFrameFlag) != 0,
         .switches_stacks = (flags & kWritesStackPointerFlag) != 0});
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

// Pairs of a change to the size, with its sign in the lowest bit, and for how many bytes of code it
// holds. That is what `step` reads in Go's runtime/symtab.go.
std::optional<uint32_t> GoFunction::FrameBytesAt(uint64_t address) const {
  absl::string_view rest = frame_sizes;
  uint32_t size = UINT32_MAX;
  for (uint64_t end = range.start; end <= address;) {
    const uint32_t change = TakeGoNumber(rest);
    const uint32_t bytes = TakeGoNumber(rest);
    if (change == 0 || bytes == 0) return std::nullopt;
    size += (change & 1) != 0 ? ~(change >> 1) : change >> 1;
    end += bytes;
  }
  return size;
}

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
