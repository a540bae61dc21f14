// What DWARF says about where code came from.
#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "binary/elf_file.h"
#include "binary/split_unit.h"

namespace tracer {

// The section that names the file of common DWARF: its path, a zero, and its build ID.
constexpr absl::string_view kCommonDwarfLink = ".gnu_debugaltlink";

// What was stripped from a module, or never linked into it.
struct DebugFiles {
  std::optional<ElfFile> own;
  std::optional<ElfFile> common;  // DWARF that dwz moved out, to share it with other modules.
  std::string missing_common;     // The path that was asked for in vain.
  std::vector<ElfFile> packages;  // Of split DWARF.
  // For a .dwo. A relative path starts at the module's folder.
  std::function<std::optional<ElfFile>(const std::string& path)> open_split_file;
};

struct SourceLine {
  std::string file;
  uint32_t line = 0;
};

// A file without DWARF gives no answers.
class DebugInfo {
 public:
  // Both must outlive it.
  DebugInfo(const ElfFile& file, const DebugFiles& debug_files);

  // Why FunctionAt has no answer, and the remedy, in words that follow the module's name.
  std::string ExplainMissing(uint64_t address) const;

  // Where the function that starts there is defined.
  std::optional<SourceLine> SourceOf(uint64_t address) const;

  // Of any instruction: its line, and the symbols or names of the inlined functions that it belongs
  // to, the outermost first.
  std::optional<SourceLine> LineOf(uint64_t address) const;
  std::vector<std::string> InlinedAt(uint64_t address) const;

  // The code that was inlined into the function that starts there, with the line that calls it.
  std::vector<std::pair<AddressRange, uint32_t>> InlinedCallsIn(uint64_t address) const;

  // The entry of the function that starts there.
  std::optional<Dwarf_Die> FunctionAt(uint64_t address) const;

  // Addresses within the inlined copies of the functions whose symbol or name is `wanted`.
  std::vector<uint64_t> FindInlined(const std::function<bool(const char* name)>& wanted) const;

 private:
  struct UnitRange {
    AddressRange range;
    Dwarf_Die unit;
  };

  using Functions = std::map<uint64_t, Dwarf_Die>;  // By the start of each part.

  const Functions* FunctionsOfUnitAt(uint64_t address) const;
  std::optional<SourceLine> FirstLineAt(uint64_t address) const;
  std::optional<Dwarf_Die> UnitAt(uint64_t address) const;
  // The root of its functions and types, which for a skeleton are in another file.
  std::optional<Dwarf_Die> EntriesOf(std::optional<Dwarf_Die> unit) const;
  std::unique_ptr<SplitUnit> FindSplitUnit(Dwarf_Die& skeleton) const;
  const char* FileOfDeclaration(Dwarf_Die& function, uint64_t address) const;

  const ElfFile& file_;  // The one with the DWARF.
  const DebugFiles& debug_files_;
  UniqueDwarf common_;
  UniqueDwarf dwarf_;
  std::vector<Dwarf_Die> units_;
  // Ordered by address. clang writes no .debug_aranges, which libdw would need for this.
  std::vector<UnitRange> ranges_;
  mutable std::map<const Dwarf_CU*, std::unique_ptr<SplitUnit>> split_units_;  // By skeleton.
  mutable std::map<const Dwarf_CU*, Functions> functions_;
};

}  // namespace tracer
