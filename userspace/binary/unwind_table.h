#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "binary/elf_file.h"

namespace tracer {

// What .eh_frame says about the code. Stripping leaves it in place.
class UnwindTable {
 public:
  explicit UnwindTable(const ElfFile& file);

  // The range of each function or function part, ordered by address.
  const std::vector<AddressRange>& ranges() const { return ranges_; }
  std::optional<AddressRange> RangeContaining(uint64_t address) const;

  // Where an exception from within `calls` goes on, in a handler or a clean-up.
  struct LandingPad {
    AddressRange calls;
    uint64_t address = 0;
  };
  // Of the function or part that contains `address`.
  std::vector<LandingPad> LandingPadsAround(const ElfFile& file, uint64_t address) const;

  // True only where the table says that SP is below the return address.
  bool FrameIsSetUp(uint64_t address) const;

 private:
  struct CfiCloser {
    void operator()(Dwarf_CFI* cfi) const { dwarf_cfi_end(cfi); }
  };

  void ReadEntries(const ElfFile& file);

  std::vector<AddressRange> ranges_;
  std::map<uint64_t, uint64_t> exception_tables_;  // By the start of the range.
  std::unique_ptr<Dwarf_CFI, CfiCloser> cfi_;
};

}  // namespace tracer
