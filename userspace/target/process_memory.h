#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <string>

#include "base/files.h"
#include "base/status.h"
#include "target/proc.h"

namespace tracer {

// The memory of one program of a process. After an exec it is empty.
class ProcessMemory {
 public:
  ProcessMemory(pid_t thread, int access)
      : file_(open(ProcPath(thread, "mem").c_str(), access | O_CLOEXEC)) {}

  // Fewer bytes where it cannot be read.
  std::string Read(uint64_t address, size_t bytes) const {
    return ReadAt(file_.get(), address, bytes);
  }

  // Even to code, of which the process then gets its own copy. A page changes whole, or not at all.
  absl::Status Write(uint64_t address, absl::string_view bytes) const {
    if (pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(address)) ==
        std::ssize(bytes))
      return absl::OkStatus();
    return absl::PermissionDeniedError("its memory cannot be written to");
  }

 private:
  UniqueFd file_;
};

}  // namespace tracer
