#include "target/cgroups.h"

#include <mntent.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <memory>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/status.h"
#include "base/text.h"
#include "os/child.h"

namespace tracer {
namespace {

constexpr auto kUnitTypes = std::to_array<absl::string_view>(
    {".service", ".scope", ".slice", ".socket", ".mount", ".swap"});

absl::StatusOr<std::string> HierarchyRoot() {
  const std::unique_ptr<FILE, decltype(&endmntent)> mounts(setmntent("/proc/self/mounts", "re"),
                                                           endmntent);
  while (const mntent* mount = mounts == nullptr ? nullptr : getmntent(mounts.get())) {
    if (mount->mnt_type == absl::string_view("cgroup2")) return mount->mnt_dir;
  }
  return absl::FailedPreconditionError(
      "cgroup v2 is not mounted; give --cgroup the folder of a v1 cgroup, or use -p");
}

// With `top` itself, parents first.
std::vector<std::string> FoldersUnder(const std::string& top) {
  std::vector<std::string> folders = {top};
  for (size_t i = 0; i < folders.size(); ++i) {
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folders[i], error), end; entry != end;
         entry.increment(error)) {
      if (entry->is_directory(error)) folders.push_back(entry->path());
    }
  }
  return folders;
}

bool IsCgroup(const std::string& folder) {
  return access((folder + "/cgroup.procs").c_str(), F_OK) == 0;
}

// Only systemd knows aliases, such as sshd.service. Empty if it is not there or has no such unit
// running, as for a unit of a user or of a container.
std::string AskSystemdForCgroup(const std::string& unit) {
  const absl::StatusOr<ChildResult> answer =
      RunToEnd({.command = {"systemctl", "show", "--property=ControlGroup", "--value", "--", unit},
                .user = std::nullopt});
  return answer.ok() ? std::string(absl::StripAsciiWhitespace(answer->output)) : "";
}

// systemd puts _ before a name that might clash with the kernel's files, such as cpu.service.
absl::string_view UnitOfFolder(absl::string_view folder) {
  return absl::StripPrefix(FileName(folder), "_");
}

// Undoes systemd-escape: "a\x2db" becomes "a-b".
std::string UnescapeUnit(absl::string_view name) {
  constexpr size_t kEscapeLength = 4;
  std::string plain;
  while (!name.empty()) {
    std::string byte;
    const bool is_escape =
        absl::StartsWith(name, "\\x") && absl::CUnescape(name.substr(0, kEscapeLength), &byte);
    plain += is_escape ? byte[0] : name[0];
    name = absl::ClippedSubstr(name, is_escape ? kEscapeLength : 1);
  }
  return plain;
}

}  // namespace

absl::StatusOr<std::string> FindCgroup(const std::string& path) {
  if (IsCgroup(path)) return path;
  ASSIGN_OR_RETURN(const std::string root, HierarchyRoot());
  const std::string folder = absl::StrCat(root, absl::StartsWith(path, "/") ? "" : "/", path);
  if (IsCgroup(folder)) return folder;
  return absl::NotFoundError(absl::StrCat("there is no cgroup ", path, "; give a folder under ",
                                          root, ", or the path in /proc/PID/cgroup"));
}

absl::StatusOr<std::string> FindCgroupOfUnit(const std::string& unit) {
  ASSIGN_OR_RETURN(const std::string root, HierarchyRoot());
  const auto has_type = [](absl::string_view name) {
    return std::ranges::any_of(kUnitTypes,
                               [name](auto type) { return absl::EndsWith(name, type); });
  };
  const std::string name = has_type(unit) ? unit : unit + ".service";
  if (const std::string path = AskSystemdForCgroup(name); !path.empty() && IsCgroup(root + path)) {
    return root + path;
  }
  std::vector<std::string> found;
  std::vector<std::string> others;
  for (const std::string& folder : FoldersUnder(root)) {
    if (UnescapeUnit(UnitOfFolder(folder)) == UnescapeUnit(name)) {
      // The system's unit, rather than a user's or a container's.
      if (absl::StartsWith(folder, root + "/system.slice/")) return folder;
      found.push_back(folder);
    } else if (has_type(folder)) {
      others.emplace_back(UnitOfFolder(folder));
    }
  }
  if (found.size() == 1) return found[0];
  if (!found.empty()) {
    return absl::InvalidArgumentError(absl::StrCat("several units are called ", name, " (",
                                                   FirstFew(found), "); give one to --cgroup"));
  }
  const std::vector<std::string> near = NearNames(name, others);
  return absl::NotFoundError(absl::StrCat(
      "no unit called ", name, " is running; ",
      near.empty() ? "see 'systemctl list-units'" : absl::StrCat("did you mean ", near[0], "?")));
}

uint64_t CgroupId(const std::string& folder) {
  struct stat status {};
  stat(folder.c_str(), &status);
  return status.st_ino;
}

std::optional<std::set<pid_t>> ProcessesInCgroup(const std::string& folder) {
  if (!IsCgroup(folder)) return std::nullopt;
  std::set<pid_t> pids;
  for (const std::string& cgroup : FoldersUnder(folder)) {
    const std::string listing = ReadFile(cgroup + "/cgroup.procs").value_or("");
    for (const absl::string_view line : absl::StrSplit(listing, '\n')) {
      // A process outside our PID namespace shows as 0.
      if (pid_t pid = 0; absl::SimpleAtoi(line, &pid) && pid != 0) pids.insert(pid);
    }
  }
  pids.erase(getpid());
  return pids;
}

}  // namespace tracer
