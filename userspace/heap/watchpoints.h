// The processor's four watchpoints, in all traced threads at once.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "base/unique_fd.h"
#include "binary/elf_file.h"

namespace tracer {

class Watchpoints {
 public:
  static constexpr size_t kCount = 4;

  // For the thread and its future descendants. Each hit runs the program.
  absl::Status AddThread(pid_t thread, int program_fd);

  // `range` has 1, 2, 4 or 8 bytes, and starts at a multiple of that.
  void Set(size_t index, AddressRange range, bool sees_reads);
  bool IsOnlyForWrites(uint64_t address) const;
  // Those that touch the range.
  void Clear(AddressRange range);

 private:
  struct Event {
    UniqueFd event;
    UniqueFd link;
  };
  struct Watchpoint {
    AddressRange range;
    bool sees_reads = false;
    std::vector<Event> events;
  };

  std::array<Watchpoint, kCount> all_;
};

}  // namespace tracer
