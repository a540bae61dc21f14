#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "probes/process_table.h"
#include "record/process_armer.h"

namespace tracer {

// Notices the debuggers of traced processes, and has our breakpoints outlast them: see
// target/debugger.h. For the arming thread.
class DebuggerWatch {
 public:
  DebuggerWatch(const ProcessTable& processes, Warnings& warnings, bool system_wide)
      : processes_(processes), warnings_(warnings), system_wide_(system_wide) {}

  // Must come last before the probes are removed.
  void Look(ProcessArmer& armer);
  // As often as a hundredth of a CPU allows.
  void LookIfDue(ProcessArmer& armer);

 private:
  struct Debugged {
    std::vector<FileStamp> pinned;
    std::vector<UniqueFd> keepers;
  };

  void Pin(ProcessArmer& armer, pid_t pid, const std::string& debugger, Debugged& process);

  const ProcessTable& processes_;
  Warnings& warnings_;
  const bool system_wide_;
  absl::flat_hash_map<pid_t, Debugged> debugged_;
  uint64_t due_ns_ = 0;
};

}  // namespace tracer
