#include "target/signals.h"

#include <sys/prctl.h>
#include <sys/signalfd.h>

#include "base/exit_codes.h"
#include "base/status.h"

namespace tracer {

int ShellExitCode(int exit_code) { return exit_code < 0 ? kExitSignalBase - exit_code : exit_code; }

int DieIfSignalled(int exit_code) {
  const int fatal = exit_code < 0 ? -exit_code : SIGINT;
  if (exit_code < 0) {
    // Our core would replace the command's.
    prctl(PR_SET_DUMPABLE, 0);
    std::signal(fatal, SIG_DFL);
    kill(getpid(), fatal);
  }
  sigset_t unblocked;
  sigemptyset(&unblocked);
  sigaddset(&unblocked, fatal);
  pthread_sigmask(SIG_UNBLOCK, &unblocked, nullptr);
  // The first process of a container survives its own signals.
  return ShellExitCode(exit_code);
}

absl::StatusOr<SignalWatch> SignalWatch::Start() {
  SignalWatch watch;
  // With SIGCHLD ignored, a child's exit status would be thrown away.
  struct sigaction by_default {};
  sigaction(SIGCHLD, &by_default, &watch.original_on_child_);

  sigset_t watched;
  sigemptyset(&watched);
  for (const int signal : {SIGINT, SIGTERM, SIGQUIT}) sigaddset(&watched, signal);
  struct sigaction on_hangup {};
  sigaction(SIGHUP, nullptr, &on_hangup);
  if (on_hangup.sa_handler != SIG_IGN) sigaddset(&watched, SIGHUP);

  // A failed write must be an error to handle, not the end of the tracer.
  sigset_t blocked = watched;
  sigaddset(&blocked, SIGPIPE);
  sigaddset(&blocked, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &blocked, &watch.original_mask_);

  watch.fd_ = UniqueFd(signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!watch.fd_.valid()) return ErrnoError("cannot watch signals");
  return watch;
}

std::optional<StopRequest> SignalWatch::NextRequest() const {
  signalfd_siginfo info{};
  if (read(fd(), &info, sizeof(info)) != sizeof(info)) return std::nullopt;
  return StopRequest{static_cast<int>(info.ssi_signo), info.ssi_code == SI_KERNEL};
}

void SignalWatch::RestoreInChild() const {
  sigaction(SIGCHLD, &original_on_child_, nullptr);
  pthread_sigmask(SIG_SETMASK, &original_mask_, nullptr);
}

}  // namespace tracer
