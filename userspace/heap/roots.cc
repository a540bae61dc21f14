#include "heap/roots.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

#include <algorithm>

#include "absl/time/clock.h"
#include "base/clock.h"
#include "base/text.h"
#include "target/mappings.h"
#include "target/page_map.h"
#include "target/proc.h"

namespace tracer {
namespace {

// The status of its stop. A thread that has ended is left for its parent to reap.
std::optional<int> WaitForSeized(pid_t thread, uint64_t deadline_ns) {
  for (; MonotonicNs() < deadline_ns; absl::SleepFor(absl::Microseconds(50))) {
    siginfo_t info{};
    if (waitid(P_PID, thread, &info, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) != 0) break;
    if (info.si_pid == 0) continue;
    return info.si_code == CLD_TRAPPED ? std::optional(info.si_status) : std::nullopt;
  }
  return std::nullopt;
}

// Of memory that was made read-only afterwards, as the loader does with some variables.
void AddWrittenPages(const PageMap& pages, AddressRange range, std::vector<AddressRange>& written) {
  // A larger one is a file, or address space that is merely reserved.
  constexpr uint64_t kLargestSealed = 64 << 20;
  if (range.size() > kLargestSealed) return;
  uint64_t page = range.start;
  for (const PageState& state : pages.Read(range)) {
    if (state.is_resident_or_swapped() && !state.is_of_file())
      written.push_back({page, page + kPageBytes});
    page += kPageBytes;
  }
}

}  // namespace

FrozenProcess::FrozenProcess(pid_t pid, pid_t exiting, const std::function<void()>& let_go)
    : pid_(pid), exiting_(exiting) {
  constexpr uint64_t kPatienceNs = 2'000'000'000;
  for (const pid_t thread : ThreadsOf(pid)) {
    if (ptrace(PTRACE_SEIZE, thread, 0, 0) != 0) continue;
    ptrace(PTRACE_INTERRUPT, thread, 0, 0);
    signals_[thread] = 0;
  }
  let_go();
  const uint64_t deadline_ns = MonotonicNs() + kPatienceNs;
  for (auto& [thread, signal] : signals_) {
    const std::optional<int> stop = WaitForSeized(thread, deadline_ns);
    user_regs_struct registers{};
    if (!stop || ptrace(PTRACE_GETREGS, thread, 0, &registers) != 0) continue;
    registers_[thread] = registers;
    // An event of ptrace's own is in the second byte.
    if (*stop < NSIG) signal = *stop;
  }
}

FrozenProcess::~FrozenProcess() {
  const auto let_go = [this](pid_t thread, int signal) {
    // One that has died meanwhile is ours to reap, or its process could never end.
    if (ptrace(PTRACE_DETACH, thread, 0, signal) != 0 && thread != pid_)
      waitpid(thread, nullptr, __WALL | WNOHANG);
  };
  for (const auto& [thread, signal] : signals_) {
    if (thread != exiting_) let_go(thread, signal);
  }
  // It goes last, since it is about to kill the others.
  if (signals_.contains(exiting_)) let_go(exiting_, signals_[exiting_]);
}

std::vector<AddressRange> FindRoots(pid_t thread, const MappingUses& uses,
                                    absl::Span<const ThreadPosition> threads,
                                    std::vector<AddressRange> excluded) {
  // glibc keeps the stack of a thread that has ended, with the thread's descriptor at its top.
  constexpr uint64_t kThreadDescriptorBytes = 2560;
  // A larger one is such as a sanitizer's shadow, whose pages would take minutes to list.
  constexpr uint64_t kLargestMapping = uint64_t{1} << 40;
  // A stack that no thread is on may have been left for a coroutine's, or be one.
  const auto exclude_unused_stack = [&](AddressRange stack, bool may_have_ended) {
    for (const auto& [stack_pointer, thread_pointer] : threads) {
      if (stack.Contains(stack_pointer)) return excluded.push_back({stack.start, stack_pointer});
      may_have_ended &= !stack.Contains(thread_pointer);
    }
    if (may_have_ended && stack.size() > kThreadDescriptorBytes)
      excluded.push_back({stack.start, stack.end - kThreadDescriptorBytes});
  };
  for (const auto& [start, use] : uses) {
    const AddressRange range{start, start + use.size};
    if (use.kind == MappingUse::Kind::kOfAllocator) {
      excluded.push_back(range);
    } else {
      exclude_unused_stack(range, use.kind == MappingUse::Kind::kThreadStack);
    }
  }
  const PageMap pages(thread);
  std::vector<AddressRange> writable;
  for (const Mapping& mapping : MappingsOrNone(thread)) {
    // Reading a device's memory may have effects.
    const bool is_device = mapping.path.starts_with("/dev/") &&
                           !StartsWithAny(mapping.path, {"/dev/zero", "/dev/shm/"});
    if (mapping.HasStubs() || is_device || mapping.range.size() > kLargestMapping) continue;
    if (!mapping.is_writable) {
      if (mapping.takes_probes && !mapping.is_executable)
        AddWrittenPages(pages, mapping.range, writable);
      continue;
    }
    if (mapping.path == "[stack]") exclude_unused_stack(mapping.range, false);
    writable.push_back(mapping.range);
  }
  std::ranges::sort(excluded);
  std::vector<AddressRange> roots;
  auto first_hole = excluded.begin();
  for (AddressRange rest : writable) {
    while (first_hole != excluded.end() && first_hole->end <= rest.start) ++first_hole;
    for (auto hole = first_hole; hole != excluded.end() && hole->start < rest.end; ++hole) {
      if (hole->start > rest.start) roots.push_back({rest.start, hole->start});
      rest.start = std::clamp(hole->end, rest.start, rest.end);
    }
    if (rest.size() > 0) roots.push_back(rest);
  }
  return roots;
}

}  // namespace tracer
