#include "binary/unwind_table.h"

#include <dwarf.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "x86/registers.h"

namespace tracer {
namespace {

// The one encoding of code addresses that compilers use outside the large code model.
constexpr uint8_t kRelative32 = DW_EH_PE_pcrel | DW_EH_PE_sdata4;

// 'R' names the encoding. It ends the augmentation of all but signal frames.
bool UsesRelative32(const Dwarf_CIE& cie) {
  return absl::EndsWith(cie.augmentation, "R") && cie.augmentation_data_size > 0 &&
         cie.augmentation_data[cie.augmentation_data_size - 1] == kRelative32;
}

// With "LR", the byte before that one is the encoding of the address of an exception table.
uint8_t EncodingOfExceptionTables(const Dwarf_CIE& cie) {
  return absl::EndsWith(cie.augmentation, "LR") && cie.augmentation_data_size > 1
             ? cie.augmentation_data[cie.augmentation_data_size - 2]
             : uint8_t{DW_EH_PE_omit};
}

// Reading past the end gives zeros.
class NumberReader {
 public:
  explicit NumberReader(absl::Span<const uint8_t> bytes) : rest_(bytes) {}

  bool at_end() const { return rest_.empty(); }
  uint8_t Byte() {
    const uint8_t byte = at_end() ? 0 : rest_.front();
    rest_ = rest_.subspan(at_end() ? 0 : 1);
    return byte;
  }
  uint64_t Number(uint8_t encoding = DW_EH_PE_uleb128) {
    uint64_t value = 0;
    if (encoding != DW_EH_PE_uleb128) {
      for (int shift = 0; shift < 32; shift += 8) value |= uint64_t{Byte()} << shift;
      return value;
    }
    for (uint64_t byte = 0x80, shift = 0; byte >= 0x80 && shift < 64; shift += 7) {
      byte = Byte();
      value |= (byte & 0x7f) << shift;
    }
    return value;
  }
  void KeepFirst(size_t count) { rest_ = rest_.subspan(0, count); }

 private:
  absl::Span<const uint8_t> rest_;
};

}  // namespace

// libdw finds the entries but does not decode their addresses.
void UnwindTable::ReadEntries(const ElfFile& file) {
  const ElfSection* section = file.FindSection(".eh_frame");
  Elf_Data* data = section == nullptr ? nullptr : elf_rawdata(section->handle, nullptr);
  if (data == nullptr || data->d_buf == nullptr) return;
  const auto* identity = reinterpret_cast<const unsigned char*>(elf_getident(file.elf(), nullptr));

  absl::flat_hash_map<Dwarf_Off, uint8_t> readable_cies;
  Dwarf_CFI_Entry entry;
  Dwarf_Off next = 0;
  for (Dwarf_Off offset = 0; dwarf_next_cfi(identity, data, true, offset, &next, &entry) == 0;
       offset = next) {
    if (dwarf_cfi_cie_p(&entry)) {
      if (UsesRelative32(entry.cie)) readable_cies[offset] = EncodingOfExceptionTables(entry.cie);
      continue;
    }
    struct {
      int32_t distance;
      uint32_t size;
    } code{};
    if (!readable_cies.contains(entry.fde.CIE_pointer) ||
        entry.fde.end < entry.fde.start + sizeof(code)) {
      continue;
    }
    std::memcpy(&code, entry.fde.start, sizeof(code));
    const uint64_t place =
        section->header.sh_addr + (entry.fde.start - static_cast<const uint8_t*>(data->d_buf));
    const uint64_t start = place + code.distance;
    if (code.size == 0 || !file.CodeOffset(start) || code.size > file.BytesAt(start).size())
      continue;
    ranges_.push_back({start, start + code.size});

    const uint8_t encoding = readable_cies[entry.fde.CIE_pointer];
    NumberReader augmentation(absl::MakeConstSpan(entry.fde.start + sizeof(code), entry.fde.end));
    if (encoding == DW_EH_PE_omit || augmentation.Byte() != sizeof(int32_t)) continue;
    if (const auto table = static_cast<int32_t>(augmentation.Number(encoding)); table != 0)
      exception_tables_[start] = table + (encoding == kRelative32 ? place + sizeof(code) + 1 : 0);
  }
  std::ranges::sort(ranges_, {}, &AddressRange::start);
}

UnwindTable::UnwindTable(const ElfFile& file) : cfi_(dwarf_getcfi_elf(file.elf())) {
  ReadEntries(file);
}

// The layout is the one that parse_lsda_header reads, in libstdc++'s eh_personality.cc.
std::vector<UnwindTable::LandingPad> UnwindTable::LandingPadsAround(const ElfFile& file,
                                                                    uint64_t address) const {
  const auto found =
      exception_tables_.find(RangeContaining(address).value_or(AddressRange()).start);
  if (found == exception_tables_.end()) return {};
  const uint64_t start = found->first;
  NumberReader table(file.BytesAt(found->second));
  if (table.Byte() != DW_EH_PE_omit) return {};       // Its pads have a base of their own.
  if (table.Byte() != DW_EH_PE_omit) table.Number();  // Where the types are.
  const uint8_t encoding = table.Byte();
  table.KeepFirst(table.Number());
  std::vector<LandingPad> pads;
  while (!table.at_end()) {
    const uint64_t first = start + table.Number(encoding);
    const uint64_t end = first + table.Number(encoding);
    if (const uint64_t pad = table.Number(encoding); pad != 0)
      pads.push_back({{first, end}, start + pad});
    table.Number();  // The action.
  }
  return pads;
}

std::optional<AddressRange> UnwindTable::RangeContaining(uint64_t address) const {
  const auto after = std::ranges::upper_bound(ranges_, address, {}, &AddressRange::start);
  if (after == ranges_.begin() || !std::prev(after)->Contains(address)) return std::nullopt;
  return *std::prev(after);
}

bool UnwindTable::FrameIsSetUp(uint64_t address) const {
  Dwarf_Frame* frame = nullptr;
  if (cfi_ == nullptr || dwarf_cfi_addrframe(cfi_.get(), address, &frame) != 0) return false;
  const absl::Cleanup free_frame = [frame] { std::free(frame); };
  Dwarf_Op* rule = nullptr;
  size_t length = 0;
  if (dwarf_frame_cfa(frame, &rule, &length) != 0 || length != 1) return false;
  // libdw gives "register + offset" in this form.
  return rule->atom == DW_OP_bregx && !IsEntryFrameRule(rule->number, rule->number2);
}

}  // namespace tracer
