// The files that -gsplit-dwarf leaves: a .dwo for each unit, or one .dwp package for all.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "binary/elf_file.h"

namespace tracer {

// By name, and unpacked.
using SectionContents = std::map<std::string, std::string>;

// The sections that describe the functions of the unit with that ID, as its .dwo would have them.
// None if `file` is a package without that unit. A .dwo gives its own, whatever their ID.
SectionContents SectionsOfSplitUnit(const ElfFile& file, uint64_t id);

}  // namespace tracer
