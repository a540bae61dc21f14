#pragma once

#include <cstdint>
#include <vector>

#include "profile/heap.h"

namespace tracer {

// The sizes of the heap and of resident memory, in a bounded number of points however long the
// run. Times are from its start. The two may be told out of step with each other.
class SizeOverTime {
 public:
  void SetHeapBytes(uint64_t time_ns, uint64_t bytes) { Set(heap_, time_ns, bytes); }
  void SetResidentBytes(uint64_t time_ns, uint64_t bytes) { Set(resident_, time_ns, bytes); }

  std::vector<HeapPoint> Points() const;

 private:
  struct Series {
    std::vector<uint64_t> most;  // In each step.
    uint64_t latest = 0;
  };

  void Set(Series& series, uint64_t time_ns, uint64_t bytes);

  uint64_t step_ns_ = 100'000;
  Series heap_;
  Series resident_;
};

}  // namespace tracer
