#pragma once

#include <condition_variable>
#include <functional>
#include <future>
#include <optional>

#include "absl/status/status.h"
#include "base/clock.h"
#include "base/mutex.h"

namespace tracer {

// Lets a thread that waits for another's work run the tasks that only it can.
class Errands {
 public:
  // These two are for the thread that works.
  absl::Status Ask(const std::function<absl::Status()>& task) {
    std::packaged_task<absl::Status()> errand(task);
    std::future<absl::Status> result = errand.get_future();
    {
      const MutexLock lock(mutex_);
      asked_ = std::move(errand);
      changed_.notify_one();
    }
    return result.get();
  }
  void Finish() {
    const MutexLock lock(mutex_);
    is_finished_ = true;
    changed_.notify_one();
  }

  // Returns false at the deadline, which is on the monotonic clock.
  bool RunUntilFinished(std::optional<uint64_t> deadline_ns) {
    const MutexLock lock(mutex_);
    while (!std::exchange(is_finished_, false)) {
      const uint64_t now_ns = MonotonicNs();
      if (asked_.valid()) {
        std::exchange(asked_, {})();
      } else if (!deadline_ns) {
        changed_.wait(mutex_);
      } else if (now_ns < *deadline_ns) {
        changed_.wait_for(mutex_, std::chrono::nanoseconds(*deadline_ns - now_ns));
      } else {
        return false;
      }
    }
    return true;
  }

 private:
  Mutex mutex_;
  std::condition_variable_any changed_;
  std::packaged_task<absl::Status()> asked_ ABSL_GUARDED_BY(mutex_);
  bool is_finished_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace tracer
