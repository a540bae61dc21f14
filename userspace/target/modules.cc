#include "target/modules.h"

#include <elf.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/status.h"
#include "binary/debug_file.h"
#include "target/linked_libraries.h"
#include "target/proc.h"

namespace tracer {
namespace {

constexpr absl::string_view kDeleted = " (deleted)";

bool IsSameFile(const ElfFile& known, int fd) {
  const FileStamp& stamp = known.stamp();
  const FileStamp other = FileStamp::Of(fd);
  if (stamp == other) return true;
  if (!stamp.MayBeOverlayOf(other) || known.WasOverwritten()) return false;
  const absl::StatusOr<ElfFile> file = ElfFile::Open(PathOfDescriptor(fd), "");
  return file.ok() && file->image() == known.image();
}

void PutProgramBeforeLoader(std::vector<MappedModule>& modules) {
  if (!modules[0].module->IsLoader()) return;
  const auto program = std::ranges::find_if(
      modules, [](const MappedModule& mapped) { return mapped.module->IsProgram(); });
  if (program != modules.end()) std::swap(modules[0], *program);
}

}  // namespace

void ModuleCache::FindNames(Entry& entry, const RootFolder& root, Use use) const {
  Module& module = *entry.module;
  const bool is_program = module.IsProgram() || (use.is_executable && !module.IsLoader());
  const bool selected = options_.wants_names && options_.wants_names(module, is_program) &&
                        (use.is_named || !module.IsSystemProgram());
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
  FoundDebugFiles found = FindDebugFiles(module.file(), module.path(), search);
  if (!selected) found.mismatched.clear();
  for (const std::string& path : found.mismatched) {
    entry.warnings.push_back(absl::StrCat(path,
                                          " is not used, since it is from another build than ",
                                          module.path(), "; install the one that matches"));
  }
  entry.debug_file = found.path;
  module.UseDebugFiles(std::move(found.files));
}

absl::StatusOr<const Module*> ModuleCache::Open(int fd, const std::string& path,
                                                const RootFolder& root, Use use) {
  const std::string name(absl::StripSuffix(path, kDeleted));
  auto entry = std::ranges::find_if(entries_, [&](const Entry& known) {
    return IsSameFile(known.module->file(), fd) &&
           (!known.is_guess || known.module->path() == name);
  });
  if (entry == entries_.end()) {
    ASSIGN_OR_RETURN(ElfFile file, ElfFile::Open(PathOfDescriptor(fd), name));
    entry = entries_.insert(
        entry, {std::make_unique<Module>(name, root.AsSeenInside(name), std::move(file))});
    FindNames(*entry, root, use);
  }
  entry->idle_rounds = 0;
  if (!use.is_guess && std::exchange(entry->is_guess, false)) {
    std::ranges::move(entry->warnings, std::back_inserter(warnings_));
    std::erase(unused_debug_files_, entry->debug_file);
  }
  return entry->module.get();
}

absl::StatusOr<std::vector<MappedModule>> ModuleCache::OfProcess(pid_t thread, bool named) {
  const RootFolder root(ProcPath(thread, "root"));
  std::vector<MappedModule> modules(1);
  modules[0].file = Locate(ProcPath(thread, "exe"));
  if (!modules[0].file.valid()) {
    return WithRemedy(ErrnoError("cannot find the program of process ", thread),
                      "use sudo, or add CAP_SYS_PTRACE");
  }
  std::error_code ignored;
  const std::string path = std::filesystem::read_symlink(ProcPath(thread, "exe"), ignored);
  ASSIGN_OR_RETURN(modules[0].module, Open(modules[0].file.get(), path, root,
                                           {.is_executable = true, .is_named = named}));

  ASSIGN_OR_RETURN(const std::vector<Mapping> mappings, MappingsOf(thread));
  for (const Mapping& mapping : mappings) {
    // Any part of it will do, but code is the surest.
    if (mapping.path == path && (mapping.is_executable || !modules[0].placement))
      modules[0].placement = PlacementOf(modules[0].module->file(), mapping, mappings);
    if (mapping.path == path && mapping.is_executable) break;
  }
  for (const Mapping* mapping : FilesThatMayContainCode(mappings)) {
    if (mapping->path == path) continue;
    UniqueFd file = Locate(PathOfMapping(thread, *mapping));
    const bool was_just_unmapped = !file.valid() && errno == ENOENT;
    // A file that is still in place needs no capability.
    if (!file.valid()) file = root.Locate(root.AsSeenInside(mapping->path));
    if (!file.valid() && was_just_unmapped) continue;
    const absl::StatusOr<const Module*> module =
        file.valid() ? Open(file.get(), mapping->path, root, {.is_named = named})
                     : absl::PermissionDeniedError(absl::StrCat(
                           "cannot reach ", mapping->path,
                           "; use sudo, or add CAP_CHECKPOINT_RESTORE and CAP_DAC_READ_SEARCH"));
    if (module.ok()) {
      std::optional<Placement> placement = PlacementOf((*module)->file(), *mapping, mappings);
      if (mapping->is_executable || (placement && !placement->replaced.empty()))
        modules.push_back({*module, std::move(file), std::move(placement)});
    } else if (mapping->is_executable && !absl::IsInvalidArgument(module.status()) &&
               FindLiveThread(thread)) {
      // Not for the files of a JIT, which are no ELF files.
      warnings_.push_back(absl::StrCat("a library is left out: ", module.status().message()));
    }
  }
  PutProgramBeforeLoader(modules);
  return modules;
}

absl::StatusOr<const Module*> ModuleCache::OpenPath(const std::string& path, Use use) {
  const UniqueFd file = Locate(path);
  if (!file.valid()) {
    return WithRemedy(ErrnoError("cannot read ", path), "check the path and its permissions");
  }
  return Open(file.get(), PathOfOpenFile(file.get()), RootFolder(), use);
}

absl::StatusOr<const Module*> ModuleCache::OfFile(const std::string& path) {
  return OpenPath(path, {.is_executable = true, .is_named = true});
}

absl::StatusOr<std::vector<const Module*>> ModuleCache::OfFileAndLibraries(
    const std::string& path) {
  ASSIGN_OR_RETURN(const Module* first, OfFile(path));
  std::vector<const Module*> modules = {first};
  std::ranges::move(AddLibraries({}, modules), std::back_inserter(warnings_));
  return modules;
}

std::vector<const Module*> ModuleCache::WithGuessedLibraries(const Module& program) {
  std::vector<const Module*> modules = {&program};
  AddLibraries({.is_guess = true}, modules);
  return modules;
}

std::vector<std::string> ModuleCache::AddLibraries(Use use, std::vector<const Module*>& modules) {
  if (modules[0]->file().DynamicStrings(DT_NEEDED).empty()) return {};
  const absl::StatusOr<std::vector<std::string>> paths =
      LinkedLibraries(*modules[0], options_.user);
  if (!paths.ok()) return {absl::StrCat("its libraries are left out: ", paths.status().message())};
  std::vector<std::string> warnings;
  for (const std::string& library_path : *paths) {
    const absl::StatusOr<const Module*> library = OpenPath(library_path, use);
    if (!library.ok()) {
      warnings.push_back(absl::StrCat("a library is left out: ", library.status().message()));
    } else if (std::ranges::count(modules, *library) == 0) {  // musl lists itself twice.
      modules.push_back(*library);
    }
  }
  return warnings;
}

std::vector<const Module*> ModuleCache::All() const {
  std::vector<const Module*> readable;
  for (const Entry& entry : entries_) {
    if (!entry.is_guess && !entry.module->file().WasOverwritten())
      readable.push_back(entry.module.get());
  }
  return readable;
}

ModuleSet ModuleCache::FindSurplus(const ModuleSet& in_use) {
  // Samples in a module may still be on their way just after its last process has ended.
  constexpr uint32_t kLeastIdleRounds = 2;
  constexpr size_t kMostIdleKept = 64;
  std::vector<const Entry*> idle;
  for (Entry& entry : entries_) {
    entry.idle_rounds = in_use.contains(entry.module.get()) ? 0 : entry.idle_rounds + 1;
    if (entry.idle_rounds >= kLeastIdleRounds) idle.push_back(&entry);
  }
  std::ranges::stable_sort(idle, {}, &Entry::idle_rounds);
  ModuleSet surplus;
  size_t kept = 0;
  for (const Entry* entry : idle) {
    const ElfFile& file = entry->module->file();
    if (entry->is_guess || file.WasDeleted() || file.WasOverwritten() || ++kept > kMostIdleKept)
      surplus.insert(entry->module.get());
  }
  return surplus;
}

void ModuleCache::Close(const ModuleSet& modules) {
  std::erase_if(entries_, [&](const Entry& entry) { return modules.contains(entry.module.get()); });
}

std::vector<std::pair<const Module*, AddressRange>> ReplacedCodeOf(
    absl::Span<const MappedModule> mapped) {
  std::vector<std::pair<const Module*, AddressRange>> replaced;
  for (const auto& [module, file, placement] : mapped) {
    if (!placement) continue;
    for (const AddressRange& range : placement->replaced) replaced.emplace_back(module, range);
  }
  return replaced;
}

}  // namespace tracer
