#pragma once

#include <sys/types.h>

#include <csignal>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "os/exec.h"
#include "os/signals.h"
#include "os/user.h"

namespace tracer {

// A command that is held, through ptrace, until it is released. If the tracer dies, the kernel
// releases it. One that is still held when this object goes has run none of its code, and is
// killed.
class LaunchedProcess {
 public:
  // Harmless if the tracer dies while it is pending: by default it is ignored.
  static constexpr int kHoldSignal = SIGURG;

  // Returns with the process held at the first instruction of its program or loader. An error
  // carries exit status 126 or 127 if the command cannot run.
  static absl::StatusOr<std::unique_ptr<LaunchedProcess>> Start(
      const std::vector<std::string>& command, const std::optional<User>& user,
      const std::vector<std::string>& environment_changes, const SignalWatch& signals,
      const Streams& streams);

  explicit LaunchedProcess(pid_t pid);
  LaunchedProcess(const LaunchedProcess&) = delete;
  LaunchedProcess& operator=(const LaunchedProcess&) = delete;
  ~LaunchedProcess();

  pid_t pid() const { return pid_; }

  // Readable once it has exited.
  int exit_fd() const { return exit_fd_.get(); }

  // Lets it run until the kernel sends it kHoldSignal.
  absl::Status RunUntilSignalled();

  void Release();

  // Its exit status, or ExitCodeAfter(signal). Nothing while it runs.
  std::optional<int> PollExitCode();

 private:
  // Passes on signals until `wanted` accepts a stop. False if the process ended instead.
  bool WaitForStop(const std::function<bool(int wait_status)>& wanted);

  pid_t pid_;
  UniqueFd exit_fd_;
  bool held_ = true;
  std::optional<int> exit_code_;
};

}  // namespace tracer
