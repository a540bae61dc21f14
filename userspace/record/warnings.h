#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "base/mutex.h"

namespace tracer {

// Collects warnings from any thread, each only once, up to a limit.
class Warnings {
 public:
  void Add(std::string warning) {
    const MutexLock lock(mutex_);
    if (ever_added_.size() == kMost || !ever_added_.insert(warning).second) return;
    waiting_.push_back(std::move(warning));
    if (ever_added_.size() == kMost) waiting_.emplace_back("further warnings are left out");
  }

  std::vector<std::string> Take() {
    const MutexLock lock(mutex_);
    return std::exchange(waiting_, {});
  }

 private:
  static constexpr size_t kMost = 10'000;

  Mutex mutex_;
  std::vector<std::string> waiting_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_set<std::string> ever_added_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tracer
