// Where a process that is about to exit keeps pointers, other than in its blocks.
#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include <functional>
#include <map>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/types/span.h"
#include "binary/elf_file.h"

namespace tracer {

// Stops all threads of a process through ptrace, for as long as it lives. That may end their system
// calls with EINTR, which does no harm this close to their end.
class FrozenProcess {
 public:
  // `let_go` lets the exiting thread, which waits for us, run on, to its stop.
  FrozenProcess(pid_t pid, pid_t exiting, const std::function<void()>& let_go);
  FrozenProcess(const FrozenProcess&) = delete;
  FrozenProcess& operator=(const FrozenProcess&) = delete;
  ~FrozenProcess();

  // By thread. Empty if it could not be stopped, as under a debugger.
  const std::map<pid_t, user_regs_struct>& registers() const { return registers_; }

 private:
  const pid_t pid_;
  const pid_t exiting_;
  std::map<pid_t, user_regs_struct> registers_;
  std::map<pid_t, int> signals_;  // Of all that are seized: the one to pass on, or 0.
};

// What the events have shown of a process's mappings, by their starts.
struct MappingUse {
  enum class Kind { kOfAllocator, kThreadStack, kOtherStack };

  uint64_t size = 0;
  Kind kind = Kind::kOfAllocator;

  uint64_t usable() const { return size; }
};
using MappingUses = absl::btree_map<uint64_t, MappingUse>;

struct ThreadPosition {
  uint64_t stack_pointer = 0;
  uint64_t thread_pointer = 0;
};

// All memory that the process has written to, but for `excluded`, the allocator's, and the parts of
// stacks that are not in use.
std::vector<AddressRange> FindRoots(pid_t thread, const MappingUses& uses,
                                    absl::Span<const ThreadPosition> threads,
                                    std::vector<AddressRange> excluded);

}  // namespace tracer
