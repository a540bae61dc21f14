#include "record/scope.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "target/cgroups.h"
#include "target/debugger.h"
#include "target/proc.h"

namespace tracer {
namespace {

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
  scope.description = absl::StrCat("every process with ", absl::StrJoin(scope.files, ", "));
  return scope;
}

absl::StatusOr<Scope> ScopeOfPids(const std::vector<pid_t>& ids) {
  Scope scope;
  for (const pid_t id : ids) {
    ASSIGN_OR_RETURN(const pid_t pid, FindTraceableProcess(id));
    if (std::ranges::count(scope.pids, pid) == 0) scope.pids.push_back(pid);
  }
  scope.description = absl::StrCat("pid ", absl::StrJoin(scope.pids, ", "));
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
  if (!options.command.empty()) return Scope();
  if (options.system_wide) return ScopeOfFiles(modules);
  ASSIGN_OR_RETURN(Scope scope,
                   options.pids.empty() ? ScopeOfCgroup(options) : ScopeOfPids(options.pids));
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
