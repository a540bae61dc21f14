#pragma once

#include <csignal>
#include <optional>

#include "absl/status/statusor.h"
#include "base/unique_fd.h"

namespace tracer {

// A shell ends its loop on Ctrl-C only if the program dies of the signal; exit status 130 will not
// do. So that death has an exit code of its own, until main carries it out.
constexpr int kDeathByInterrupt = -SIGINT;

// What we end with when a signal has ended the command: 128 + N, or kDeathByInterrupt.
int ExitCodeAfter(int signal);

// As a shell shows an exit code.
int ShellExitCode(int exit_code);

// For the very end of the program. Dies of SIGINT if `exit_code` says so, or if a Ctrl-C came too
// late for anything to answer it. Otherwise returns the status to exit with.
int DieIfInterrupted(int exit_code);

struct StopRequest {
  int signal = 0;
  bool from_terminal = false;  // A launched program then has it too.
};

// Turns signals into events on a descriptor. Make it before any thread, which inherits its mask.
class SignalWatch {
 public:
  static absl::StatusOr<SignalWatch> Start();

  // Readable after a request to stop.
  int fd() const { return fd_.get(); }

  // Does not wait.
  std::optional<StopRequest> NextRequest() const;

  // Gives a child the signal state that this process started with. Safe between fork and exec.
  void RestoreInChild() const;

 private:
  SignalWatch() = default;

  UniqueFd fd_;
  sigset_t original_mask_{};
  struct sigaction original_on_child_ {};
};

}  // namespace tracer
