#include "binary/go_symbols.h"

#include <cstring>
#include <optional>

namespace tracer {
namespace {

constexpr uint32_t kMagicSince118 = 0xfffffff0;
constexpr uint32_t kMagicSince120 = 0xfffffff1;

// pcHeader, functab and the start of _func in Go's runtime/symtab.go and runtime2.go.
struct GoHeader {
  uint32_t magic, sizes;
  uint64_t function_count, file_count, text_start;
  uint64_t names, units, files, values, functions;
};
struct GoTableRow {
  uint32_t entry, details;
};
struct GoDetails {
  uint32_t entry, name;
};

template <typename Value>
std::optional<Value> ValueAt(absl::string_view bytes, uint64_t offset) {
  if (offset > bytes.size() || bytes.size() - offset < sizeof(Value)) return std::nullopt;
  Value value;
  std::memcpy(&value, bytes.data() + offset, sizeof(value));
  return value;
}

}  // namespace

std::vector<GoFunction> ReadGoFunctions(const ElfFile& file) {
  absl::string_view table = file.SectionBytes(".gopclntab");
  if (table.empty()) table = file.SectionBytes(".data.rel.ro.gopclntab");
  const auto header = ValueAt<GoHeader>(table, 0);
  // A start of 0 is left to the loader, and a guess could put probes inside instructions.
  if (!header || (header->magic != kMagicSince118 && header->magic != kMagicSince120) ||
      header->text_start == 0) {
    return {};
  }
  const absl::string_view names = absl::ClippedSubstr(table, header->names);
  const absl::string_view rows = absl::ClippedSubstr(table, header->functions);
  std::vector<GoFunction> functions;
  for (uint64_t i = 0; i < header->function_count; ++i) {
    const auto row = ValueAt<GoTableRow>(rows, i * sizeof(GoTableRow));
    const auto end = ValueAt<uint32_t>(rows, (i + 1) * sizeof(GoTableRow));
    const auto details = row ? ValueAt<GoDetails>(rows, row->details) : std::nullopt;
    if (!end || !details || details->entry != row->entry || *end < row->entry) return {};
    const absl::string_view name = absl::ClippedSubstr(names, details->name);
    functions.push_back({{header->text_start + row->entry, header->text_start + *end},
                         name.substr(0, name.find('\0'))});
  }
  return functions;
}

}  // namespace tracer
