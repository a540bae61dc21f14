#include "record/scope.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "base/untrusted_paths.h"
#include "target/cgroups.h"
#include "target/debugger.h"
#include "target/mappings.h"
#include "target/proc.h"

namespace tracer {
namespace {

std::vector<pid_t> ProcessesThatMap(const std::vector<std::string>& paths) {
  std::vector<FileStamp> files;
  files.reserve(paths.size());
  for (const std::string& path : paths) files.push_back(FileStamp::Of(Locate(path).get()));
  const auto is_of_a_file = [&files](const Mapping& mapping) {
    return mapping.is_executable && std::ranges::any_of(files, [&](const FileStamp& file) {
             return file.MayHaveInode(mapping.inode);
           });
  };
  std::vector<pid_t> pids = AllProcesses();
  std::erase_if(pids, [&](pid_t pid) {
    return pid == getpid() || std::ranges::none_of(MappingsOrNone(pid), is_of_a_file);
  });
  return pids;
}

absl::StatusOr<Scope> ScopeOfFiles(const std::vector<std::string>& paths) {
  if (paths.empty()) {
    return absl::InvalidArgumentError("-a needs a file to trace; name it with -m PATH");
  }
  Scope scope;
  for (const std::string& path : paths) {
    std::error_code error;
    scope.files.push_back(std::filesystem::canonical(path, error));
    if (error) {
      return absl::NotFoundError(absl::StrCat("cannot read ", path, ": ", error.message(),
                                              "; with -a, -m takes the path of a file"));
    }
  }
  scope.users_of_files = ProcessesThatMap(scope.files);
  scope.description = absl::StrCat("every process with ", absl::StrJoin(scope.files, ", "));
  return scope;
}

absl::StatusOr<Scope> ScopeOfPids(const ScopeOptions& options) {
  Scope scope;
  absl::Status first_exited;
  for (const pid_t id : options.pids) {
    const absl::StatusOr<pid_t> pid = FindTraceableProcess(id);
    if (absl::IsNotFound(pid.status())) {
      first_exited.Update(pid.status());
      scope.exited.push_back(id);
      continue;
    }
    RETURN_IF_ERROR(pid.status());
    if (std::ranges::count(scope.named, *pid) == 0) scope.named.push_back(*pid);
  }
  if (scope.named.empty()) return first_exited;
  scope.pids = scope.named;
  scope.description = absl::StrCat("pid ", absl::StrJoin(scope.named, ", "));
  if (!options.children) return scope;
  std::ranges::copy(DescendantsOf(scope.named), std::back_inserter(scope.pids));
  scope.description += " and descendants";
  return scope;
}

absl::StatusOr<Scope> ScopeOfCgroup(const ScopeOptions& options) {
  Scope scope;
  const bool by_unit = !options.unit.empty();
  ASSIGN_OR_RETURN(scope.cgroup,
                   by_unit ? FindCgroupOfUnit(options.unit) : FindCgroup(options.cgroup));
  const std::set<pid_t> members = ProcessesInCgroup(scope.cgroup).value_or(std::set<pid_t>());
  std::ranges::copy_if(members, std::back_inserter(scope.pids),
                       [](pid_t pid) { return FindTraceableProcess(pid).ok(); });
  scope.description = by_unit ? "unit " + options.unit : "cgroup " + options.cgroup;
  return scope;
}

}  // namespace

absl::StatusOr<Scope> ResolveScope(const ScopeOptions& options,
                                   const std::vector<std::string>& modules) {
  const auto given = {!options.command.empty(), !options.pids.empty(), !options.cgroup.empty(),
                      !options.unit.empty(), options.system_wide};
  if (std::ranges::count(given, true) == 0) {
    return absl::InvalidArgumentError(
        "no command to trace; give one, as in 'sudo tracer ./app', or attach with -p PID");
  }
  if (std::ranges::count(given, true) > 1) {
    return absl::InvalidArgumentError(
        "there is more than one thing to trace; give only one of a command, -p, --cgroup, --unit "
        "and -a");
  }
  if (options.children && options.pids.empty()) {
    return absl::InvalidArgumentError(
        "--children is for -p; the other scopes take in children anyway, so leave it out");
  }
  if (!options.command.empty()) return Scope();
  if (options.system_wide) return ScopeOfFiles(modules);
  ASSIGN_OR_RETURN(Scope scope,
                   options.pids.empty() ? ScopeOfCgroup(options) : ScopeOfPids(options));
  for (const pid_t pid : scope.pids) {
    const std::optional<std::string> debugger = options.force ? std::nullopt : DebuggerOf(pid);
    if (!debugger) continue;
    return absl::FailedPreconditionError(absl::StrCat(
        *debugger, " is debugging process ", pid,
        ", and its breakpoints would clash with the probes; detach it, or add --force"));
  }
  return scope;
}

}  // namespace tracer
