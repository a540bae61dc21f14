#include "base/task_thread.h"

#include <atomic>

#include "base/clock.h"
#include "base/priority.h"

namespace tracer {

void TaskThread::Post(std::function<void()> task, uint64_t delay_ns) {
  const MutexLock lock(mutex_);
  if (has_stopped_) return;
  by_due_ns_.emplace(MonotonicNs() + delay_ns, std::move(task));
  changed_.notify_one();
}

bool TaskThread::RunIfFreeWithin(uint64_t patience_ns, const std::function<void()>& task) {
  // Whichever side comes first decides: the task begins, or it is withdrawn.
  const auto is_decided = std::make_shared<std::atomic<bool>>(false);
  const std::future<void> done = Start([is_decided, &task] {
    if (!is_decided->exchange(true)) task();
  });
  done.wait_for(std::chrono::nanoseconds(patience_ns));
  if (!is_decided->exchange(true)) return false;
  done.wait();
  return true;
}

void TaskThread::Stop() {
  {
    const MutexLock lock(mutex_);
    has_stopped_ = true;
    changed_.notify_one();
  }
  if (thread_.joinable()) thread_.join();
}

void TaskThread::Serve() {
  const auto restore_priority = UsePriorityForNow(Priority::kRaised);
  while (const std::function<void()> task = NextTask()) task();
}

std::function<void()> TaskThread::NextTask() {
  const MutexLock lock(mutex_);
  while (!has_stopped_) {
    const uint64_t now_ns = MonotonicNs();
    if (by_due_ns_.empty()) {
      changed_.wait(mutex_);
    } else if (by_due_ns_.begin()->first > now_ns) {
      changed_.wait_for(mutex_, std::chrono::nanoseconds(by_due_ns_.begin()->first - now_ns));
    } else {
      return std::move(by_due_ns_.extract(by_due_ns_.begin()).mapped());
    }
  }
  return nullptr;
}

}  // namespace tracer
