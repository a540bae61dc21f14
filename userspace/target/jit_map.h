// The list of its code that a JIT keeps for perf, in /tmp/perf-PID.map.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/status.h"

namespace tracer {

class JitMap {
 public:
  // Takes in the lines that are new. `user` is the one that the process runs as. Having no map is
  // no error; having one that somebody else may have written is.
  absl::Status ReadMore(pid_t pid, uid_t user);

  // Null if no code is listed there.
  const std::string* NameAt(uint64_t address) const;

 private:
  std::map<uint64_t, std::pair<uint64_t, std::string>> symbols_;  // Starts to ends and names.
  off_t bytes_read_ = 0;
};

}  // namespace tracer
