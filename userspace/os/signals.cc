#include "os/signals.h"

#include <sys/signalfd.h>

#include "base/exit_codes.h"
#include "base/status.h"

namespace tracer {

int ExitCodeAfter(int signal) {
  return signal == SIGINT ? kDeathByInterrupt : kExitSignalBase + signal;
}

int ShellExitCode(int exit_code) {
  return exit_code == kDeathByInterrupt ? kExitSignalBase + SIGINT : exit_code;
}

int DieIfInterrupted(int exit_code) {
  if (exit_code == kDeathByInterrupt) {
    std::signal(SIGINT, SIG_DFL);
    kill(getpid(), SIGINT);
  }
  sigset_t unblocked;
  sigemptyset(&unblocked);
  sigaddset(&unblocked, SIGINT);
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
