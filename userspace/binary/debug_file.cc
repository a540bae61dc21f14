#include "binary/debug_file.h"

#include <elfutils/debuginfod.h>
#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "base/files.h"
#include "base/limits.h"
#include "base/status.h"
#include "binary/bytes.h"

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

std::string PathOfBuildId(absl::string_view id) {
  return absl::StrCat(kDebugFolder, "/.build-id/", id.substr(0, 2), "/", absl::ClippedSubstr(id, 2),
                      ".debug");
}

// The one place outside its root where a target may send us: the administrator fills it.
bool IsInDebugFolder(const std::filesystem::path& path) {
  return path == path.lexically_normal() &&
         path.string().starts_with(absl::StrCat(kDebugFolder, "/"));
}

// The places that gdb looks in.
std::vector<std::string> UsualPaths(const ElfFile& file, const std::string& path) {
  std::vector<std::string> paths;
  if (const std::string id = file.BuildId(); !id.empty()) paths.push_back(PathOfBuildId(id));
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

// The section .gnu_debugdata contains an ELF file, compressed with xz.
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

// dwz and compilers write these as object files.
std::optional<ElfFile> OpenDwarfFile(const UniqueFd& located) {
  absl::StatusOr<ElfFile> file = ElfFile::Open(located, "", ElfFile::Kind::kAny);
  return file.ok() ? std::optional(*std::move(file)) : std::nullopt;
}

class DebugFileFinder {
 public:
  DebugFileFinder(const ElfFile& file, const DebugSearch& search) : file_(file), search_(search) {}

  FoundDebugFiles Run(const std::string& path) {
    if (!TryGiven() && !IsUnstripped() && !TryUsualPaths(path) && !TryDownload())
      found_.files.own = UnpackMiniDebugInfo(file_);
    const ElfFile& dwarf = found_.files.own ? *found_.files.own : file_;
    FindCommon(dwarf);
    // Every skeleton of a split unit needs this section.
    if (dwarf.FindSection(".debug_addr") != nullptr) FindSplit(search_.root.AsSeenInside(path));
    return std::move(found_);
  }

 private:
  bool IsUnstripped() const {
    return file_.FindSection(".symtab") != nullptr && file_.FindSection(".debug_info") != nullptr;
  }

  // `located` was found in `root`.
  bool Try(const RootFolder& root, const UniqueFd& located, const std::string& path) {
    absl::StatusOr<ElfFile> debug = ElfFile::Open(located, path);
    if (!debug.ok()) return false;
    if (!BelongsTo(*debug, file_)) {
      found_.mismatched.push_back(path);
      return false;
    }
    found_ = {{*std::move(debug)}, path};
    root_of_dwarf_ = &root;
    return true;
  }

  bool TryGiven() {
    const bool any = std::ranges::any_of(search_.given, [this](const std::string& path) {
      return Try(our_root_, Locate(path), path);
    });
    found_.mismatched.clear();  // They may be for other modules.
    return any;
  }

  bool TryUsualPaths(const std::string& path) {
    return std::ranges::any_of(
        UsualPaths(file_, search_.root.AsSeenInside(path)), [this](const std::string& usual) {
          return Try(search_.root, search_.root.Locate(usual), usual) ||
                 (IsInDebugFolder(usual) && Try(our_root_, our_root_.Locate(usual), usual));
        });
  }

  bool TryDownload() {
    const std::string build_id = file_.BuildId();
    if (!search_.download || build_id.empty() || file_.FindSection(".symtab") != nullptr)
      return false;
    const std::string path = search_.download(build_id);
    return Try(our_root_, Locate(path), path);
  }

  void FindCommon(const ElfFile& dwarf) {
    const absl::string_view link = dwarf.SectionBytes(kCommonDwarfLink);
    const std::string name(StringAt(link, 0));
    const std::string id = absl::BytesToHexString(absl::ClippedSubstr(link, name.size() + 1));
    if (id.empty()) return;
    const auto matches = [&](const UniqueFd& located) {
      std::optional<ElfFile> common = OpenDwarfFile(located);
      if (common && common->BuildId() == id) found_.files.common = std::move(common);
      return found_.files.common.has_value();
    };
    const std::filesystem::path beside = root_of_dwarf_->AsSeenInside(PathOfOpenFile(dwarf.fd()));
    for (const std::string& path : {PathOfBuildId(id), (beside.parent_path() / name).string()}) {
      if (matches(root_of_dwarf_->Locate(path)) ||
          (IsInDebugFolder(path) && matches(our_root_.Locate(path)))) {
        return;
      }
    }
    if (search_.download && matches(Locate(search_.download(id)))) return;
    found_.files.missing_common = name;
  }

  // There may be thousands of .dwo files, so each is opened only when its unit is wanted.
  void FindSplit(const std::filesystem::path& path) {
    const auto add_package = [this](const RootFolder& root, const std::string& owner) {
      if (std::optional<ElfFile> package = OpenDwarfFile(root.Locate(owner + ".dwp")))
        found_.files.packages.push_back(*std::move(package));
    };
    add_package(search_.root, path);
    add_package(search_.root, absl::StrCat(kDebugFolder, path.string()));
    if (found_.files.own) {
      add_package(*root_of_dwarf_,
                  root_of_dwarf_->AsSeenInside(PathOfOpenFile(found_.files.own->fd())));
    }
    const auto root =
        std::make_shared<RootFolder>(PathOfDescriptor(search_.root.Locate("/").get()));
    found_.files.open_split_file = [root, folder = path.parent_path()](const std::string& name) {
      return OpenDwarfFile(root->Locate(folder / name));
    };
  }

  const ElfFile& file_;
  const DebugSearch& search_;
  const RootFolder our_root_;
  const RootFolder* root_of_dwarf_ = &search_.root;
  FoundDebugFiles found_;
};

}  // namespace

FoundDebugFiles FindDebugFiles(const ElfFile& file, const std::string& path,
                               const DebugSearch& search) {
  return DebugFileFinder(file, search).Run(path);
}

absl::StatusOr<std::unique_ptr<Module>> OpenWithDebugFile(const std::string& path) {
  ASSIGN_OR_RETURN(std::unique_ptr<Module> module, Module::Open(path, path));
  std::error_code ignored;
  module->UseDebugFiles(
      FindDebugFiles(module->file(), std::filesystem::absolute(path, ignored), {RootFolder()})
          .files);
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
