#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/string_view.h"
#include "binary/elf_file.h"

namespace tracer {

// All the names of one address of code.
struct FunctionSymbol {
  AddressRange range;
  std::vector<absl::string_view> names;  // Mangled; the best one first.
  absl::string_view source_file;         // Known only for local symbols.
  bool sized = false;                    // Otherwise the range runs to the next symbol.
  bool cold_part = false;                // Unlikely code that a compiler split off a function.
  bool local = true;                     // No other module can call it.
  bool resolver = false;                 // An IFUNC: it picks the code that callers get.
};

// The symbols of a file and of its debug file, if it has one. Names point into their mappings.
class SymbolTable {
 public:
  SymbolTable(const ElfFile& file, const ElfFile* debug_file);
  SymbolTable(const SymbolTable&) = delete;
  SymbolTable& operator=(const SymbolTable&) = delete;

  // Ordered by address.
  const std::vector<FunctionSymbol>& functions() const { return functions_; }
  const FunctionSymbol* FunctionContaining(uint64_t address) const;
  const FunctionSymbol* FunctionAt(uint64_t address) const;

  // A function that other modules can call, or else a local one. The name has no version.
  const FunctionSymbol* FindFunction(absl::string_view name) const;
  std::optional<uint64_t> FindExportedObject(absl::string_view name) const;

  // The parts named after `function`; none if another function has its name too.
  std::vector<const FunctionSymbol*> ColdParts(const FunctionSymbol& function) const;

  // The function that a cold part belongs to; any other function itself.
  const FunctionSymbol& OwnerOf(const FunctionSymbol& part) const;

  // Whether only the dynamic symbols are left.
  bool stripped() const { return stripped_; }
  bool Imports(absl::string_view name) const { return imports_.contains(name); }

  // The symbol whose address the dynamic loader stores at `address`; empty if none.
  absl::string_view SymbolInSlot(uint64_t address) const;

 private:
  void ReadRelocations(const ElfFile& file, const ElfSection& section);
  void IndexNames();

  std::vector<FunctionSymbol> functions_;
  std::deque<std::string> versioned_names_;
  absl::flat_hash_map<absl::string_view, uint64_t> address_by_name_;
  absl::flat_hash_set<absl::string_view> shared_names_;
  absl::flat_hash_map<absl::string_view, std::vector<uint64_t>> cold_parts_;
  absl::flat_hash_map<absl::string_view, uint64_t> exported_objects_;
  absl::flat_hash_set<absl::string_view> imports_;
  absl::flat_hash_map<uint64_t, absl::string_view> slots_;
  bool stripped_ = true;
};

struct ObjectSymbol {
  AddressRange range;
  absl::string_view name;  // Mangled.
};

// The variables in both of a file's tables, without thread-local ones.
std::vector<ObjectSymbol> ReadObjectSymbols(const ElfFile& file);

// "f@@V2" gives "f".
absl::string_view WithoutVersion(absl::string_view symbol);

}  // namespace tracer
