#include "os/exec.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "base/files.h"
#include "base/status.h"
#include "binary/elf_file.h"

namespace tracer {
namespace {

// The result points into `strings`.
std::vector<char*> NullTerminated(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

std::optional<int> Forked::WaitForExecError() const {
  int error = 0;
  if (read(failure.get(), &error, sizeof(error)) != sizeof(error)) return std::nullopt;
  return error;
}

absl::StatusOr<Forked> ForkAndExec(std::vector<std::string> command,
                                   std::vector<std::string> environment,
                                   const std::function<bool()>& prepare) {
  const std::vector<char*> arguments = NullTerminated(command);
  std::vector<char*> variables = NullTerminated(environment);
  ASSIGN_OR_RETURN(Pipe failure, MakePipe());
  const pid_t pid = fork();
  if (pid < 0) return ErrnoError("cannot start a process");
  if (pid > 0) return Forked{.pid = pid, .failure = std::move(failure.read_end)};
  if (prepare()) {
    environ = variables.data();
    execvp(arguments[0], arguments.data());
  }
  const int error = errno;
  _exit(write(failure.write_end.get(), &error, sizeof(error)) < 0 ? kCannotExecute : kNotFound);
}

UniqueFd OpenPidFd(pid_t pid) {
  return UniqueFd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
}

absl::Status ExplainFailedExec(const std::string& program, int error) {
  // A program whose loader is missing is "not found" too.
  if (error == ENOENT && access(program.c_str(), F_OK) == 0) {
    if (FileName(program) == program) {
      return absl::NotFoundError(
          absl::StrCat("cannot run ", program, ": it is not on the PATH; write ./", program));
    }
    ASSIGN_OR_RETURN(const ElfFile file, ElfFile::Open(program, program));
    return absl::NotFoundError(absl::StrCat("cannot run ", program, ": its loader ",
                                            file.Interpreter(), " is missing; install it"));
  }
  return WithRemedy(absl::ErrnoToStatus(error, absl::StrCat("cannot run ", program)),
                    error == ENOENT ? "give its path (sudo has a PATH of its own)"
                                    : "check that it is a program which this user may run");
}

}  // namespace tracer
