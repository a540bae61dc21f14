// A package's layout is in section 7.3.5 of DWARF 5. GNU's version 2, for DWARF 4, differs only in
// the numbers of its sections.
#include "binary/split_files.h"

#include <array>
#include <optional>

#include "absl/strings/str_cat.h"
#include "base/limits.h"
#include "binary/bytes.h"

namespace tracer {
namespace {

constexpr const char* kSplitStrings = ".debug_str.dwo";
constexpr const char* kSplitStringOffsets = ".debug_str_offsets.dwo";

struct PackageColumn {
  const char* section;
  uint32_t in_version_2, in_version_5;  // 0 where that version has none.
};
constexpr auto kPackageColumns = std::to_array<PackageColumn>({{".debug_info.dwo", 1, 1},
                                                               {".debug_abbrev.dwo", 3, 3},
                                                               {".debug_loc.dwo", 5, 0},
                                                               {".debug_loclists.dwo", 0, 5},
                                                               {kSplitStringOffsets, 6, 6},
                                                               {".debug_rnglists.dwo", 0, 8}});

// After it come each slot's ID, each slot's row, each column's section, and then two tables of rows
// and columns: the offsets and the sizes.
struct PackageHeader {
  uint32_t version, columns, rows, slots;
};

// Counting from 1.
std::optional<uint32_t> RowOfUnit(absl::string_view index, const PackageHeader& header,
                                  uint64_t id) {
  const uint64_t rows_start = sizeof(header) + header.slots * sizeof(id);
  for (uint64_t slot = 0; slot < header.slots; ++slot) {
    const auto row = ValueAt<uint32_t>(index, rows_start + slot * sizeof(uint32_t));
    if (!row) break;
    if (*row > 0 && ValueAt<uint64_t>(index, sizeof(header) + slot * sizeof(id)) == id) return row;
  }
  return std::nullopt;
}

// All units of a package share one table of strings, which is too large to copy for each.
std::string GatherStrings(absl::string_view all, size_t header_bytes, std::string& offsets) {
  std::string own;
  for (size_t at = header_bytes; const auto offset = ValueAt<uint32_t>(offsets, at);
       at += sizeof(*offset)) {
    if (own.size() > kMostExpansion * all.size()) break;
    const auto moved = static_cast<uint32_t>(own.size());
    std::memcpy(&offsets[at], &moved, sizeof(moved));
    absl::StrAppend(&own, StringAt(all, *offset), absl::string_view("\0", 1));
  }
  return own;
}

SectionContents SectionsInPackage(const ElfFile& package, absl::string_view index, uint64_t id) {
  constexpr uint32_t kMostColumns = 8;
  const PackageHeader header = ValueAt<PackageHeader>(index, 0).value_or(PackageHeader());
  const std::optional<uint32_t> row = RowOfUnit(index, header, id);
  if (!row || header.columns > kMostColumns) return {};
  const absl::string_view tables = absl::ClippedSubstr(
      index, sizeof(header) + header.slots * (sizeof(uint64_t) + sizeof(uint32_t)));
  const bool is_version_5 = header.version == 5;
  SectionContents sections;
  for (uint32_t column = 0; column < header.columns; ++column) {
    const auto cell = [&](uint64_t line) {
      return ValueAt<uint32_t>(tables, (line * header.columns + column) * sizeof(uint32_t))
          .value_or(0);
    };
    for (const auto& [name, in_version_2, in_version_5] : kPackageColumns) {
      if (cell(0) == 0 || cell(0) != (is_version_5 ? in_version_5 : in_version_2)) continue;
      sections[name] = std::string(absl::ClippedSubstr(package.UnpackedBytes(name), cell(*row),
                                                       cell(uint64_t{header.rows} + *row)));
    }
  }
  constexpr size_t kOffsetsHeaderBytes = 8;
  sections[kSplitStrings] =
      GatherStrings(package.UnpackedBytes(kSplitStrings), is_version_5 ? kOffsetsHeaderBytes : 0,
                    sections[kSplitStringOffsets]);
  return sections;
}

}  // namespace

SectionContents SectionsOfSplitUnit(const ElfFile& file, uint64_t id) {
  if (const absl::string_view index = file.UnpackedBytes(".debug_cu_index"); !index.empty())
    return SectionsInPackage(file, index, id);
  SectionContents sections = {{kSplitStrings, std::string(file.UnpackedBytes(kSplitStrings))}};
  for (const PackageColumn& column : kPackageColumns) {
    std::string& content = sections[column.section];
    // With -fdebug-types-section, gcc writes one section of the same name for each type.
    for (const ElfSection& section : file.sections()) {
      if (section.name == column.section && content.size() <= kMostExpansion * file.image().size())
        absl::StrAppend(&content, file.UnpackedBytes(section));
    }
  }
  return sections;
}

}  // namespace tracer
