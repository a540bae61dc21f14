// libdw joins a skeleton to its unit only by opening the path in the skeleton: as root, outside the
// target's root folder, and even if it is a FIFO. Before 0.191 it reads no packages either. So it
// never gets to follow the real skeleton. The unit is copied into a file in memory, and libdw is
// given a stand-in for the skeleton that names this file.
#include "binary/split_unit.h"

#include <dwarf.h>

#include <array>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "binary/bytes.h"
#include "binary/split_files.h"
#include "x86/platform.h"

namespace tracer {
namespace {

// What a split unit reads from the file of its skeleton.
constexpr std::array kSkeletonSections = {".debug_addr", ".debug_ranges"};

// Its sections are numbered from 1, in the order of their names.
std::string ObjectFileOf(const SectionContents& sections) {
  std::string image(sizeof(Elf64_Ehdr), '\0');
  std::string names(1, '\0');
  std::string headers(sizeof(Elf64_Shdr), '\0');
  const auto add = [&](uint32_t type, size_t name, absl::string_view content) {
    absl::StrAppend(&headers, BytesOf(Elf64_Shdr{.sh_name = static_cast<uint32_t>(name),
                                                 .sh_type = type,
                                                 .sh_offset = image.size(),
                                                 .sh_size = content.size()}));
    absl::StrAppend(&image, content);
  };
  for (const auto& [name, content] : sections) {
    add(SHT_PROGBITS, names.size(), content);
    names.append(name).push_back('\0');
  }
  add(SHT_STRTAB, 0, names);
  image.append(-image.size() % alignof(Elf64_Shdr), '\0');
  const Elf64_Ehdr header = {
      .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      .e_type = ET_REL,
      .e_machine = kElfMachine,
      .e_version = EV_CURRENT,
      .e_shoff = image.size(),
      .e_ehsize = sizeof(Elf64_Ehdr),
      .e_shentsize = sizeof(Elf64_Shdr),
      .e_shnum = static_cast<uint16_t>(sections.size() + 2),
      .e_shstrndx = static_cast<uint16_t>(sections.size() + 1)};
  std::memcpy(image.data(), &header, sizeof(header));
  return image + headers;
}

uint32_t OffsetIn(Dwarf_Die& unit, unsigned name) {
  Dwarf_Attribute attribute;
  if (dwarf_attr(&unit, name, &attribute) == nullptr) return 0;
  Dwarf_Word offset = 0;
  dwarf_formudata(&attribute, &offset);
  return static_cast<uint32_t>(offset);
}

// In GNU's form for DWARF 4, which libdw joins to a unit of either version.
SectionContents StandInFor(Dwarf_Die& skeleton, uint64_t id, const std::string& path) {
  // An abbreviation, by its number, tag and children, gives the name and form of each value.
  std::string abbreviation = {1, DW_TAG_compile_unit, DW_CHILDREN_no};
  // The version, the offset of the abbreviations, the size of an address, and that number.
  std::string unit = {4, 0, 0, 0, 0, 0, 8, 1};
  const auto add = [&](unsigned name, char form, absl::string_view value) {
    // The name is in LEB128, here always of two bytes.
    abbreviation += {static_cast<char>(name | 0x80), static_cast<char>(name >> 7), form};
    absl::StrAppend(&unit, value);
  };
  Dwarf_Addr base_address = 0;
  dwarf_lowpc(&skeleton, &base_address);
  const bool is_standard = dwarf_hasattr(&skeleton, DW_AT_addr_base) != 0;
  add(DW_AT_GNU_dwo_name, DW_FORM_string, {path.c_str(), path.size() + 1});
  add(DW_AT_GNU_dwo_id, DW_FORM_data8, BytesOf(id));
  add(DW_AT_low_pc, DW_FORM_addr, BytesOf(base_address));
  add(DW_AT_GNU_addr_base, DW_FORM_data4,
      BytesOf(OffsetIn(skeleton, is_standard ? DW_AT_addr_base : DW_AT_GNU_addr_base)));
  add(DW_AT_GNU_ranges_base, DW_FORM_data4, BytesOf(OffsetIn(skeleton, DW_AT_GNU_ranges_base)));
  abbreviation.append(3, '\0');  // Ends the values, and the abbreviations.
  return {{".debug_abbrev", abbreviation},
          {".debug_info", absl::StrCat(BytesOf(static_cast<uint32_t>(unit.size())), unit)}};
}

}  // namespace

std::string SplitFileOf(Dwarf_Die& unit) {
  Dwarf_Attribute name;
  const bool is_split = dwarf_attr(&unit, DW_AT_dwo_name, &name) != nullptr ||
                        dwarf_attr(&unit, DW_AT_GNU_dwo_name, &name) != nullptr;
  return is_split ? std::string(absl::NullSafeStringView(dwarf_formstring(&name))) : "";
}

std::unique_ptr<SplitUnit> SplitUnit::Read(const ElfFile& file, Dwarf_Die& skeleton,
                                           const ElfFile& split_file) {
  uint64_t id = 0;
  dwarf_cu_info(skeleton.cu, nullptr, nullptr, nullptr, nullptr, &id, nullptr, nullptr);
  const absl::StatusOr<UniqueFd> copy =
      MakeMemoryFile(ObjectFileOf(SectionsOfSplitUnit(split_file, id)));
  if (!copy.ok()) return nullptr;

  SectionContents sections = StandInFor(skeleton, id, PathOfDescriptor(copy->get()));
  for (const char* name : kSkeletonSections) sections[name].resize(1);
  auto unit = std::make_unique<SplitUnit>();
  unit->stand_in_ = ObjectFileOf(sections);
  unit->elf_.reset(elf_memory(unit->stand_in_.data(), unit->stand_in_.size()));
  // These serve all units, so they are lent rather than copied.
  for (const char* name : kSkeletonSections) {
    const size_t index = std::distance(sections.begin(), sections.find(name)) + 1;
    if (!ReplaceSectionContent(elf_getscn(unit->elf_.get(), index), file.UnpackedBytes(name)))
      return nullptr;
  }
  unit->dwarf_.reset(dwarf_begin_elf(unit->elf_.get(), DWARF_C_READ, nullptr));
  Dwarf_CU* first = nullptr;
  dwarf_get_units(unit->dwarf_.get(), nullptr, &first, nullptr, nullptr, nullptr, &unit->root_);
  return unit->root_.addr == nullptr ? nullptr : std::move(unit);
}

}  // namespace tracer
