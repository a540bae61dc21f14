#include "os/child.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "base/exit_codes.h"
#include "base/files.h"
#include "base/status.h"
#include "os/exec.h"

namespace tracer {
namespace {

// Between fork and exec.
bool EnterSurroundings(const ChildOptions& options, int null_device) {
  sigset_t none;
  sigemptyset(&none);
  const std::array sources = {options.input, options.output, options.errors};
  for (int target = 0; target < 3; ++target) {
    if (dup2(sources[target] < 0 ? null_device : sources[target], target) < 0) return false;
  }
  if (options.inherited >= 0 && fcntl(options.inherited, F_SETFD, 0) != 0) return false;
  // A change of user clears the signal, so that comes first.
  return setsid() >= 0 && (!options.user || BecomeUser(*options.user)) &&
         prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && sigprocmask(SIG_SETMASK, &none, nullptr) == 0 &&
         (options.confinement == nullptr || options.confinement->Enter());
}

}  // namespace

absl::StatusOr<std::unique_ptr<Child>> Child::Start(const ChildOptions& options) {
  const UniqueFd null_device(open("/dev/null", O_RDWR | O_CLOEXEC));
  ASSIGN_OR_RETURN(const Forked forked,
                   ForkAndExec(options.command, EnvironmentFor(options.user, options.environment),
                               [&] { return EnterSurroundings(options, null_device.get()); }));
  auto child = std::make_unique<Child>(forked.pid);
  if (const std::optional<int> error = forked.WaitForExecError())
    return ExplainFailedExec(options.command[0], *error);
  return child;
}

Child::Child(pid_t pid) : pid_(pid), exit_fd_(OpenPidFd(pid)) {}

Child::~Child() {
  if (!PollExitCode()) kill(-pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

std::optional<int> Child::PollExitCode() const {
  siginfo_t info{};
  if (waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0) return kExitError;
  if (info.si_pid == 0) return std::nullopt;
  return info.si_status + (info.si_code == CLD_EXITED ? 0 : kExitSignalBase);
}

int Child::Wait() const {
  for (pollfd exited{exit_fd(), POLLIN};; poll(&exited, 1, -1)) {
    if (const std::optional<int> exit_code = PollExitCode()) return *exit_code;
  }
}

absl::StatusOr<ChildResult> RunToEnd(ChildOptions options, absl::string_view input) {
  ASSIGN_OR_RETURN(const UniqueFd in, MakeMemoryFile(input));
  ASSIGN_OR_RETURN(const UniqueFd out, MakeMemoryFile());
  ASSIGN_OR_RETURN(const UniqueFd errors, MakeMemoryFile());
  options.input = in.get();
  options.output = out.get();
  options.errors = errors.get();
  ASSIGN_OR_RETURN(const std::unique_ptr<Child> child, Child::Start(options));
  ChildResult result{child->Wait()};
  ASSIGN_OR_RETURN(result.output, ReadFile(PathOfDescriptor(out.get())));
  ASSIGN_OR_RETURN(result.errors, ReadFile(PathOfDescriptor(errors.get())));
  return result;
}

}  // namespace tracer
