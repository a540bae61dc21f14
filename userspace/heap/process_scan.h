// Reads much of a process's memory in few system calls.
#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "target/page_map.h"
#include "target/process_memory.h"

namespace tracer {

class ProcessScan {
 public:
  explicit ProcessScan(pid_t thread) : memory_(thread, O_RDONLY), pages_(thread) {}

  // Fewer bytes where it cannot be read. They last until the next call.
  absl::string_view Read(AddressRange range);
  // It passes over pages that were never written to, which reading would bring into being.
  void ForEachWord(AddressRange range, absl::FunctionRef<void(uint64_t)> visit);

 private:
  const ProcessMemory memory_;
  const PageMap pages_;
  uint64_t start_ = 0;
  std::string bytes_;
};

}  // namespace tracer
