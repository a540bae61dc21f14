#include "target/modules.h"

#include <elf.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <cstring>
#include <filesystem>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/status.h"

namespace tracer {
namespace {

constexpr const char* kSystemLoader = "/lib64/ld-linux-x86-64.so.2";

std::string ProcPath(pid_t pid, absl::string_view entry) {
  return absl::StrCat("/proc/", pid, "/", entry);
}

struct Mapping {
  uint64_t start = 0;
  bool executable = false;
  std::string path;
};

absl::StatusOr<std::vector<Mapping>> FileMappings(pid_t pid) {
  ASSIGN_OR_RETURN(const std::string maps, ReadFile(ProcPath(pid, "maps")));
  std::vector<Mapping> mappings;
  for (const absl::string_view line : absl::StrSplit(maps, '\n')) {
    // "start-end permissions offset device inode   path"
    const std::vector<absl::string_view> fields = absl::StrSplit(line, absl::MaxSplits(' ', 5));
    Mapping mapping;
    if (fields.size() < 6 || !absl::SimpleHexAtoi(line.substr(0, line.find('-')), &mapping.start)) {
      continue;
    }
    mapping.executable = absl::StrContains(fields[1], 'x');
    mapping.path = std::string(absl::StripLeadingAsciiWhitespace(fields[5]));
    if (absl::StartsWith(mapping.path, "/")) mappings.push_back(std::move(mapping));
  }
  return mappings;
}

absl::StatusOr<std::unique_ptr<Module>> OpenExecutable(pid_t pid) {
  std::error_code error;
  const std::string link = ProcPath(pid, "exe");
  const std::string path = std::filesystem::read_symlink(link, error);
  if (error) {
    return absl::NotFoundError(absl::StrCat("cannot find the program of process ", pid, ": ",
                                            error.message(), "; check the pid, or use sudo"));
  }
  return Module::Open(link, path);
}

void AddLibrary(const std::string& access_path, const std::string& path, ModuleSet& set) {
  absl::StatusOr<std::unique_ptr<Module>> library = Module::Open(access_path, path);
  if (library.ok()) {
    set.modules.push_back(*std::move(library));
  } else {
    set.warnings.push_back(absl::StrCat("a library is left out: ", library.status().message()));
  }
}

// The system's loader only maps the libraries and lists them. The loader that the file itself
// names could be any program.
absl::StatusOr<std::string> ListLinkedLibraries(std::string path) {
  ASSIGN_OR_RETURN(Pipe output, MakePipe());
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output.write_end.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output.write_end.get(), STDERR_FILENO);
  std::string loader = kSystemLoader;
  std::string list = "--list";
  const std::array<char*, 4> arguments = {loader.data(), list.data(), path.data(), nullptr};
  pid_t child = 0;
  errno = posix_spawn(&child, kSystemLoader, &actions, nullptr, arguments.data(), environ);
  const absl::Status spawned = errno == 0 ? absl::OkStatus() : ErrnoError("cannot run ", loader);
  posix_spawn_file_actions_destroy(&actions);
  RETURN_IF_ERROR(spawned);
  output.write_end.Close();
  absl::StatusOr<std::string> listing = ReadToEnd(output.read_end.get());
  int status = 0;
  waitpid(child, &status, 0);
  if (!listing.ok() || status == 0) return listing;
  return absl::NotFoundError(absl::StripTrailingAsciiWhitespace(*listing));
}

}  // namespace

std::vector<const Module*> ModuleSet::Pointers() const {
  std::vector<const Module*> pointers;
  pointers.reserve(modules.size());
  for (const auto& module : modules) pointers.push_back(module.get());
  return pointers;
}

absl::StatusOr<ModuleSet> ModulesOfProcess(pid_t pid) {
  ModuleSet set;
  ASSIGN_OR_RETURN(set.modules.emplace_back(), OpenExecutable(pid));
  ASSIGN_OR_RETURN(const std::vector<Mapping> mappings, FileMappings(pid));
  absl::flat_hash_set<std::string> seen = {set.modules[0]->path()};
  for (const Mapping& mapping : mappings) {
    if (mapping.executable && seen.insert(mapping.path).second) {
      AddLibrary(ProcPath(pid, "root" + mapping.path), mapping.path, set);
    }
  }
  return set;
}

absl::StatusOr<ModuleSet> ModulesOfFile(const std::string& path, const std::optional<User>& user) {
  std::error_code ignored;
  const std::string real_path = std::filesystem::canonical(path, ignored);
  ModuleSet set;
  ASSIGN_OR_RETURN(set.modules.emplace_back(),
                   Module::Open(path, real_path.empty() ? path : real_path));
  const ElfFile& file = set.modules[0]->file();
  if (file.DynamicStrings(DT_NEEDED).empty()) return set;

  std::string listing;
  const absl::Status listed = RunAs(user, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(listing, ListLinkedLibraries(real_path));
    return absl::OkStatus();
  });
  if (!listed.ok())
    set.warnings.push_back(absl::StrCat("its libraries are left out: ", listed.message()));
  for (absl::string_view line : absl::StrSplit(listing, '\n')) {
    // "\tNAME => PATH (ADDRESS)", or "\tPATH (ADDRESS)".
    line = absl::StripLeadingAsciiWhitespace(line.substr(0, line.rfind(" (0x")));
    if (const size_t arrow = line.find(" => "); arrow != absl::string_view::npos) {
      line.remove_prefix(arrow + std::strlen(" => "));
    }
    if (!absl::StrContains(line, '/')) continue;
    const std::string library = std::filesystem::canonical(std::string(line), ignored);
    AddLibrary(library, library, set);
  }
  return set;
}

absl::StatusOr<std::optional<DynamicLoader>> LoaderOfProcess(pid_t pid) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Module> executable, OpenExecutable(pid));
  ASSIGN_OR_RETURN(const std::vector<Mapping> mappings, FileMappings(pid));
  // So far the kernel has mapped no other file.
  for (const Mapping& mapping : mappings) {
    if (mapping.path == executable->path()) continue;
    ASSIGN_OR_RETURN(std::unique_ptr<Module> loader,
                     Module::Open(ProcPath(pid, "root" + mapping.path), mapping.path));
    return DynamicLoader{std::move(loader), mapping.start};
  }
  return std::nullopt;
}

bool HasSeccompFilter(pid_t pid) {
  return !absl::StrContains(ReadFile(ProcPath(pid, "status")).value_or(""), "\nSeccomp:\t0");
}

}  // namespace tracer
