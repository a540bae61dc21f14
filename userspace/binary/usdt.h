// USDT probes: nops that a program's author has put in for tracers, each described by an ELF note.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "binary/elf_file.h"

namespace tracer {

// A probe that is inlined, or written several times, has a site for each copy.
struct UsdtSite {
  std::string provider;
  std::string name;
  // Where the file has the counter that the program tests before it prepares the arguments, or 0.
  uint64_t semaphore_offset = 0;
  std::vector<std::string> arguments;  // As the assembler wrote them, such as "-4@%edi".

  std::string FullName() const { return provider + ":" + name; }
  // With and without the provider, and with "-" for "__" as DTrace has it.
  std::vector<std::string> Spellings() const;
};

// By address. Notes that lead to no nop, or to no writable semaphore, are left out.
using UsdtSites = std::map<uint64_t, UsdtSite>;
UsdtSites ReadUsdtSites(const ElfFile& file);

}  // namespace tracer
