// Puts together the records that make up one wait: see bpf/waits.bpf.h.
#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "probes/records.h"
#include "probes/wait_records.h"

namespace tracer {

struct WaitStack {
  std::vector<SampleRecord> innermost_first;
  uint64_t goroutine_call_ns = 0;
};

struct JoinedWait {
  WaitRecord record;
  WaitStack waker_stack;
  WaitStack stack;
  WaitObject object;
  uint64_t image_ns = 0;
  bool is_unfinished = false;
};

class WaitJoiner {
 public:
  void AddStack(const SampleId& id, WaitStack stack) {
    stacks_[id.task] = {id.time_ns, std::move(stack)};
  }
  void AddWait(WaitRecord record);
  void AddResumption(const ResumptionRecord& record);
  void AddWhole(JoinedWait wait) { joined_.push_back(std::move(wait)); }

  // Those that are complete, and those that have lacked their resumption since before that time.
  std::vector<JoinedWait> Take(uint64_t given_up_before_ns);

 private:
  WaitStack TakeStack(const SampleId& id);

  // Both are by task.
  absl::flat_hash_map<uint64_t, std::pair<uint64_t, WaitStack>> stacks_;  // With its time.
  absl::flat_hash_map<uint64_t, std::vector<JoinedWait>> unresumed_;
  std::vector<JoinedWait> joined_;
};

}  // namespace tracer
