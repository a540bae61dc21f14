// What the codecs of calls and of sums share.
#pragma once

#include <google/protobuf/repeated_field.h>

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "profile/profile.h"

namespace tracer {

inline absl::Status Require(bool condition, absl::string_view what) {
  return condition ? absl::OkStatus() : absl::DataLossError(what);
}

template <typename Repeated, typename Values>
void Assign(Repeated* repeated, const Values& values) {
  repeated->Assign(values.begin(), values.end());
}

template <typename Repeated>
auto ToVector(const Repeated& repeated) {
  return std::vector(repeated.begin(), repeated.end());
}

// A code is a row of the update's table of stacks plus 1, or 0 for none.
inline absl::StatusOr<StackId> DecodeStackCode(uint32_t code, absl::Span<const StackId> stacks) {
  static_assert(kEmptyStack + 1 == 0);
  if (code > stacks.size()) return absl::DataLossError("an unknown stack");
  return code == 0 ? kEmptyStack : stacks[code - 1];
}

// For a column that older traces lack.
inline uint64_t CellOrZero(const google::protobuf::RepeatedField<uint64_t>& column, int row) {
  return row < column.size() ? column[row] : 0;
}

// The file has all waiting in one column, which is what older readers know.
inline Pauses DecodePauses(uint64_t waiting_ns, uint64_t runnable_ns, uint64_t inflated_ns,
                           uint64_t tracer_ns) {
  runnable_ns = std::min(runnable_ns, waiting_ns);
  return {.blocked_ns = waiting_ns - runnable_ns,
          .runnable_ns = runnable_ns,
          .tracer_ns = tracer_ns,
          .inflated_ns = inflated_ns};
}

}  // namespace tracer
