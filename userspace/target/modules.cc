#include "target/modules.h"

#include <elf.h>
#include <fcntl.h>

#include <filesystem>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/status.h"
#include "binary/debug_file.h"
#include "target/linked_libraries.h"
#include "target/proc.h"

namespace tracer {
namespace {

constexpr absl::string_view kDeleted = " (deleted)";

struct Mapping {
  std::string addresses;  // As map_files names them.
  std::string path;
};

// The first mapping of code from each file.
absl::StatusOr<std::vector<Mapping>> CodeMappings(pid_t thread) {
  ASSIGN_OR_RETURN(const std::string maps, ReadFile(ProcPath(thread, "maps")));
  std::vector<Mapping> mappings;
  absl::flat_hash_set<std::pair<absl::string_view, absl::string_view>> seen;
  for (const absl::string_view line : absl::StrSplit(maps, '\n')) {
    // "start-end permissions offset device inode   path"
    const std::vector<absl::string_view> fields = absl::StrSplit(line, absl::MaxSplits(' ', 5));
    if (fields.size() < 6 || !absl::StrContains(fields[1], 'x')) continue;
    const std::pair<absl::string_view, absl::string_view> ends = absl::StrSplit(fields[0], '-');
    const absl::string_view path = absl::StripLeadingAsciiWhitespace(fields[5]);
    uint64_t start = 0;
    uint64_t end = 0;
    if (absl::StartsWith(path, "/") && absl::SimpleHexAtoi(ends.first, &start) &&
        absl::SimpleHexAtoi(ends.second, &end) && seen.emplace(fields[3], fields[4]).second) {
      mappings.push_back({absl::StrCat(absl::Hex(start), "-", absl::Hex(end)), std::string(path)});
    }
  }
  return mappings;
}

UniqueFd Locate(const std::string& path) {
  return UniqueFd(open(path.c_str(), O_PATH | O_CLOEXEC));
}

// map_files leads to the very file, but needs a capability that a file still in place does not.
UniqueFd LocateMapped(pid_t thread, const Mapping& mapping) {
  UniqueFd file = Locate(ProcPath(thread, "map_files/" + mapping.addresses));
  return file.valid() ? std::move(file) : Locate(ProcPath(thread, "root" + mapping.path));
}

// Overlays of one file differ in their device, and in the high half of the inode number.
bool IsSameFile(const ElfFile& known, int fd) {
  const FileStamp& stamp = known.stamp();
  const FileStamp other = FileStamp::Of(fd);
  if (stamp == other) return true;
  if (static_cast<uint32_t>(stamp.inode ^ other.inode) != 0 || stamp.size != other.size ||
      stamp.modified_ns != other.modified_ns || known.WasOverwritten()) {
    return false;
  }
  const absl::StatusOr<ElfFile> file = ElfFile::Open(PathOfDescriptor(fd), "");
  return file.ok() && file->image() == known.image();
}

}  // namespace

void ModuleCache::FindNames(Module& module, const std::string& root, Use use) {
  const bool selected = options_.wants_names &&
                        options_.wants_names(module, use != Use::kLibrary) &&
                        !(use == Use::kHelper && module.IsSystemProgram());
  DebugSearch search{root, options_.debug_files};
  if (selected && std::getenv("DEBUGINFOD_URLS") != nullptr) {
    search.download = [this](const std::string& build_id) {
      std::string path;
      RunAs(options_.user, [&] {
        path = DownloadDebugFile(build_id);
        return absl::OkStatus();
      }).IgnoreError();
      return path;
    };
  }
  DebugFile found = FindDebugFile(module.file(), module.path(), search);
  if (!selected) found.mismatched.clear();
  for (const std::string& path : found.mismatched) {
    warnings_.push_back(absl::StrCat(path, " is not used, since it is from another build than ",
                                     module.path(), "; install the one that matches"));
  }
  if (!found.file) return;
  used_debug_files_.insert(found.path);
  module.UseDebugFile(*std::move(found.file));
}

absl::StatusOr<const Module*> ModuleCache::Open(int fd, const std::string& path,
                                                const std::string& root, Use use) {
  for (const auto& module : modules_) {
    if (IsSameFile(module->file(), fd)) return module.get();
  }
  ASSIGN_OR_RETURN(
      std::unique_ptr<Module> module,
      Module::Open(PathOfDescriptor(fd), std::string(absl::StripSuffix(path, kDeleted))));
  FindNames(*module, root, use);
  return modules_.emplace_back(std::move(module)).get();
}

absl::StatusOr<std::vector<MappedModule>> ModuleCache::OfProcess(pid_t thread, bool named) {
  const std::string root = ProcPath(thread, "root");
  std::vector<MappedModule> modules(1);
  modules[0].file = Locate(ProcPath(thread, "exe"));
  if (!modules[0].file.valid()) {
    return WithRemedy(ErrnoError("cannot find the program of process ", thread),
                      "use sudo, or add CAP_SYS_PTRACE");
  }
  std::error_code ignored;
  const std::string path = std::filesystem::read_symlink(ProcPath(thread, "exe"), ignored);
  ASSIGN_OR_RETURN(modules[0].module,
                   Open(modules[0].file.get(), path, root, named ? Use::kProgram : Use::kHelper));

  ASSIGN_OR_RETURN(const std::vector<Mapping> mappings, CodeMappings(thread));
  for (const Mapping& mapping : mappings) {
    if (mapping.path == path) continue;
    UniqueFd file = LocateMapped(thread, mapping);
    const absl::StatusOr<const Module*> module =
        file.valid() ? Open(file.get(), mapping.path, root, Use::kLibrary)
                     : absl::PermissionDeniedError(absl::StrCat(
                           "cannot reach ", mapping.path,
                           "; use sudo, or add CAP_CHECKPOINT_RESTORE and CAP_DAC_READ_SEARCH"));
    if (module.ok()) {
      modules.push_back({*module, std::move(file)});
    } else if (!absl::IsInvalidArgument(module.status()) && FindLiveThread(thread)) {
      // Not for the files of a JIT, which are no ELF files.
      warnings_.push_back(absl::StrCat("a library is left out: ", module.status().message()));
    }
  }
  return modules;
}

absl::StatusOr<const Module*> ModuleCache::OpenPath(const std::string& path, Use use) {
  const UniqueFd file = Locate(path);
  if (!file.valid()) {
    return WithRemedy(ErrnoError("cannot read ", path), "check the path and its permissions");
  }
  std::error_code ignored;
  return Open(file.get(), std::filesystem::read_symlink(PathOfDescriptor(file.get()), ignored), "",
              use);
}

absl::StatusOr<const Module*> ModuleCache::OfFile(const std::string& path) {
  return OpenPath(path, Use::kProgram);
}

absl::StatusOr<std::vector<const Module*>> ModuleCache::OfFileAndLibraries(
    const std::string& path) {
  ASSIGN_OR_RETURN(const Module* first, OfFile(path));
  std::vector<const Module*> modules = {first};
  if (first->file().DynamicStrings(DT_NEEDED).empty()) return modules;

  const absl::StatusOr<std::vector<std::string>> paths =
      LinkedLibraries(first->path(), options_.user);
  if (!paths.ok()) {
    warnings_.push_back(absl::StrCat("its libraries are left out: ", paths.status().message()));
    return modules;
  }
  for (const std::string& library_path : *paths) {
    const absl::StatusOr<const Module*> library = OpenPath(library_path, Use::kLibrary);
    library.ok()
        ? modules.push_back(*library)
        : warnings_.push_back(absl::StrCat("a library is left out: ", library.status().message()));
  }
  return modules;
}

std::vector<const Module*> ModuleCache::All() const {
  std::vector<const Module*> readable;
  for (const auto& module : modules_) {
    if (!module->file().WasOverwritten()) readable.push_back(module.get());
  }
  return readable;
}

std::vector<std::string> ModuleCache::UnusedDebugFiles() const {
  std::vector<std::string> unused = options_.debug_files;
  std::erase_if(unused,
                [this](const std::string& path) { return used_debug_files_.contains(path); });
  return unused;
}

}  // namespace tracer
