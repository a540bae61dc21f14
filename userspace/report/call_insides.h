// What went on inside one call: its waits, its samples and its events.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "profile/incidents.h"
#include "report/labels.h"
#include "report/table.h"
#include "report/wait_text.h"
#include "tracefile/stored_calls.h"

namespace tracer {

class CallInsides {
 public:
  struct NamedWait {
    NamedCause cause;
    uint64_t start_ns = 0;
    uint64_t duration_ns = 0;
    TaskIds waker;
    bool is_unfinished = false;
  };
  struct WaitsOfGroup {
    WaitSum sum;
    NamedWait longest;

    // "Waited 5 ms in 2 waits: futex on lock", and "woken by a timer", which may be empty.
    std::string Describe() const;
    std::string DescribeEnd() const;
  };

  // The few waits, samples and events that explain the call. Stacks begin at its function.
  struct Highlights {
    std::vector<WaitsOfGroup> waits;
    uint64_t other_waits_ns = 0;  // 0 if too little to mention, as is the next.
    uint64_t other_samples_ns = 0;
    std::vector<std::pair<FunctionStack, uint64_t>> samples;
    std::vector<std::string> remarks;  // Its events, and what cannot be known of a goroutine.
  };

  // `profile` must outlive it.
  CallInsides(const Profile& profile, const Call& call);

  // In Go, the calls beneath it tell which incidents are of its goroutine.
  void NoteCallee(const Call& callee);
  bool needs_callees() const { return is_in_go_; }
  // Goes through the trace once for all of them.
  static absl::Status Find(const StoredCalls& stored, absl::Span<CallInsides* const> calls);

  Highlights FindHighlights() const;
  void AddTo(Json& out) const;
  std::string AsText(const std::vector<std::string>& labels, const TextStyle& style,
                     Marks& marks) const;

 private:
  bool Contains(const Incident& incident, uint64_t end_ns) const;
  void Add(const Wait& wait, const StackTable& table);
  void Add(const TimedSample& sample, const StackTable& table);
  void Add(const Event& event);
  void KeepLongestWaits();
  uint64_t UnlistedWaitingNs() const;
  std::vector<std::pair<FunctionStack, uint64_t>> SamplesByTime(bool from_the_call) const;
  FunctionStack FromTheCall(const FunctionStack& stack) const;
  // Less than a hundredth of the call explains nothing.
  uint64_t LeastToMentionNs() const { return call_.undisturbed_ns() / 100; }
  void HighlightWaits(Highlights& highlights) const;
  void HighlightSamples(Highlights& highlights) const;
  std::string NoteOnGoroutine() const;

  const Profile* profile_;
  Call call_;
  FunctionId function_;
  bool is_in_go_;
  std::set<uint64_t> call_starts_ns_;  // In Go: its own, and those of the calls beneath it.
  std::vector<NamedWait> waits_;
  std::map<decltype(NamedCause().Group()), WaitsOfGroup> wait_groups_;
  uint64_t waited_ns_ = 0;
  std::map<FunctionStack, uint64_t> samples_;
  std::vector<Event> events_;
  uint64_t event_count_ = 0;
};

}  // namespace tracer
