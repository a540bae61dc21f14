// Turns execs and exits into the profile's list of processes.
#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "probes/process_table.h"
#include "probes/records.h"

namespace tracer {

class ProcessLog {
 public:
  // `start_ns` is that of the run, on the monotonic clock. `profile` must outlive it.
  ProcessLog(uint64_t start_ns, Profile& profile)
      : start_ns_(start_ns), since_ns_(start_ns), profile_(profile) {}

  // Those that were there before the run, whose CPU time so far does not count.
  void NoteEarlier(absl::Span<const TracedProcess> running);
  void Add(const ProcessRecord& record);
  // At the end of a file. The next has only what they do after that.
  void AddRunning(absl::Span<const TracedProcess> running, uint64_t now_ns);

 private:
  struct Running {
    std::vector<std::string> command;
    uint64_t parent_id = 0;
    uint64_t counted_cpu_ns = 0;
  };

  void List(ProcessRun run, const Running& known);

  const uint64_t start_ns_;
  uint64_t since_ns_;
  Profile& profile_;
  absl::flat_hash_map<uint64_t, Running> running_;  // By `added_ns`.
  uint64_t latest_exit_ = 0;
};

}  // namespace tracer
