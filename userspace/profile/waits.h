// Time that threads spent off the CPU, by what they waited for and who woke them.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "profile/quality.h"
#include "profile/stacks.h"

namespace tracer {

// The reasons that are no system calls.
constexpr absl::string_view kWaitForCpu = "runnable";
constexpr absl::string_view kWaitForPage = "page-fault";
constexpr absl::string_view kWaitWhileStopped = "stopped";

// "read" for recvfrom, and the like. Most reasons are their own kind.
absl::string_view KindOfWait(absl::string_view reason);

// The trace file has these numbers.
enum class WakerKind : uint8_t { kUnknown, kTraced, kUntraced, kTimer, kInterrupt };

struct WaitCause {
  std::string reason;  // The name of a system call, or one of those above.
  std::string object;  // Empty if it has none, or that is not known.
  StackId stack = kEmptyStack;
  WakerKind waker = WakerKind::kUnknown;
  std::string waker_name;  // Of a thread.
  StackId waker_stack = kEmptyStack;

  // With its stacks put into another table.
  WaitCause CopiedBy(StackCopier& copier) const;
  // NOLINTNEXTLINE(modernize-use-nullptr): the 0 is in what the compiler generates.
  auto operator<=>(const WaitCause&) const = default;
};

struct WaitSum {
  uint64_t count = 0;
  uint64_t ns = 0;

  void Add(const WaitSum& other) {
    count += other.count;
    ns += other.ns;
  }
};

struct WaitTally {
  WaitSum long_waits;
  WaitSum sampled;  // The brief waits that samples of them stand for.
  uint64_t longest_ns = 0;

  void Add(const WaitTally& other);
};

// The kernel sends a *long* wait with all that is known of it. A *brief* one it only adds to a sum,
// and samples of those show how the sum divides. bpf/waits.bpf.h says where the line is drawn.
struct WaitTotals {
  bool were_recorded = false;
  std::map<WaitCause, WaitTally> by_cause;
  std::map<std::string, WaitSum> brief;  // By reason.

  void Merge(const WaitTotals& other, StackCopier& copier);
  // Keeps only the reasons apart.
  void DropDetails();
};

struct WaitFigures {
  WaitCause cause;
  uint64_t count = 0;
  uint64_t ns = 0;
  uint64_t guessed_ns = 0;  // The part that samples of brief waits gave it.
  uint64_t longest_ns = 0;

  void Add(const WaitFigures& other);
  Time time() const { return Judge({.ns = ns, .guessed_ns = guessed_ns}); }
};

// Long and brief waits together. The sum for each reason is exact.
std::vector<WaitFigures> ComputeWaitFigures(const WaitTotals& totals);

}  // namespace tracer
