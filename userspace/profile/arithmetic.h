// Unsigned arithmetic that neither wraps nor overflows on the way.
#pragma once

#include <algorithm>
#include <cstdint>

namespace tracer {

// 0 if the denominator is.
inline uint64_t Scale(uint64_t value, uint64_t numerator, uint64_t denominator) {
  if (denominator == 0) return 0;
  return static_cast<uint64_t>(static_cast<__uint128_t>(value) * numerator / denominator);
}

// Stops at zero.
inline uint64_t Minus(uint64_t value, uint64_t other) { return value - std::min(value, other); }

// The part of `value` that is met, where `wanted` in all is asked of `available`.
inline uint64_t Granted(uint64_t value, uint64_t available, uint64_t wanted) {
  return wanted <= available ? value : Scale(value, available, wanted);
}

}  // namespace tracer
