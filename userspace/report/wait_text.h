// Waits and stacks in words and in JSON, the same for every view.
#pragma once

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "base/json.h"
#include "profile/profile.h"

namespace tracer {

// The outermost first.
using FunctionStack = std::vector<FunctionId>;

// A WaitCause whose stacks need no table, and in which only functions tell two stacks apart.
struct NamedCause {
  static NamedCause Of(const WaitCause& cause, const StackTable& table, const Profile& profile);

  std::string reason;
  std::string object;
  FunctionStack stack;
  WakerKind waker = WakerKind::kUnknown;
  std::string waker_name;
  FunctionStack waker_stack;

  // What waits are grouped by. Their wakers may differ.
  std::tuple<std::string, std::string, FunctionStack> Group() const {
    return {reason, object, stack};
  }
};

Json StackAsJson(const Profile& profile, absl::Span<const FunctionId> stack);
constexpr size_t kMostFramesForPeople = 14;
// "inner < outer", without the frames beyond those.
std::string DescribeStack(absl::Span<const FunctionId> stack,
                          const std::vector<std::string>& labels);

// "futex on table_lock"
std::string DescribeWait(absl::string_view reason, absl::string_view object);
// "a timer", or "thread 7 (worker) of process 5". `ids` may be 0, and the result empty.
std::string DescribeWaker(WakerKind kind, absl::string_view name, uint32_t pid, uint32_t tid);

// Its kind, system call, object, stack and waker.
Json CauseAsJson(const Profile& profile, const NamedCause& cause, uint32_t waker_pid = 0,
                 uint32_t waker_tid = 0);

}  // namespace tracer
