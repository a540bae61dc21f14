#include "binary/debug_file.h"

#include <elfutils/debuginfod.h>
#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <sys/mman.h>

#include <array>
#include <cstdlib>

#include "absl/cleanup/cleanup.h"
#include "base/files.h"
#include "base/limits.h"
#include "base/status.h"

namespace tracer {
namespace {

constexpr absl::string_view kDebugFolder = "/usr/lib/debug";

bool BelongsTo(const ElfFile& debug, const ElfFile& file) {
  if (const std::string build_id = file.BuildId(); !build_id.empty()) {
    return debug.BuildId() == build_id;
  }
  GElf_Word checksum = 0;
  return dwelf_elf_gnu_debuglink(file.elf(), &checksum) != nullptr &&
         lzma_crc32(debug.image().data(), debug.image().size(), 0) == checksum;
}

// The places that gdb looks in.
std::vector<std::string> UsualPaths(const ElfFile& file, const std::string& path) {
  std::vector<std::string> paths;
  if (const std::string id = file.BuildId(); !id.empty()) {
    paths.push_back(
        absl::StrCat(kDebugFolder, "/.build-id/", id.substr(0, 2), "/", id.substr(2), ".debug"));
  }
  GElf_Word checksum = 0;
  if (const char* link = dwelf_elf_gnu_debuglink(file.elf(), &checksum)) {
    const std::string folder = path.substr(0, path.size() - FileName(path).size());
    const absl::string_view name = FileName(link);
    if (name != FileName(path)) paths.push_back(absl::StrCat(folder, name));
    paths.push_back(absl::StrCat(folder, ".debug/", name));
    paths.push_back(absl::StrCat(kDebugFolder, folder, name));
  }
  return paths;
}

// The section .gnu_debugdata holds an ELF file, compressed with xz.
std::optional<ElfFile> UnpackMiniDebugInfo(const ElfFile& file) {
  const absl::string_view packed = file.SectionBytes(".gnu_debugdata");
  const size_t most_bytes = std::min(kMostUnpackedBytes, kMostExpansion * file.image().size());
  lzma_stream stream{};
  if (packed.empty() || lzma_stream_decoder(&stream, kMostUnpackedBytes, 0) != LZMA_OK) {
    return std::nullopt;
  }
  const absl::Cleanup end = [&stream] { lzma_end(&stream); };
  stream.next_in = reinterpret_cast<const uint8_t*>(packed.data());
  stream.avail_in = packed.size();
  const UniqueFd unpacked(memfd_create("MiniDebugInfo", MFD_CLOEXEC));
  std::array<char, 1 << 16> buffer{};
  for (lzma_ret result = LZMA_OK; result != LZMA_STREAM_END;) {
    stream.next_out = reinterpret_cast<uint8_t*>(buffer.data());
    stream.avail_out = buffer.size();
    result = lzma_code(&stream, LZMA_FINISH);
    if (result > LZMA_STREAM_END || stream.total_out > most_bytes ||
        !WriteAll(unpacked.get(), {buffer.data(), buffer.size() - stream.avail_out}).ok()) {
      return std::nullopt;
    }
  }
  absl::StatusOr<ElfFile> debug = ElfFile::Open(PathOfDescriptor(unpacked.get()), "");
  return debug.ok() ? std::optional(*std::move(debug)) : std::nullopt;
}

}  // namespace

DebugFile FindDebugFile(const ElfFile& file, const std::string& path, const DebugSearch& search) {
  DebugFile found;
  const auto accept = [&](const std::string& root, const std::string& candidate) {
    absl::StatusOr<ElfFile> debug = ElfFile::Open(root + candidate, candidate);
    if (!debug.ok()) return false;
    if (!BelongsTo(*debug, file)) {
      found.mismatched.push_back(candidate);
      return false;
    }
    found = {*std::move(debug), candidate};
    return true;
  };
  for (const std::string& candidate : search.given) {
    if (accept("", candidate)) return found;
  }
  found.mismatched.clear();  // They may be for other modules.
  if (file.FindSection(".symtab") != nullptr && file.FindSection(".debug_info") != nullptr) {
    return found;
  }
  for (const std::string& candidate : UsualPaths(file, path)) {
    if (accept(search.root, candidate) || accept("", candidate)) return found;
  }
  const std::string build_id = file.BuildId();
  if (search.download && !build_id.empty() && file.FindSection(".symtab") == nullptr &&
      accept("", search.download(build_id))) {
    return found;
  }
  found.file = UnpackMiniDebugInfo(file);
  return found;
}

absl::StatusOr<std::unique_ptr<Module>> OpenWithDebugFile(const std::string& path) {
  ASSIGN_OR_RETURN(std::unique_ptr<Module> module, Module::Open(path, path));
  if (DebugFile found = FindDebugFile(module->file(), path, {}); found.file) {
    module->UseDebugFile(*std::move(found.file));
  }
  return module;
}

std::string DownloadDebugFile(const std::string& build_id) {
  const std::unique_ptr<debuginfod_client, decltype(&debuginfod_end)> client(debuginfod_begin(),
                                                                             debuginfod_end);
  char* path = nullptr;
  // A length of 0 says that the ID is in hexadecimal.
  const UniqueFd file(debuginfod_find_debuginfo(
      client.get(), reinterpret_cast<const unsigned char*>(build_id.c_str()), 0, &path));
  const absl::Cleanup free_path = [&path] { std::free(path); };
  return file.valid() ? path : "";
}

}  // namespace tracer
