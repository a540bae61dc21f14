// Takes in the heap's events as they are drained, and steers how many more there will be.
#pragma once

#include <map>
#include <optional>

#include "heap/byte_sampling.h"
#include "heap/resident_pages.h"
#include "heap/size_over_time.h"
#include "record/process_armer.h"
#include "record/stack_interner.h"

namespace tracer {

class HeapRecorder {
 public:
  struct Services {
    Programs& programs;
    ArmingThread& arming;
    HeapFindings& findings;
    const GapTally& gaps;
  };

  // Before the recording begins, with its processes in scope. The services must outlive it.
  HeapRecorder(const Services& services, const Budget& budget, uint64_t start_ns);

  // `frames` are innermost first, and `copy` is null if it has no stack.
  void Add(const HeapEvent& event, absl::Span<const SampleRecord> frames, const StackCopy* copy);
  // After each drain. `is_up_to_date` if that has emptied the ring.
  void Tick(bool is_up_to_date);
  // How long the next may wait.
  uint64_t patience_ns() const;

  // Once, after the last event.
  UnnamedStacks Finish(std::vector<std::string>& notes);

 private:
  void OpenPerfEvents();
  HeapOrigin OriginOf(const HeapEvent& event, absl::Span<const SampleRecord> frames,
                      const StackCopy* copy);
  WatchedProcess& ProcessOf(const HeapEvent& event);
  void AddToProcess(const HeapEvent& event, const HeapOrigin& origin);
  void AtExit(const HeapEvent& event, WatchedProcess& process);
  void EndProcess(pid_t pid);
  void NoteLosses(uint32_t lost_events);
  void SetPeriod(uint32_t period);
  void ReadResidentSize(uint64_t now_ns);
  void StopProbing(uint64_t now_ns);
  void AddNotes(std::vector<std::string>& notes) const;

  const Services with_;
  const Budget budget_;
  const uint64_t start_ns_;
  HeapBooks books_;
  std::map<pid_t, WatchedProcess> processes_;
  StackInterner stacks_;
  std::vector<HeapFindings::CodeTraits> traits_;       // Of each frame in that.
  absl::flat_hash_map<pid_t, HeapOrigin> mmap_calls_;  // By thread, until its next event.
  ByteSampling sampling_;
  uint32_t period_ = 0;
  SizeOverTime sizes_;
  std::optional<ResidentPages> resident_;
  std::vector<UniqueFd> fault_events_;
  uint32_t lost_events_ = 0;
  uint64_t most_anonymous_bytes_ = 0;
  uint64_t next_size_ns_ = 0;
  uint64_t next_look_ns_ = 0;  // At pages or duplicates.
  bool has_seen_allocator_ = false;
};

}  // namespace tracer
