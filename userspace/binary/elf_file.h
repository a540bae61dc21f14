#pragma once

#include <gelf.h>

#include <algorithm>
#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/unique_fd.h"

namespace tracer {

// Link-time addresses, as symbols have them, unless it is said that they are a process's.
struct AddressRange {
  uint64_t start = 0;
  uint64_t end = 0;

  bool Contains(uint64_t address) const { return address >= start && address < end; }
  uint64_t size() const { return end - start; }
  bool Overlaps(const AddressRange& other) const { return start < other.end && other.start < end; }
  // The two must overlap.
  AddressRange SharedWith(const AddressRange& other) const {
    return {std::max(start, other.start), std::min(end, other.end)};
  }
  AddressRange MovedBy(uint64_t distance) const { return {start + distance, end + distance}; }

  // NOLINTNEXTLINE(modernize-use-nullptr): the 0 is in what the compiler generates.
  auto operator<=>(const AddressRange&) const = default;
};

struct ElfSection {
  absl::string_view name;
  GElf_Shdr header{};
  Elf_Scn* handle = nullptr;

  AddressRange range() const { return {header.sh_addr, header.sh_addr + header.sh_size}; }
};

// One state of one file.
struct FileStamp {
  uint64_t device = 0;
  uint64_t inode = 0;
  int64_t size = 0;
  int64_t modified_ns = 0;

  // All zero if `fd` is not open.
  static FileStamp Of(int fd);
  bool SameFile(const FileStamp& other) const {
    return device == other.device && inode == other.inode;
  }
  // Overlays of one file differ in their device, and in the high half of the inode number.
  bool MayHaveInode(uint64_t other) const { return static_cast<uint32_t>(inode ^ other) == 0; }
  bool MayBeOverlayOf(const FileStamp& other) const {
    return MayHaveInode(other.inode) && size == other.size && modified_ns == other.modified_ns;
  }
  bool operator==(const FileStamp&) const = default;
};

// What libelf and libdw see of the section from now on. `content` must outlive the file.
bool ReplaceSectionContent(Elf_Scn* section, absl::string_view content);

// An x86-64 executable or shared library, mapped for reading.
class ElfFile {
 public:
  enum class Kind { kLinked, kAny };

  // `name` stands for the file in errors.
  static absl::StatusOr<ElfFile> Open(const std::string& path, absl::string_view name);
  static absl::StatusOr<ElfFile> Open(const UniqueFd& located, absl::string_view name,
                                      Kind kind = Kind::kLinked);

  int fd() const { return fd_.get(); }
  Elf* elf() const { return elf_.get(); }
  absl::Span<const uint8_t> image() const { return image_; }
  const FileStamp& stamp() const { return stamp_; }
  // If so, nothing that is read from it can be trusted any more.
  bool WasOverwritten() const { return FileStamp::Of(fd()) != stamp_; }
  bool WasDeleted() const;

  const std::vector<ElfSection>& sections() const { return sections_; }
  const ElfSection* FindSection(absl::string_view name) const;

  // Of a section that is not compressed; none if there is no such section.
  absl::string_view SectionBytes(absl::string_view name) const;

  // Of any section. If it is compressed, libelf has the plain content too from then on. None if it
  // cannot be unpacked.
  absl::string_view UnpackedBytes(const ElfSection& section) const;
  absl::string_view UnpackedBytes(absl::string_view name) const;

  // The bytes from `address` to the end of its segment; none if the file does not contain it.
  absl::Span<const uint8_t> BytesAt(uint64_t address) const;

  // Likewise, but none if the program can write to them.
  absl::Span<const uint8_t> ConstantsAt(uint64_t address) const;
  bool Maps(uint64_t address) const;

  // Where an address of executable code lies in the file: what a uprobe takes.
  std::optional<uint64_t> CodeOffset(uint64_t address) const;
  std::optional<uint64_t> AddressOfOffset(uint64_t file_offset) const;

  // The segments that a loader maps, each widened to whole pages.
  struct LoadedPages {
    AddressRange range;
    uint64_t file_offset = 0;
    bool is_code = false;
    AddressRange content;  // The segment itself.
  };
  std::vector<LoadedPages> Pages() const;
  // From the first page of code to the last.
  AddressRange SpanOfCode() const;
  // Where its last segment ends, with the variables that begin as zeros.
  uint64_t EndOfData() const;

  // Whether it is loaded at its link-time addresses.
  bool HasFixedAddresses() const;

  // In hexadecimal; empty if there is none.
  std::string BuildId() const;

  // The dynamic loader that it asks for; empty for a static program or a library.
  std::string Interpreter() const;

  // The values of a tag such as DT_SONAME or DT_NEEDED.
  std::vector<std::string> DynamicStrings(int64_t tag) const;

  // Whether a dynamic symbol defines that name. It searches them all.
  bool Exports(absl::string_view name) const;

 private:
  struct ElfCloser {
    void operator()(Elf* elf) const { elf_end(elf); }
  };

  struct Unmapper {
    size_t size;
    void operator()(void* memory) const;
  };

  ElfFile() = default;
  void ReadHeaders();
  bool Unpack(const ElfSection& section, const GElf_Chdr& format) const;
  const GElf_Phdr* SegmentOf(uint64_t address) const;

  UniqueFd fd_;
  FileStamp stamp_;
  std::unique_ptr<Elf, ElfCloser> elf_;
  std::unique_ptr<void, Unmapper> mapping_;
  absl::Span<const uint8_t> image_;
  std::vector<GElf_Phdr> segments_;  // Only those that lie within the file.
  std::vector<ElfSection> sections_;
  mutable std::list<std::vector<char>> unpacked_;
};

}  // namespace tracer
