#pragma once

#include <csignal>
#include <optional>

#include "absl/status/statusor.h"
#include "base/unique_fd.h"

namespace tracer {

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
