#include "binary/elf_file.h"

#include <elfutils/libdwelf.h>
#include <libdeflate.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <zstd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/time/time.h"
#include "base/limits.h"
#include "base/status.h"
#include "base/untrusted_paths.h"
#include "x86/platform.h"

namespace tracer {
namespace {

absl::Status CheckKind(Elf* elf, absl::string_view name, ElfFile::Kind kind) {
  size_t size = 0;
  const char* bytes = elf_rawfile(elf, &size);
  if (bytes != nullptr && absl::StartsWith({bytes, size}, "#!")) {
    return absl::InvalidArgumentError(absl::StrCat(
        name, " is a script, which has no machine code; give the program that it runs"));
  }
  GElf_Ehdr header;
  if (elf_kind(elf) != ELF_K_ELF || gelf_getehdr(elf, &header) == nullptr) {
    return absl::InvalidArgumentError(
        absl::StrCat(name, " is not an ELF file; give a compiled program or shared library"));
  }
  if (gelf_getclass(elf) != ELFCLASS64) {
    return absl::InvalidArgumentError(absl::StrCat(
        name, " is a 32-bit program, and only x86-64 code can be traced; use a 64-bit build"));
  }
  if (header.e_machine != kElfMachine || header.e_ident[EI_DATA] != ELFDATA2LSB) {
    return absl::InvalidArgumentError(
        absl::StrCat(name, " is built for another processor; use an x86-64 build"));
  }
  if (kind == ElfFile::Kind::kLinked && header.e_type != ET_EXEC && header.e_type != ET_DYN) {
    return absl::InvalidArgumentError(
        absl::StrCat(name, " is an object or core file; give a linked program or shared library"));
  }
  return absl::OkStatus();
}

// libelf and libdw unpack sections as they come to them, in either of two formats.
bool UnpacksToMoreThan(Elf* elf, uint64_t bytes_left) {
  for (Elf_Scn* section = elf_nextscn(elf, nullptr); section != nullptr;
       section = elf_nextscn(elf, section)) {
    GElf_Chdr header{};
    const uint64_t bytes = gelf_getchdr(section, &header) != nullptr
                               ? header.ch_size
                               : std::max<ssize_t>(dwelf_scn_gnu_compressed_size(section), 0);
    if (bytes > bytes_left) return true;
    bytes_left -= bytes;
  }
  return false;
}

// Whether that fills `plain` exactly.
bool Decompress(uint32_t type, absl::string_view packed, std::vector<char>& plain) {
  constexpr uint32_t kZstd = 2;  // ELFCOMPRESS_ZSTD
  if (type == kZstd)
    return ZSTD_decompress(plain.data(), plain.size(), packed.data(), packed.size()) ==
           plain.size();
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  return type == ELFCOMPRESS_ZLIB && inflater != nullptr &&
         libdeflate_zlib_decompress(inflater.get(), packed.data(), packed.size(), plain.data(),
                                    plain.size(), nullptr) == LIBDEFLATE_SUCCESS;
}

void PutZerosInPlace(int signal, siginfo_t* fault, void* /*context*/) {
  auto* address = static_cast<char*>(fault->si_addr);
  if (fault->si_code == BUS_ADRERR &&
      mmap(address - reinterpret_cast<uintptr_t>(address) % kPageBytes, kPageBytes, PROT_READ,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED) {
    return;
  }
  std::signal(signal, SIG_DFL);
  raise(signal);
}

// Anyone who may write a file can cut it short while we have it mapped. What is gone then reads as
// zeros, where it would have killed us with SIGBUS.
void SurviveTruncation() {
  struct sigaction action {};
  action.sa_sigaction = PutZerosInPlace;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &action, nullptr);
}

}  // namespace

FileStamp FileStamp::Of(int fd) {
  struct stat status {};
  fstat(fd, &status);
  return {status.st_dev, status.st_ino, status.st_size,
          absl::ToUnixNanos(absl::TimeFromTimespec(status.st_mtim))};
}

absl::StatusOr<ElfFile> ElfFile::Open(const std::string& path, absl::string_view name) {
  return Open(Locate(path), name);
}

absl::StatusOr<ElfFile> ElfFile::Open(const UniqueFd& located, absl::string_view name, Kind kind) {
  absl::StatusOr<UniqueFd> opened = OpenRegularFile(located, name);
  if (!opened.ok()) {
    return WithRemedy(opened.status(), absl::IsInvalidArgument(opened.status())
                                           ? "give a compiled program or shared library"
                                           : "check the path and its permissions");
  }
  SurviveTruncation();
  ElfFile file;
  file.fd_ = *std::move(opened);
  file.stamp_ = FileStamp::Of(file.fd());
  elf_version(EV_CURRENT);
  file.elf_.reset(elf_begin(file.fd(), ELF_C_READ_MMAP, nullptr));
  RETURN_IF_ERROR(CheckKind(file.elf(), name, kind));
  // The kernel puts any tool's breakpoints into private mappings, libelf's too, but not shared
  // ones.
  const auto size = static_cast<size_t>(file.stamp_.size);
  void* memory = mmap(nullptr, size, PROT_READ, MAP_SHARED, file.fd(), 0);
  if (memory == MAP_FAILED) return ErrnoError("cannot map ", name);
  file.mapping_ = {memory, Unmapper{size}};
  file.image_ = {static_cast<const uint8_t*>(memory), size};
  if (UnpacksToMoreThan(file.elf(), kMostExpansion * size)) {
    return absl::InvalidArgumentError(
        absl::StrCat(name, " has sections that unpack past the limit of ", kMostExpansion,
                     " times its size; take them out with 'strip --strip-debug'"));
  }
  file.ReadHeaders();
  return file;
}

void ElfFile::Unmapper::operator()(void* memory) const { munmap(memory, size); }

bool ElfFile::WasDeleted() const {
  struct stat status {};
  return fstat(fd(), &status) != 0 || status.st_nlink == 0;
}

void ElfFile::ReadHeaders() {
  GElf_Phdr segment;
  for (int i = 0; gelf_getphdr(elf(), i, &segment) != nullptr; ++i) {
    if (segment.p_offset <= image_.size() && segment.p_filesz <= image_.size() - segment.p_offset) {
      segments_.push_back(segment);
    }
  }

  size_t names = 0;
  if (elf_getshdrstrndx(elf(), &names) != 0) return;
  for (Elf_Scn* handle = elf_nextscn(elf(), nullptr); handle != nullptr;
       handle = elf_nextscn(elf(), handle)) {
    ElfSection section{.handle = handle};
    if (gelf_getshdr(handle, &section.header) == nullptr) continue;
    section.name = absl::NullSafeStringView(elf_strptr(elf(), names, section.header.sh_name));
    sections_.push_back(section);
  }
}

const ElfSection* ElfFile::FindSection(absl::string_view name) const {
  for (const ElfSection& section : sections_) {
    if (section.name == name) return &section;
  }
  return nullptr;
}

absl::string_view ElfFile::SectionBytes(absl::string_view name) const {
  const ElfSection* section = FindSection(name);
  if (section == nullptr || section->header.sh_type == SHT_NOBITS) return "";
  return absl::ClippedSubstr({reinterpret_cast<const char*>(image_.data()), image_.size()},
                             section->header.sh_offset, section->header.sh_size);
}

bool ReplaceSectionContent(Elf_Scn* section, absl::string_view content) {
  // libdw reads the first of these, or in later versions the second.
  for (Elf_Data* data : {elf_getdata(section, nullptr), elf_rawdata(section, nullptr)}) {
    if (data == nullptr) return false;
    data->d_buf = const_cast<char*>(content.data());
    data->d_size = content.size();
    data->d_type = ELF_T_BYTE;
  }
  return true;
}

// libelf knows zstd only from 0.189 on, and takes three times as long over zlib's format.
bool ElfFile::Unpack(const ElfSection& section, const GElf_Chdr& format) const {
  Elf_Data* data = elf_getdata(section.handle, nullptr);
  if (data == nullptr || data->d_size < sizeof(Elf64_Chdr)) return false;
  const absl::string_view packed(static_cast<char*>(data->d_buf), data->d_size);
  std::vector<char> plain(format.ch_size);
  GElf_Shdr header = section.header;
  header.sh_flags &= ~uint64_t{SHF_COMPRESSED};
  if (!Decompress(format.ch_type, packed.substr(sizeof(Elf64_Chdr)), plain) ||
      gelf_update_shdr(section.handle, &header) == 0) {
    return false;
  }
  return ReplaceSectionContent(section.handle,
                               {unpacked_.emplace_back(std::move(plain)).data(), format.ch_size});
}

absl::string_view ElfFile::UnpackedBytes(const ElfSection& section) const {
  if (GElf_Chdr format;
      gelf_getchdr(section.handle, &format) != nullptr && !Unpack(section, format))
    return "";
  const Elf_Data* data = elf_getdata(section.handle, nullptr);
  if (data == nullptr || data->d_buf == nullptr) return "";
  return {static_cast<const char*>(data->d_buf), data->d_size};
}

absl::string_view ElfFile::UnpackedBytes(absl::string_view name) const {
  const ElfSection* section = FindSection(name);
  return section == nullptr ? "" : UnpackedBytes(*section);
}

const GElf_Phdr* ElfFile::SegmentOf(uint64_t address) const {
  for (const GElf_Phdr& segment : segments_) {
    if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz) return &segment;
  }
  return nullptr;
}

absl::Span<const uint8_t> ElfFile::BytesAt(uint64_t address) const {
  const GElf_Phdr* segment = SegmentOf(address);
  if (segment == nullptr) return {};
  return image_.subspan(segment->p_offset, segment->p_filesz).subspan(address - segment->p_vaddr);
}

absl::Span<const uint8_t> ElfFile::ConstantsAt(uint64_t address) const {
  const GElf_Phdr* segment = SegmentOf(address);
  if (segment == nullptr || (segment->p_flags & PF_W) != 0) return {};
  return BytesAt(address);
}

bool ElfFile::Maps(uint64_t address) const {
  return std::ranges::any_of(segments_, [address](const GElf_Phdr& segment) {
    return segment.p_type == PT_LOAD && address - segment.p_vaddr <= segment.p_memsz;
  });
}

std::optional<uint64_t> ElfFile::CodeOffset(uint64_t address) const {
  const GElf_Phdr* segment = SegmentOf(address);
  if (segment == nullptr || (segment->p_flags & PF_X) == 0) return std::nullopt;
  return address - segment->p_vaddr + segment->p_offset;
}

std::optional<uint64_t> ElfFile::AddressOfOffset(uint64_t file_offset) const {
  for (const GElf_Phdr& segment : segments_) {
    if (segment.p_type == PT_LOAD && file_offset - segment.p_offset < segment.p_filesz) {
      return file_offset - segment.p_offset + segment.p_vaddr;
    }
  }
  return std::nullopt;
}

std::vector<ElfFile::LoadedPages> ElfFile::Pages() const {
  std::vector<LoadedPages> pages;
  for (const GElf_Phdr& segment : segments_) {
    if (segment.p_type != PT_LOAD || segment.p_filesz == 0) continue;
    const uint64_t before = segment.p_vaddr % kPageBytes;
    const uint64_t end = (segment.p_vaddr + segment.p_filesz + kPageBytes - 1) & ~(kPageBytes - 1);
    pages.push_back({{segment.p_vaddr - before, end},
                     segment.p_offset - before,
                     (segment.p_flags & PF_X) != 0,
                     {segment.p_vaddr, segment.p_vaddr + segment.p_filesz}});
  }
  return pages;
}

uint64_t ElfFile::EndOfData() const {
  uint64_t end = 0;
  for (const GElf_Phdr& segment : segments_) {
    if (segment.p_type == PT_LOAD) end = std::max(end, segment.p_vaddr + segment.p_memsz);
  }
  return end;
}

AddressRange ElfFile::SpanOfCode() const {
  std::optional<AddressRange> span;
  for (const LoadedPages& pages : Pages()) {
    if (!pages.is_code) continue;
    const AddressRange before = span.value_or(pages.range);
    span = {std::min(before.start, pages.range.start), std::max(before.end, pages.range.end)};
  }
  return span.value_or(AddressRange());
}

bool ElfFile::HasFixedAddresses() const { return elf64_getehdr(elf())->e_type == ET_EXEC; }

std::string ElfFile::BuildId() const {
  const void* bytes = nullptr;
  const ssize_t size = dwelf_elf_gnu_build_id(elf(), &bytes);
  if (size <= 0) return "";
  return absl::BytesToHexString({static_cast<const char*>(bytes), static_cast<size_t>(size)});
}

std::string ElfFile::Interpreter() const {
  for (const GElf_Phdr& segment : segments_) {
    if (segment.p_type != PT_INTERP) continue;
    const auto* text = reinterpret_cast<const char*>(image_.data() + segment.p_offset);
    return {text, strnlen(text, segment.p_filesz)};
  }
  return "";
}

std::vector<std::string> ElfFile::DynamicStrings(int64_t tag) const {
  const ElfSection* section = FindSection(".dynamic");
  if (section == nullptr) return {};
  std::vector<std::string> values;
  Elf_Data* entries = elf_getdata(section->handle, nullptr);
  GElf_Dyn entry;
  for (int i = 0; gelf_getdyn(entries, i, &entry) != nullptr; ++i) {
    if (entry.d_tag != tag) continue;
    values.emplace_back(
        absl::NullSafeStringView(elf_strptr(elf(), section->header.sh_link, entry.d_un.d_val)));
  }
  return values;
}

bool ElfFile::Exports(absl::string_view name) const {
  const ElfSection* section = FindSection(".dynsym");
  if (section == nullptr) return false;
  Elf_Data* symbols = elf_getdata(section->handle, nullptr);
  GElf_Sym symbol;
  for (int i = 0; gelf_getsym(symbols, i, &symbol) != nullptr; ++i) {
    const char* defined = elf_strptr(elf(), section->header.sh_link, symbol.st_name);
    if (symbol.st_shndx != SHN_UNDEF && absl::NullSafeStringView(defined) == name) return true;
  }
  return false;
}

}  // namespace tracer
