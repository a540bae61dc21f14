#include "binary/debug_info.h"

#include <dwarf.h>

#include <algorithm>
#include <filesystem>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/limits.h"

namespace tracer {
namespace {

std::vector<AddressRange> RangesOf(Dwarf_Die& entry) {
  std::vector<AddressRange> ranges;
  Dwarf_Addr base = 0;
  AddressRange range;
  for (ptrdiff_t next = 0;
       (next = dwarf_ranges(&entry, next, &base, &range.start, &range.end)) > 0;) {
    // Linkers move what they discard to address 0.
    if (range.start > 0 && range.start < range.end) ranges.push_back(range);
  }
  return ranges;
}

bool MayContainCode(int tag) {
  return tag == DW_TAG_compile_unit || tag == DW_TAG_namespace || tag == DW_TAG_subprogram ||
         tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine;
}

std::optional<SourceLine> Describe(Dwarf_Line* row) {
  int line = 0;
  const char* file = dwarf_linesrc(row, nullptr, nullptr);
  if (file == nullptr || dwarf_lineno(row, &line) != 0 || line <= 0) return std::nullopt;
  return SourceLine{file, static_cast<uint32_t>(line)};
}

const char* SymbolOrName(Dwarf_Die& function) {
  Dwarf_Attribute attribute;
  const char* symbol =
      dwarf_formstring(dwarf_attr_integrate(&function, DW_AT_linkage_name, &attribute));
  return symbol != nullptr ? symbol : dwarf_diename(&function);
}

// libdw would open whatever a link to common DWARF names. So in libelf's own copy of the headers,
// each such section is marked as having no content. It would also pass over sections in zstd.
Dwarf* BeginWithoutLinks(const ElfFile& file) {
  for (const ElfSection& section : file.sections()) {
    if (absl::StartsWith(section.name, ".debug_")) file.UnpackedBytes(section);
    if (!absl::StrContains(section.name, kCommonDwarfLink.substr(1))) continue;
    GElf_Shdr header = section.header;
    header.sh_type = SHT_NOBITS;
    if (gelf_update_shdr(section.handle, &header) == 0) return nullptr;
  }
  return dwarf_begin_elf(file.elf(), DWARF_C_READ, nullptr);
}

// DWARF 5's own form of a common file. libdw 0.188 does not follow references into it.
bool HasSupplement(const ElfFile& file) { return file.FindSection(".debug_sup") != nullptr; }

}  // namespace

DebugInfo::DebugInfo(const ElfFile& file, const DebugFiles& debug_files)
    : file_(debug_files.own ? *debug_files.own : file),
      debug_files_(debug_files),
      common_(debug_files.common ? BeginWithoutLinks(*debug_files.common) : nullptr),
      dwarf_(BeginWithoutLinks(file_)) {
  if (dwarf_ && common_) dwarf_setalt(dwarf_.get(), common_.get());
  Dwarf_Die unit;
  for (Dwarf_CU* handle = nullptr;
       dwarf_get_units(dwarf_.get(), handle, &handle, nullptr, nullptr, &unit, nullptr) == 0;) {
    units_.push_back(unit);
    for (const AddressRange& range : RangesOf(unit)) ranges_.push_back({range, unit});
  }
  std::ranges::sort(ranges_, {}, [](const UnitRange& entry) { return entry.range.start; });
}

std::optional<Dwarf_Die> DebugInfo::UnitAt(uint64_t address) const {
  const auto after = std::ranges::upper_bound(
      ranges_, address, {}, [](const UnitRange& entry) { return entry.range.start; });
  if (after == ranges_.begin() || !std::prev(after)->range.Contains(address)) return std::nullopt;
  return std::prev(after)->unit;
}

std::unique_ptr<SplitUnit> DebugInfo::FindSplitUnit(Dwarf_Die& skeleton) const {
  for (const ElfFile& package : debug_files_.packages) {
    if (auto unit = SplitUnit::Read(file_, skeleton, package)) return unit;
  }
  if (!debug_files_.open_split_file) return nullptr;
  Dwarf_Attribute attribute;
  const char* folder = dwarf_formstring(dwarf_attr(&skeleton, DW_AT_comp_dir, &attribute));
  const std::filesystem::path name = SplitFileOf(skeleton);
  for (const auto& path : {(folder == nullptr ? "" : folder) / name, name, name.filename()}) {
    const std::optional<ElfFile> file = debug_files_.open_split_file(path);
    if (auto unit = file ? SplitUnit::Read(file_, skeleton, *file) : nullptr) return unit;
  }
  return nullptr;
}

std::optional<Dwarf_Die> DebugInfo::EntriesOf(std::optional<Dwarf_Die> unit) const {
  if (!unit || SplitFileOf(*unit).empty()) return unit;
  const auto [split, is_new] = split_units_.try_emplace(unit->cu);
  if (is_new) split->second = FindSplitUnit(*unit);
  return split->second ? std::optional(split->second->root()) : std::nullopt;
}

std::string DebugInfo::ExplainMissing(uint64_t address) const {
  if (!debug_files_.missing_common.empty()) {
    return absl::StrCat("has part of its DWARF in ", debug_files_.missing_common,
                        ", which is missing or from another build; install the package with that "
                        "file, or set DEBUGINFOD_URLS");
  }
  if (HasSupplement(file_)) {
    return "has part of its DWARF in a supplementary file, which libdw cannot read; run dwz "
           "without "
           "--dwarf-5";
  }
  if (std::optional<Dwarf_Die> unit = UnitAt(address); unit && !EntriesOf(unit)) {
    return "has its DWARF in .dwo files, of which some are missing or from another build; put "
           "them, or their .dwp, beside it";
  }
  if (units_.empty() && file_.FindSection(".debug_info") != nullptr) {
    return "has DWARF that is damaged, or packed with neither zlib nor zstd; build it again";
  }
  return "has no DWARF; build it with -g, or give --debug-file";
}

std::optional<SourceLine> DebugInfo::LineOf(uint64_t address) const {
  std::optional<Dwarf_Die> unit = UnitAt(address);
  return unit ? Describe(dwarf_getsrc_die(&*unit, address)) : std::nullopt;
}

std::vector<std::string> DebugInfo::InlinedAt(uint64_t address) const {
  const Functions* functions = FunctionsOfUnitAt(address);
  if (functions == nullptr) return {};
  const auto after = functions->upper_bound(address);
  if (after == functions->begin()) return {};
  Dwarf_Die entry = std::prev(after)->second;
  std::vector<std::string> names;
  bool goes_on = dwarf_haspc(&entry, address) == 1 && dwarf_child(&entry, &entry) == 0;
  while (goes_on && names.size() < kMostInlinedDepth) {
    const int tag = dwarf_tag(&entry);
    if ((tag != DW_TAG_lexical_block && tag != DW_TAG_inlined_subroutine) ||
        dwarf_haspc(&entry, address) != 1) {
      goes_on = dwarf_siblingof(&entry, &entry) == 0;
      continue;
    }
    if (const char* name = tag == DW_TAG_inlined_subroutine ? SymbolOrName(entry) : nullptr)
      names.emplace_back(name);
    goes_on = dwarf_child(&entry, &entry) == 0;
  }
  return names;
}

const DebugInfo::Functions* DebugInfo::FunctionsOfUnitAt(uint64_t address) const {
  std::optional<Dwarf_Die> unit = EntriesOf(UnitAt(address));
  if (!unit) return nullptr;
  const auto [of_unit, is_new] = functions_.try_emplace(unit->cu);
  const auto add = [](Dwarf_Die* function, void* functions) -> int {
    for (const AddressRange& range : RangesOf(*function)) {
      static_cast<Functions*>(functions)->emplace(range.start, *function);
    }
    return DWARF_CB_OK;
  };
  if (is_new) dwarf_getfuncs(&*unit, add, &of_unit->second, 0);
  return &of_unit->second;
}

std::optional<Dwarf_Die> DebugInfo::FunctionAt(uint64_t address) const {
  // Without the common file, its types and names would be missing.
  if (!debug_files_.missing_common.empty() || HasSupplement(file_)) return std::nullopt;
  const Functions* functions = FunctionsOfUnitAt(address);
  if (functions == nullptr || !functions->contains(address)) return std::nullopt;
  return functions->at(address);
}

std::vector<std::pair<AddressRange, uint32_t>> DebugInfo::InlinedCallsIn(uint64_t address) const {
  std::vector<std::pair<AddressRange, uint32_t>> calls;
  std::vector<Dwarf_Die> pending;
  Dwarf_Die next;
  if (auto function = FunctionAt(address); function && dwarf_child(&*function, &next) == 0)
    pending.push_back(next);
  while (!pending.empty()) {
    Dwarf_Die entry = pending.back();
    pending.pop_back();
    Dwarf_Attribute attribute;
    Dwarf_Word line = 0;
    if (dwarf_tag(&entry) == DW_TAG_inlined_subroutine &&
        dwarf_formudata(dwarf_attr(&entry, DW_AT_call_line, &attribute), &line) == 0) {
      for (const AddressRange& range : RangesOf(entry)) calls.emplace_back(range, line);
    }
    if (dwarf_siblingof(&entry, &next) == 0) pending.push_back(next);
    if (dwarf_tag(&entry) == DW_TAG_lexical_block && dwarf_child(&entry, &next) == 0)
      pending.push_back(next);
  }
  return calls;
}

const char* DebugInfo::FileOfDeclaration(Dwarf_Die& function, uint64_t address) const {
  std::optional<Dwarf_Die> unit = UnitAt(address);
  if (!unit || SplitFileOf(*unit).empty()) return dwarf_decl_file(&function);
  // A split unit numbers its files as the skeleton's table of lines does.
  Dwarf_Attribute attribute;
  Dwarf_Word index = 0;
  Dwarf_Files* files = nullptr;
  if (dwarf_formudata(dwarf_attr_integrate(&function, DW_AT_decl_file, &attribute), &index) != 0 ||
      dwarf_getsrcfiles(&*unit, &files, nullptr) != 0) {
    return nullptr;
  }
  return dwarf_filesrc(files, index, nullptr, nullptr);
}

std::optional<SourceLine> DebugInfo::SourceOf(uint64_t address) const {
  std::optional<Dwarf_Die> function = FunctionAt(address);
  const char* file = function ? FileOfDeclaration(*function, address) : nullptr;
  int line = 0;
  if (function && file != nullptr && dwarf_decl_line(&*function, &line) == 0 && line > 0)
    return SourceLine{file, static_cast<uint32_t>(line)};
  // Assembly and generated code are declared nowhere, and libdw 0.188 misses clang's file 0.
  return FirstLineAt(address);
}

std::optional<SourceLine> DebugInfo::FirstLineAt(uint64_t address) const {
  std::optional<Dwarf_Die> unit = UnitAt(address);
  Dwarf_Lines* rows = nullptr;
  size_t count = 0;
  if (!unit || dwarf_getsrclines(&*unit, &rows, &count) != 0) return std::nullopt;

  // dwarf_getsrc_die gives the last row for an address, which may be of an inlined callee.
  size_t index = 0;
  Dwarf_Addr found = 0;
  for (size_t end = count; index < end;) {
    const size_t middle = index + (end - index) / 2;
    dwarf_lineaddr(dwarf_onesrcline(rows, middle), &found);
    found < address ? index = middle + 1 : end = middle;
  }
  for (; index < count; ++index) {
    Dwarf_Line* row = dwarf_onesrcline(rows, index);
    bool ends_sequence = false;
    if (dwarf_lineaddr(row, &found) != 0 || found != address) break;
    dwarf_lineendsequence(row, &ends_sequence);
    if (std::optional<SourceLine> source = Describe(row); source && !ends_sequence) return source;
  }
  return std::nullopt;
}

std::vector<uint64_t> DebugInfo::FindInlined(
    const std::function<bool(const char* name)>& wanted) const {
  std::vector<uint64_t> addresses;
  absl::flat_hash_map<const char*, bool> verdicts;
  std::vector<Dwarf_Die> pending;
  for (const Dwarf_Die& unit : units_) pending.push_back(EntriesOf(unit).value_or(unit));
  while (!pending.empty()) {
    Dwarf_Die entry = pending.back();
    pending.pop_back();
    const int tag = dwarf_tag(&entry);
    if (const char* name = tag == DW_TAG_inlined_subroutine ? SymbolOrName(entry) : nullptr) {
      const auto [verdict, is_new] = verdicts.try_emplace(name);
      if (is_new) verdict->second = wanted(name);
      const auto ranges = verdict->second ? RangesOf(entry) : std::vector<AddressRange>();
      if (!ranges.empty()) addresses.push_back(ranges[0].start);
    }
    Dwarf_Die next;
    if (tag != DW_TAG_compile_unit && dwarf_siblingof(&entry, &next) == 0) pending.push_back(next);
    if (MayContainCode(tag) && dwarf_child(&entry, &next) == 0) pending.push_back(next);
  }
  return addresses;
}

}  // namespace tracer
