#include "binary/usdt.h"

#include <array>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "binary/bytes.h"
#include "x86/opcodes.h"

namespace tracer {
namespace {

constexpr uint32_t kUsdtNoteType = 3;

// The kernel adds to the two bytes there, so a wrong address would corrupt the program.
std::optional<uint64_t> OffsetOfSemaphore(const ElfFile& file, uint64_t address) {
  const ElfSection* section = file.FindSection(".probes");
  const absl::Span<const uint8_t> bytes = file.BytesAt(address);
  if (bytes.size() < sizeof(uint16_t) || address % sizeof(uint16_t) != 0 ||
      !file.ConstantsAt(address).empty() ||
      (section != nullptr && !section->range().Contains(address))) {
    return std::nullopt;
  }
  return bytes.data() - file.image().data();
}

// A note has three addresses, and then the provider, the name and the arguments as text.
void AddUsdtSite(const ElfFile& file, absl::string_view note, UsdtSites& sites) {
  const auto addresses = ValueAt<std::array<uint64_t, 3>>(note, 0);
  if (!addresses) return;
  const auto [linked_at, base, semaphore] = *addresses;
  // A tool may have moved the file's sections since, which this one shows.
  const ElfSection* base_section = file.FindSection(".stapsdt.base");
  const uint64_t shift =
      base_section == nullptr || base == 0 ? 0 : base_section->range().start - base;
  const uint64_t address = linked_at + shift;
  const std::vector<absl::string_view> texts =
      absl::StrSplit(note.substr(sizeof(*addresses)), absl::MaxSplits('\0', 3));
  const std::optional<uint64_t> offset =
      semaphore == 0 ? 0 : OffsetOfSemaphore(file, semaphore + shift);
  if (texts.size() < 3 || !offset || !file.CodeOffset(address) ||
      !BeginsWithNop(file.BytesAt(address))) {
    return;
  }
  sites[address] = {std::string(texts[0]), std::string(texts[1]), *offset,
                    absl::StrSplit(texts[2], ' ', absl::SkipEmpty())};
}

}  // namespace

std::vector<std::string> UsdtSite::Spellings() const {
  const std::string dashed = absl::StrReplaceAll(name, {{"__", "-"}});
  return {provider + ":" + dashed, dashed, name, FullName()};
}

UsdtSites ReadUsdtSites(const ElfFile& file) {
  UsdtSites sites;
  const ElfSection* section = file.FindSection(".note.stapsdt");
  Elf_Data* data = section == nullptr ? nullptr : elf_getdata(section->handle, nullptr);
  GElf_Nhdr header;
  size_t name_at = 0;
  size_t content_at = 0;
  for (size_t at = 0;
       data != nullptr && (at = gelf_getnote(data, at, &header, &name_at, &content_at)) != 0;) {
    if (header.n_type == kUsdtNoteType)
      AddUsdtSite(file, {static_cast<const char*>(data->d_buf) + content_at, header.n_descsz},
                  sites);
  }
  return sites;
}

}  // namespace tracer
