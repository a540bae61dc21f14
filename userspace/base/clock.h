#pragma once

#include <chrono>
#include <cstdint>

namespace tracer {

// The clock of bpf_ktime_get_ns.
inline uint64_t MonotonicNs() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace tracer
