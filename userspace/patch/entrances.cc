#include "patch/entrances.h"

#include <algorithm>

#include "binary/bytes.h"
#include "patch/patch.h"
#include "x86/opcodes.h"

namespace tracer {
namespace {

absl::string_view TextAt(const ElfFile& file, uint64_t address) {
  const absl::Span<const uint8_t> bytes = file.BytesAt(address);
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace

Entrances::Entrances(const Module& module) : code_(module.file().SpanOfCode()) {
  const ElfFile& file = module.file();
  reached_.resize(code_.size());
  pointed_at_.resize(code_.size());
  near_targets_.resize(code_.size());
  std::vector<uint64_t> tables;
  for (const ElfFile::LoadedPages& pages : file.Pages()) {
    const uint64_t start = pages.content.start;
    if (pages.is_code) {
      ScanCode(start, TextAt(file, start), tables);
      ScanShortJumps(start, TextAt(file, start));
    }
    // Constants may share the segment of the code, and relocations have pointers too.
    ScanData(start, TextAt(file, start));
  }
  ReadTables(file, std::move(tables));
}

bool Entrances::Add(std::vector<bool>& set, uint64_t address) const {
  if (!code_.Contains(address)) return false;
  set[address - code_.start] = true;
  return true;
}

void Entrances::ScanCode(uint64_t start, absl::string_view bytes, std::vector<uint64_t>& tables) {
  for (size_t at = 2; at + sizeof(int32_t) <= bytes.size(); ++at) {
    const auto before = static_cast<uint8_t>(bytes[at - 2]);
    const auto last = static_cast<uint8_t>(bytes[at - 1]);
    const bool is_call_or_jump = (last & 0xfe) == 0xe8;
    const bool is_conditional = before == 0x0f && (last & 0xf0) == 0x80;
    const bool is_xbegin = before == 0xc7 && last == 0xf8;
    const bool is_relative_lea = before == 0x8d && (last & 0xc7) == 0x05;
    if (!is_call_or_jump && !is_conditional && !is_xbegin && !is_relative_lea) continue;
    const uint64_t target = start + at + sizeof(int32_t) + ValueAt<int32_t>(bytes, at).value_or(0);
    Add(is_relative_lea ? pointed_at_ : reached_, target);
    if (is_relative_lea && target % sizeof(int32_t) == 0) tables.push_back(target);
  }
}

void Entrances::ScanShortJumps(uint64_t start, absl::string_view bytes) {
  for (size_t at = 0; at + kShortJumpBytes <= bytes.size(); ++at) {
    if (IsShortJumpOpcode(bytes[at]))
      Add(near_targets_, start + at + kShortJumpBytes + static_cast<int8_t>(bytes[at + 1]));
  }
}

void Entrances::ScanData(uint64_t start, absl::string_view bytes) {
  for (size_t at = -start % sizeof(uint64_t); const auto word = ValueAt<uint64_t>(bytes, at);
       at += sizeof(uint64_t)) {
    Add(pointed_at_, *word);
  }
}

// Position-independent code takes a table's address, and adds an entry to it.
void Entrances::ReadTables(const ElfFile& file, std::vector<uint64_t> tables) {
  std::ranges::sort(tables);
  tables.erase(std::unique(tables.begin(), tables.end()), tables.end());
  for (size_t i = 0; i < tables.size(); ++i) {
    const uint64_t table = tables[i];
    const absl::string_view bytes =
        TextAt(file, table).substr(0, i + 1 < tables.size() ? tables[i + 1] - table : SIZE_MAX);
    for (size_t at = 0; const auto entry = ValueAt<int32_t>(bytes, at); at += sizeof(int32_t)) {
      if (!Add(reached_, table + *entry)) break;
    }
  }
}

}  // namespace tracer
