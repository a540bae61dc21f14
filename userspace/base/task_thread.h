#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <thread>

#include "base/mutex.h"

namespace tracer {

// Runs tasks one after another, in the order in which they fall due. What only its tasks touch
// needs no lock. It runs at a raised priority, so a long task should lower that.
class TaskThread {
 public:
  TaskThread() : thread_([this] { Serve(); }) {}
  TaskThread(const TaskThread&) = delete;
  TaskThread& operator=(const TaskThread&) = delete;
  ~TaskThread() { Stop(); }

  void Post(std::function<void()> task, uint64_t delay_ns = 0);

  // Only before Stop.
  template <typename Task>
  auto Start(Task task) {
    const auto packaged =
        std::make_shared<std::packaged_task<std::invoke_result_t<Task>()>>(std::move(task));
    auto result = packaged->get_future();
    Post([packaged] { (*packaged)(); });
    return result;
  }

  // Waits for the task, unless it cannot begin within that time. Returns whether it ran.
  bool RunIfFreeWithin(uint64_t patience_ns, const std::function<void()>& task);

  // Waits for the task that is running. The others are dropped, as are any that come later.
  void Stop();

 private:
  void Serve();
  // Nothing once it must stop.
  std::function<void()> NextTask();

  Mutex mutex_;
  std::condition_variable_any changed_;
  std::multimap<uint64_t, std::function<void()>> by_due_ns_ ABSL_GUARDED_BY(mutex_);
  bool has_stopped_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;  // Last, since it uses the rest.
};

// An object that lives on a thread of its own. Requests are the only way to it.
template <typename Owned>
class OwnerThread {
 public:
  template <typename... Arguments>
  explicit OwnerThread(Arguments&&... arguments) : owned_(std::forward<Arguments>(arguments)...) {}

  void Post(std::function<void(Owned&)> request, uint64_t delay_ns = 0) {
    thread_.Post([this, request = std::move(request)] { request(owned_); }, delay_ns);
  }

  template <typename Request>
  auto Start(Request request) {
    return thread_.Start([this, request = std::move(request)] { return request(owned_); });
  }

  // The caller waits, so the request may use what the caller owns.
  template <typename Request>
  auto Ask(Request request) {
    return Start(std::move(request)).get();
  }

  bool AskIfFreeWithin(uint64_t patience_ns, const std::function<void(Owned&)>& request) {
    return thread_.RunIfFreeWithin(patience_ns, [&] { request(owned_); });
  }

  void Stop() { thread_.Stop(); }

 private:
  Owned owned_;
  TaskThread thread_;
};

}  // namespace tracer
