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

namespace tracer {

// The section that names the file of common DWARF: its path, a zero, and its build ID.
constexpr absl::string_view kCommonDwarfLink = ".gnu_debugaltlink";

struct SourceLine {
  std::string file;
  uint32_t line = 0;
};

// A file without DWARF gives no answers.
class DebugInfo {
 public:
  // `common` has what dwz moved out of `file`, and may be null.
  DebugInfo(const ElfFile& file, const ElfFile* common);

  // Where the function that starts there is defined.
  std::optional<SourceLine> SourceOf(uint64_t address) const;

  // Of any instruction: its line, and the name of the inlined function that it belongs to, if any.
  std::optional<SourceLine> LineOf(uint64_t address) const;
  std::string InlinedFunctionAt(uint64_t address) const;

  // The code that was inlined into the function that starts there, with the line that calls it.
  std::vector<std::pair<AddressRange, uint32_t>> InlinedCallsIn(uint64_t address) const;

  // The entry of the function that starts there.
  std::optional<Dwarf_Die> FunctionAt(uint64_t address) const;

  // Addresses within the inlined copies of the functions whose symbol or name is `wanted`.
  std::vector<uint64_t> FindInlined(const std::function<bool(const char* name)>& wanted) const;

 private:
  struct DwarfCloser {
    void operator()(Dwarf* dwarf) const { dwarf_end(dwarf); }
  };
  struct UnitRange {
    AddressRange range;
    Dwarf_Die unit;
  };

  std::optional<SourceLine> FirstLineAt(uint64_t address) const;
  std::optional<Dwarf_Die> UnitAt(uint64_t address) const;

  std::unique_ptr<Dwarf, DwarfCloser> common_;
  std::unique_ptr<Dwarf, DwarfCloser> dwarf_;
  std::vector<Dwarf_Die> units_;
  // Ordered by address. clang writes no .debug_aranges, which libdw would need for this.
  std::vector<UnitRange> ranges_;
  mutable std::map<Dwarf_Off, std::map<uint64_t, Dwarf_Die>> functions_;  // By unit and start.
};

}  // namespace tracer
