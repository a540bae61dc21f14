#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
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

  // True only where the table says that SP is below the return address.
  bool FrameIsSetUp(uint64_t address) const;

 private:
  struct CfiCloser {
    void operator()(Dwarf_CFI* cfi) const { dwarf_cfi_end(cfi); }
  };

  std::vector<AddressRange> ranges_;
  std::unique_ptr<Dwarf_CFI, CfiCloser> cfi_;
};

}  // namespace tracer
