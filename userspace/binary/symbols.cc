#include "binary/symbols.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "binary/go_symbols.h"
#include "x86/platform.h"

namespace tracer {
namespace {

struct RawSymbol {
  GElf_Sym entry{};
  absl::string_view name;
  absl::string_view source_file;
  int index = 0;

  int type() const { return GELF_ST_TYPE(entry.st_info); }
  bool local() const { return GELF_ST_BIND(entry.st_info) == STB_LOCAL; }
  bool defined() const { return entry.st_shndx != SHN_UNDEF; }
};

std::vector<RawSymbol> ReadSymbols(const ElfFile& file, const ElfSection& table) {
  std::vector<RawSymbol> symbols;
  Elf_Data* data = elf_getdata(table.handle, nullptr);
  absl::string_view source_file;
  RawSymbol symbol;
  for (int i = 0; gelf_getsym(data, i, &symbol.entry) != nullptr; ++i) {
    symbol.name = absl::NullSafeStringView(
        elf_strptr(file.elf(), table.header.sh_link, symbol.entry.st_name));
    symbol.index = i;
    if (symbol.type() == STT_FILE) source_file = symbol.name;
    symbol.source_file = symbol.local() ? source_file : "";
    if (!symbol.name.empty()) symbols.push_back(symbol);
  }
  return symbols;
}

// The function that a split-off part belongs to; empty for any other name.
absl::string_view OwnerOfColdPart(absl::string_view name) {
  for (const absl::string_view marker : {".cold", ".warm", ".eh", ".__part."}) {
    const size_t position = name.rfind(marker);
    if (position != absl::string_view::npos && position > 0 &&
        name.find_first_not_of(".0123456789", position + marker.size()) ==
            absl::string_view::npos) {
      return name.substr(0, position);
    }
  }
  return "";
}

// In Go, main.cold is a function like any other.
bool IsColdPart(const RawSymbol& symbol) {
  return symbol.local() && symbol.source_file != "go.go" && !OwnerOfColdPart(symbol.name).empty();
}

// Of an address's names, the public one that a programmer would write comes first.
bool ComesFirst(const RawSymbol& a, const RawSymbol& b) {
  if (a.entry.st_value != b.entry.st_value) return a.entry.st_value < b.entry.st_value;
  const auto rank = [](const RawSymbol& symbol) {
    return std::tuple(symbol.local(), symbol.name.find_first_not_of('_'), symbol.name.size(),
                      symbol.name);
  };
  return rank(a) < rank(b);
}

// A symbol with no type may be data among the code, which a breakpoint would corrupt. But clang
// gives none to the parts that it splits off a function.
bool IsFunction(const ElfFile& file, const RawSymbol& symbol) {
  return (symbol.type() == STT_FUNC || symbol.type() == STT_GNU_IFUNC ||
          (symbol.type() == STT_NOTYPE && symbol.entry.st_size > 0 && IsColdPart(symbol))) &&
         symbol.defined() && file.CodeOffset(symbol.entry.st_value);
}

// A stub only passes a call on, so it is part of that call. mold names those of the PLT, as in
// "f$plt". With -fsanitize=cfi, clang gives the name "f" to an entry in a table of jumps, and calls
// the function itself "f.cfi".
void DropStubs(const ElfFile& file, std::vector<RawSymbol>& symbols) {
  for (const char* name : {".plt", ".plt.got", ".plt.sec", ".iplt"}) {
    const ElfSection* plt = file.FindSection(name);
    if (plt == nullptr) continue;
    std::erase_if(symbols, [plt](const RawSymbol& symbol) {
      return plt->range().Contains(symbol.entry.st_value);
    });
  }
  if (HasGoCode(file)) return;
  constexpr absl::string_view kChecked = ".cfi";
  absl::flat_hash_set<absl::string_view> checked;
  for (const RawSymbol& symbol : symbols) {
    if (absl::EndsWith(symbol.name, kChecked))
      checked.insert(absl::StripSuffix(symbol.name, kChecked));
  }
  std::erase_if(symbols, [&checked](const RawSymbol& symbol) {
    return checked.contains(symbol.name) || absl::EndsWith(symbol.name, ".cfi_jt") ||
           absl::StartsWith(symbol.name, "__typeid_");
  });
  for (RawSymbol& symbol : symbols) absl::ConsumeSuffix(&symbol.name, kChecked);
}

// Where the section that contains `address` ends, and never beyond what the file contains.
uint64_t EndOfCode(const ElfFile& file, uint64_t address) {
  const uint64_t end = address + file.BytesAt(address).size();
  for (const ElfSection& section : file.sections()) {
    if ((section.header.sh_flags & SHF_EXECINSTR) != 0 && section.range().Contains(address)) {
      return std::min(end, section.range().end);
    }
  }
  return end;
}

std::vector<FunctionSymbol> GroupByAddress(const ElfFile& file, std::vector<RawSymbol> symbols) {
  std::sort(symbols.begin(), symbols.end(), ComesFirst);
  std::vector<FunctionSymbol> functions;
  for (const RawSymbol& symbol : symbols) {
    const uint64_t address = symbol.entry.st_value;
    if (functions.empty() || functions.back().range.start != address) {
      functions.push_back({.range = {address, address},
                           .source_file = symbol.source_file,
                           .cold_part = IsColdPart(symbol)});
    }
    FunctionSymbol& function = functions.back();
    if (std::ranges::count(function.names, symbol.name) == 0) function.names.push_back(symbol.name);
    const uint64_t size = std::min<uint64_t>(symbol.entry.st_size, file.BytesAt(address).size());
    function.range.end = std::max(function.range.end, address + size);
    function.sized |= size > 0;
    function.local &= symbol.local();
    function.resolver |= symbol.type() == STT_GNU_IFUNC;
  }
  for (size_t i = 0; i < functions.size(); ++i) {
    if (functions[i].sized) continue;
    AddressRange& range = functions[i].range;
    range.end = EndOfCode(file, range.start);
    if (i + 1 < functions.size()) range.end = std::min(range.end, functions[i + 1].range.start);
  }
  return functions;
}

absl::flat_hash_map<int, absl::string_view> VersionNames(const ElfFile& file) {
  absl::flat_hash_map<int, absl::string_view> names;
  const ElfSection* section = file.FindSection(".gnu.version_d");
  Elf_Data* data = section == nullptr ? nullptr : elf_getdata(section->handle, nullptr);
  if (data == nullptr) return names;
  GElf_Verdef version;
  GElf_Verdaux name;
  for (int offset = 0; gelf_getverdef(data, offset, &version) != nullptr &&
                       gelf_getverdaux(data, offset + version.vd_aux, &name) != nullptr;
       offset += version.vd_next) {
    names[version.vd_ndx] =
        absl::NullSafeStringView(elf_strptr(file.elf(), section->header.sh_link, name.vda_name));
    if (version.vd_next == 0 || version.vd_next > data->d_size) break;
  }
  return names;
}

// Where dynamic symbols have one name for different code, spells out "f@V1" and "f@@V2".
void AddVersions(const ElfFile& file, std::vector<RawSymbol>& symbols,
                 std::deque<std::string>& storage) {
  constexpr GElf_Versym kNotDefault = 0x8000;
  const ElfSection* section = file.FindSection(".gnu.version");
  if (section == nullptr) return;
  absl::flat_hash_map<absl::string_view, absl::flat_hash_set<uint64_t>> addresses;
  for (const RawSymbol& symbol : symbols) addresses[symbol.name].insert(symbol.entry.st_value);
  auto names = VersionNames(file);
  for (RawSymbol& symbol : symbols) {
    GElf_Versym version = 0;
    if (!symbol.defined() || addresses[symbol.name].size() < 2 ||
        gelf_getversym(elf_getdata(section->handle, nullptr), symbol.index, &version) == nullptr) {
      continue;
    }
    symbol.name = storage.emplace_back(absl::StrCat(
        symbol.name, (version & kNotDefault) != 0 ? "@" : "@@", names[version & ~kNotDefault]));
  }
}

std::vector<RawSymbol> ReadTable(const ElfFile& file, uint32_t type) {
  for (const ElfSection& section : file.sections()) {
    if (section.header.sh_type == type) return ReadSymbols(file, section);
  }
  return {};
}

std::vector<RawSymbol> ReadGoTable(const ElfFile& file) {
  std::vector<RawSymbol> symbols;
  for (const GoFunction& function : ReadGoFunctions(file)) {
    const auto& [range, name] = std::tie(function.range, function.name);
    symbols.push_back({{.st_info = GELF_ST_INFO(STB_GLOBAL, STT_FUNC),
                        .st_shndx = SHN_ABS,
                        .st_value = range.start,
                        .st_size = range.size()},
                       name});
  }
  return symbols;
}

}  // namespace

SymbolTable::SymbolTable(const ElfFile& file, const ElfFile* debug_file) {
  std::vector<RawSymbol> code;
  const auto add_functions = [&](const std::vector<RawSymbol>& symbols) {
    for (const RawSymbol& symbol : symbols) {
      if (IsFunction(file, symbol)) code.push_back(symbol);
    }
  };
  add_functions(ReadTable(file, SHT_SYMTAB));
  if (code.empty() && debug_file != nullptr) add_functions(ReadTable(*debug_file, SHT_SYMTAB));
  if (code.empty()) add_functions(ReadGoTable(file));
  stripped_ = code.empty();

  std::vector<RawSymbol> dynamic = ReadTable(file, SHT_DYNSYM);
  for (const RawSymbol& symbol : dynamic) {
    if (!symbol.defined()) {
      imports_.insert(symbol.name);
    } else if (symbol.type() == STT_OBJECT) {
      exported_objects_[symbol.name] = symbol.entry.st_value;
    }
  }
  AddVersions(file, dynamic, versioned_names_);
  add_functions(dynamic);
  DropStubs(file, code);
  for (const RawSymbol& symbol : code) {
    if (!symbol.local()) address_by_name_[WithoutVersion(symbol.name)] = symbol.entry.st_value;
  }
  for (const ElfSection& section : file.sections()) {
    if (section.header.sh_type == SHT_RELA && (section.header.sh_flags & SHF_ALLOC) != 0) {
      ReadRelocations(file, section);
    }
  }
  functions_ = GroupByAddress(file, std::move(code));
  IndexNames();
}

void SymbolTable::ReadRelocations(const ElfFile& file, const ElfSection& section) {
  Elf_Scn* table = elf_getscn(file.elf(), section.header.sh_link);
  GElf_Shdr table_header;
  if (gelf_getshdr(table, &table_header) == nullptr) return;
  Elf_Data* symbols = elf_getdata(table, nullptr);
  Elf_Data* relocations = elf_getdata(section.handle, nullptr);
  GElf_Rela relocation;
  for (int i = 0; gelf_getrela(relocations, i, &relocation) != nullptr; ++i) {
    GElf_Sym symbol;
    if (FillsGotSlot(GELF_R_TYPE(relocation.r_info)) &&
        gelf_getsym(symbols, static_cast<int>(GELF_R_SYM(relocation.r_info)), &symbol) != nullptr) {
      slots_[relocation.r_offset] =
          absl::NullSafeStringView(elf_strptr(file.elf(), table_header.sh_link, symbol.st_name));
    }
  }
}

void SymbolTable::IndexNames() {
  for (const FunctionSymbol& function : functions_) {
    for (const absl::string_view name : function.names) {
      if (function.cold_part) cold_parts_[OwnerOfColdPart(name)].push_back(function.range.start);
      const auto known = address_by_name_.emplace(WithoutVersion(name), function.range.start).first;
      if (known->second != function.range.start) shared_names_.insert(name);
    }
  }
}

const FunctionSymbol* SymbolTable::FunctionContaining(uint64_t address) const {
  const auto after = std::ranges::upper_bound(
      functions_, address, {}, [](const FunctionSymbol& function) { return function.range.start; });
  if (after == functions_.begin() || !std::prev(after)->range.Contains(address)) return nullptr;
  return &*std::prev(after);
}

const FunctionSymbol* SymbolTable::FunctionAt(uint64_t address) const {
  const FunctionSymbol* function = FunctionContaining(address);
  return function != nullptr && function->range.start == address ? function : nullptr;
}

const FunctionSymbol* SymbolTable::FindFunction(absl::string_view name) const {
  const auto found = address_by_name_.find(name);
  return found == address_by_name_.end() ? nullptr : FunctionAt(found->second);
}

std::optional<uint64_t> SymbolTable::FindExportedObject(absl::string_view name) const {
  const auto found = exported_objects_.find(name);
  if (found == exported_objects_.end()) return std::nullopt;
  return found->second;
}

std::vector<const FunctionSymbol*> SymbolTable::ColdParts(const FunctionSymbol& function) const {
  std::vector<const FunctionSymbol*> parts;
  for (const absl::string_view name : function.names) {
    const auto found = cold_parts_.find(name);
    if (found == cold_parts_.end() || shared_names_.contains(name)) continue;
    for (const uint64_t address : found->second) {
      if (const FunctionSymbol* part = FunctionAt(address)) parts.push_back(part);
    }
  }
  return parts;
}

const FunctionSymbol& SymbolTable::OwnerOf(const FunctionSymbol& part) const {
  const absl::string_view name = part.cold_part ? OwnerOfColdPart(part.names[0]) : "";
  const FunctionSymbol* owner =
      name.empty() || shared_names_.contains(name) ? nullptr : FindFunction(name);
  return owner == nullptr ? part : *owner;
}

absl::string_view SymbolTable::SymbolInSlot(uint64_t address) const {
  const auto found = slots_.find(address);
  return found == slots_.end() ? "" : found->second;
}

std::vector<ObjectSymbol> ReadObjectSymbols(const ElfFile& file) {
  std::vector<ObjectSymbol> objects;
  for (const uint32_t table : {SHT_SYMTAB, SHT_DYNSYM}) {
    for (const RawSymbol& symbol : ReadTable(file, table)) {
      const uint64_t start = symbol.entry.st_value;
      if (symbol.type() == STT_OBJECT && symbol.defined() && symbol.entry.st_size > 0)
        objects.push_back({{start, start + symbol.entry.st_size}, symbol.name});
    }
  }
  return objects;
}

absl::string_view WithoutVersion(absl::string_view symbol) {
  return symbol.substr(0, symbol.find('@'));
}

}  // namespace tracer
