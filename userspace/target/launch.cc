#include "target/launch.h"

#include <linux/capability.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "absl/strings/match.h"
#include "base/files.h"
#include "base/status.h"
#include "os/exec.h"
#include "target/proc.h"

namespace tracer {
namespace {

int PtraceEvent(int wait_status) { return wait_status >> 16; }

int ExitCodeOfWait(int wait_status) {
  return WIFSIGNALED(wait_status) ? ExitCodeAfter(WTERMSIG(wait_status)) : WEXITSTATUS(wait_status);
}

}  // namespace

absl::StatusOr<std::unique_ptr<LaunchedProcess>> LaunchedProcess::Start(
    const std::vector<std::string>& command, const std::optional<User>& user,
    const std::vector<std::string>& environment_changes, const SignalWatch& signals,
    const Streams& streams) {
  std::vector<std::string> variables = EnvironmentFor(user, environment_changes);
  std::erase_if(variables, [](const std::string& entry) {
    return entry.starts_with(kHasSudoUser) || absl::StartsWith(entry, kHandedOver);
  });
  ASSIGN_OR_RETURN(Pipe go, MakePipe());
  const auto prepare = [&] {
    go.write_end.Close();
    char byte = 0;
    if (read(go.read_end.get(), &byte, 1) != 1) _exit(kCannotExecute);
    signals.RestoreInChild();
    for (int target = 0; target < 3; ++target) dup2(streams[target], target);
    return !user || BecomeUser(*user);
  };

  // Capabilities from our file made us undumpable, and a child that is cannot be traced.
  if (!HasCapability(CAP_SYS_PTRACE)) prctl(PR_SET_DUMPABLE, 1);
  ASSIGN_OR_RETURN(const Forked forked, ForkAndExec(command, std::move(variables), prepare));
  const pid_t pid = forked.pid;
  auto process = std::make_unique<LaunchedProcess>(pid);
  if (ptrace(PTRACE_SEIZE, pid, nullptr, PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD) != 0) {
    return WithRemedy(ErrnoError("cannot hold the command with ptrace"),
                      "run outside any debugger or sandbox that forbids it");
  }
  RETURN_IF_ERROR(WriteAll(go.write_end.get(), "!"));
  if (process->WaitForStop([](int status) { return PtraceEvent(status) == PTRACE_EVENT_EXEC; })) {
    if (HasCapability(CAP_SYS_PTRACE) || !GrantsPrivileges(ProcPath(pid, "exe"))) return process;
    return absl::PermissionDeniedError(absl::StrCat(
        command[0], " would lose its own privileges; use sudo, or add CAP_SYS_PTRACE"));
  }
  const std::optional<int> error = forked.WaitForExecError();
  if (!error) {
    return WithExitCode(absl::AbortedError("the command was ended before it began"),
                        *process->exit_code_);
  }
  return WithExitCode(ExplainFailedExec(command[0], *error),
                      *error == ENOENT ? kNotFound : kCannotExecute);
}

LaunchedProcess::LaunchedProcess(pid_t pid) : pid_(pid), exit_fd_(OpenPidFd(pid)) {}

LaunchedProcess::~LaunchedProcess() {
  if (!held_ || exit_code_) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

bool LaunchedProcess::WaitForStop(const std::function<bool(int)>& wanted) {
  int status = 0;
  while (TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0)) == pid_ && WIFSTOPPED(status)) {
    if (wanted(status)) return true;
    ptrace(PTRACE_CONT, pid_, nullptr, PtraceEvent(status) == 0 ? WSTOPSIG(status) : 0);
  }
  exit_code_ = ExitCodeOfWait(status);
  return false;
}

absl::Status LaunchedProcess::RunUntilSignalled() {
  uint64_t mask = 0;
  ptrace(PTRACE_GETSIGMASK, pid_, sizeof(mask), &mask);
  uint64_t open_mask = mask & ~(uint64_t{1} << (kHoldSignal - 1));
  ptrace(PTRACE_SETSIGMASK, pid_, sizeof(mask), &open_mask);
  ptrace(PTRACE_CONT, pid_, nullptr, 0);
  if (!WaitForStop([](int status) { return status >> 8 == kHoldSignal; })) {
    return WithExitCode(absl::AbortedError("the command ended while its libraries were loading"),
                        *exit_code_);
  }
  ptrace(PTRACE_SETSIGMASK, pid_, sizeof(mask), &mask);
  return absl::OkStatus();
}

void LaunchedProcess::Release() {
  ptrace(PTRACE_DETACH, pid_, nullptr, 0);
  held_ = false;
}

std::optional<int> LaunchedProcess::PollExitCode() {
  int status = 0;
  // While it runs, waitpid would take the stops that a ThreadHold is waiting for.
  pollfd exited{exit_fd(), POLLIN};
  if (!exit_code_ && poll(&exited, 1, 0) == 1 && waitpid(pid_, &status, 0) == pid_) {
    exit_code_ = ExitCodeOfWait(status);
  }
  return exit_code_;
}

}  // namespace tracer
