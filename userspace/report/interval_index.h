// Finds the stretches of time that enclose another, without looking at all of them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace tracer {

// The intervals are sorted by their start, and read as a binary tree: the middle one of each range
// is its root, and knows the latest end in that range. A range that ends too early is skipped.
template <typename Item>
class IntervalIndex {
 public:
  void Add(uint64_t start_ns, uint64_t end_ns, Item item) {
    intervals_.push_back({start_ns, end_ns, 0, item});
  }

  // Call it after the last Add.
  void Finish() {
    std::ranges::sort(intervals_, {}, &Interval::start_ns);
    FindLatestEnd(0, intervals_.size());
  }

  template <typename Visit>
  void ForEachAround(uint64_t start_ns, uint64_t end_ns, const Visit& visit) const {
    Search(0, intervals_.size(), start_ns, end_ns, visit);
  }

 private:
  struct Interval {
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t latest_end_ns;
    Item item;
  };

  uint64_t FindLatestEnd(size_t first, size_t beyond) {
    if (first == beyond) return 0;
    const size_t middle = (first + beyond) / 2;
    Interval& root = intervals_[middle];
    root.latest_end_ns =
        std::max({root.end_ns, FindLatestEnd(first, middle), FindLatestEnd(middle + 1, beyond)});
    return root.latest_end_ns;
  }

  template <typename Visit>
  void Search(size_t first, size_t beyond, uint64_t start_ns, uint64_t end_ns,
              const Visit& visit) const {
    if (first == beyond) return;
    const size_t middle = (first + beyond) / 2;
    const Interval& root = intervals_[middle];
    if (root.latest_end_ns < end_ns) return;
    Search(first, middle, start_ns, end_ns, visit);
    if (root.start_ns > start_ns) return;
    if (root.end_ns >= end_ns) visit(root.item);
    Search(middle + 1, beyond, start_ns, end_ns, visit);
  }

  std::vector<Interval> intervals_;
};

}  // namespace tracer
