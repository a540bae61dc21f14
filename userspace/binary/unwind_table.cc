#include "binary/unwind_table.h"

#include <dwarf.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"

namespace tracer {
namespace {

constexpr Dwarf_Word kDwarfRsp = 7;

// The one encoding of code addresses that compilers use outside the large code model.
constexpr uint8_t kRelative32 = DW_EH_PE_pcrel | DW_EH_PE_sdata4;

// 'R' names the encoding. It ends the augmentation of all but signal frames.
bool UsesRelative32(const Dwarf_CIE& cie) {
  return absl::EndsWith(cie.augmentation, "R") && cie.augmentation_data_size > 0 &&
         cie.augmentation_data[cie.augmentation_data_size - 1] == kRelative32;
}

// libdw finds the entries but does not decode their addresses.
std::vector<AddressRange> ReadRanges(const ElfFile& file) {
  const ElfSection* section = file.FindSection(".eh_frame");
  Elf_Data* data = section == nullptr ? nullptr : elf_rawdata(section->handle, nullptr);
  if (data == nullptr || data->d_buf == nullptr) return {};
  const auto* identity = reinterpret_cast<const unsigned char*>(elf_getident(file.elf(), nullptr));

  std::vector<AddressRange> ranges;
  absl::flat_hash_set<Dwarf_Off> readable_cies;
  Dwarf_CFI_Entry entry;
  Dwarf_Off next = 0;
  for (Dwarf_Off offset = 0; dwarf_next_cfi(identity, data, true, offset, &next, &entry) == 0;
       offset = next) {
    if (dwarf_cfi_cie_p(&entry)) {
      if (UsesRelative32(entry.cie)) readable_cies.insert(offset);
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
    const uint64_t start = section->header.sh_addr + code.distance +
                           (entry.fde.start - static_cast<const uint8_t*>(data->d_buf));
    if (code.size > 0 && file.CodeOffset(start) && code.size <= file.BytesAt(start).size()) {
      ranges.push_back({start, start + code.size});
    }
  }
  std::ranges::sort(ranges, {}, &AddressRange::start);
  return ranges;
}

}  // namespace

UnwindTable::UnwindTable(const ElfFile& file)
    : ranges_(ReadRanges(file)), cfi_(dwarf_getcfi_elf(file.elf())) {}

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
  // libdw gives "register + offset" in this form. With no frame, the CFA is SP + 8.
  return rule->atom == DW_OP_bregx && (rule->number != kDwarfRsp || rule->number2 != 8);
}

}  // namespace tracer
