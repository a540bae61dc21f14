// Which stacks made resident memory grow. A page counts for the stack that last faulted on it, for
// as long as it stays resident. That needs no probe, and nothing can be missed that frees a page.
#pragma once

#include <sys/types.h>

#include <map>
#include <set>

#include "absl/container/btree_map.h"
#include "governor/governor.h"
#include "profile/heap.h"

namespace tracer {

class ResidentPages {
 public:
  ResidentPages(const Budget& budget, uint64_t start_ns) : budget_(budget), start_ns_(start_ns) {}

  // One page in 2 to the power of this counts. It only rises, to bound the cost.
  uint32_t level() const { return level_; }

  void RaiseLevelTo(uint32_t level);

  // It was running when the recording began.
  void AddFirstProcess(pid_t pid) { first_processes_.insert(pid); }
  void AddFault(pid_t pid, uint64_t address, StackId stack, uint64_t time_ns);
  // Drops the pages that are no longer resident. Does nothing once the process has ended.
  void Refresh(pid_t pid);
  void RefreshAll();
  // A first process's pages count as they were last seen, so that a service which dies still shows
  // what grew. A later child's are dropped, or forking for each job would look like a leak.
  void EndProcess(pid_t pid);
  void Finish(HeapProfile& profile);

 private:
  struct Page {
    StackId stack = kEmptyStack;
    bool is_huge = false;
  };
  using Pages = absl::btree_map<uint64_t, Page>;

  void CountAsResident(const Pages& pages);

  const Budget budget_;
  const uint64_t start_ns_;
  uint32_t level_ = 0;
  std::set<pid_t> first_processes_;
  std::map<pid_t, Pages> pages_;
  size_t page_count_ = 0;
  uint64_t faults_ = 0;
  uint64_t faults_at_level_ = 0;
  std::map<StackId, HeapTally> sites_;
};

// Of all that a process has, and of that which no file backs. Nothing once it has ended.
struct ResidentSize {
  uint64_t bytes = 0;
  uint64_t anonymous_bytes = 0;
};
ResidentSize ResidentSizeOf(pid_t pid);

}  // namespace tracer
