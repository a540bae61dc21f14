// With -gsplit-dwarf a program keeps only a skeleton of each unit: its lines and addresses, and the
// name of the file that has the rest.
#pragma once

#include <elfutils/libdw.h>

#include <memory>
#include <string>

#include "binary/elf_file.h"

namespace tracer {

struct DwarfCloser {
  void operator()(Dwarf* dwarf) const { dwarf_end(dwarf); }
};
using UniqueDwarf = std::unique_ptr<Dwarf, DwarfCloser>;

// The .dwo that a skeleton names. Empty for a whole unit.
std::string SplitFileOf(Dwarf_Die& unit);

// The rest of one unit: its functions and types.
class SplitUnit {
 public:
  // Null unless `split_file`, a .dwo or .dwp, has the unit. `file` has the skeleton, and must
  // outlive the result.
  static std::unique_ptr<SplitUnit> Read(const ElfFile& file, Dwarf_Die& skeleton,
                                         const ElfFile& split_file);

  const Dwarf_Die& root() const { return root_; }

 private:
  std::string stand_in_;
  std::unique_ptr<Elf, decltype(&elf_end)> elf_{nullptr, elf_end};
  UniqueDwarf dwarf_;
  Dwarf_Die root_{};
};

}  // namespace tracer
