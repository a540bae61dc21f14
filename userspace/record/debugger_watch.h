#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "probes/programs.h"
#include "record/arming.h"

namespace tracer {

// Notices the debuggers of traced processes, and has our breakpoints outlast them: see
// target/debugger.h. For one thread at a time.
class DebuggerWatch {
 public:
  DebuggerWatch(Programs& programs, Armer& armer, bool system_wide)
      : programs_(programs), armer_(armer), system_wide_(system_wide) {}

  // Must come last before the probes are removed.
  void Look();
  // As often as a hundredth of a CPU allows.
  void LookIfDue();

 private:
  struct Debugged {
    std::vector<FileStamp> pinned;
    std::vector<UniqueFd> keepers;
  };

  void Pin(pid_t pid, const std::string& debugger, Debugged& process);

  Programs& programs_;
  Armer& armer_;
  const bool system_wide_;
  absl::flat_hash_map<pid_t, Debugged> debugged_;
  uint64_t due_ns_ = 0;
};

}  // namespace tracer
