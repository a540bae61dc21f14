// The part of a profile that some of its threads made.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "profile/incidents.h"

namespace tracer {

// A thread must match one value of each list that is not empty.
struct ThreadFilter {
  std::vector<uint32_t> pids;
  std::vector<uint32_t> tids;
  std::vector<std::string> commands;  // Globs.

  bool empty() const { return pids.empty() && tids.empty() && commands.empty(); }
  bool Matches(const Thread& thread) const;
  bool Matches(const ProcessRun& process) const;
};

class FilteredProfile {
 public:
  explicit FilteredProfile(ThreadFilter filter) : filter_(std::move(filter)) {}

  // Takes the stored calls, in any number of batches.
  void AddCalls(const Profile& so_far, absl::Span<const Call> calls);
  void AddIncidents(const Profile& so_far, const Incidents& incidents);

  // Callers and percentiles are known only if every timed call was stored. Calls that sent no
  // record are shared out like those that did.
  Profile Take(Profile whole);

 private:
  void AddTotalsOfThreads(Profile& whole);

  ThreadFilter filter_;
  std::vector<bool> matches_;  // By ThreadId.
  uint64_t stored_calls_ = 0;
  Measurements part_;
  std::map<FunctionId, uint64_t> events_;
  ClockSamples waits_;  // Only the long waits, and their stacks.
};

}  // namespace tracer
