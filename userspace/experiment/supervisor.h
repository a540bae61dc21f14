// Running other programs so that none outlives the job, or hangs it.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "os/child.h"
#include "os/signals.h"

namespace tracer {

class Deadline {
 public:
  // From now; never, if there is no limit.
  explicit Deadline(std::optional<uint64_t> limit_ns = std::nullopt);

  absl::Status Check() const;

 private:
  std::optional<uint64_t> limit_ns_;
  uint64_t start_ns_;
};

// There may be only one, and it adopts all orphans, so that even a daemon is stopped at the end.
class Supervisor {
 public:
  static absl::StatusOr<std::unique_ptr<Supervisor>> Create();

  explicit Supervisor(SignalWatch signals) : signals_(std::move(signals)) {}
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  ~Supervisor();

  // The child lasts until it is stopped or waited for.
  absl::StatusOr<Child*> Start(const ChildOptions& options);

  // These fail after the deadline, and with ExitCodeAfter(signal) after a signal such as Ctrl-C.
  // `is_done` is asked some hundred times a second, and its errors are passed on.
  absl::Status WaitUntil(const std::function<absl::StatusOr<bool>()>& is_done,
                         const Deadline& deadline, int wakeup_fd = -1);
  // Returns the exit status. What the child left running goes on, unless this fails.
  absl::StatusOr<int> WaitFor(Child& child, const Deadline& deadline);
  absl::StatusOr<int> Run(const ChildOptions& options, const Deadline& deadline);

  // SIGTERM for the child's group, and SIGKILL for what is left after a few seconds.
  void Stop(Child& child);

 private:
  void Forget(const Child& child);

  SignalWatch signals_;
  std::vector<std::unique_ptr<Child>> children_;
};

}  // namespace tracer
