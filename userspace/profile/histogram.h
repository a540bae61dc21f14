#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

namespace tracer {

// Durations in buckets 1/32 of their value wide, so a percentile is within 1.6%.
class Histogram {
 public:
  static constexpr int kPrecisionBits = 5;
  static constexpr uint32_t kBucketCount = (64 - kPrecisionBits + 1) << kPrecisionBits;

  static uint32_t BucketOf(uint64_t value) {
    const int shift = std::max(static_cast<int>(std::bit_width(value)) - 1 - kPrecisionBits, 0);
    return (shift << kPrecisionBits) + static_cast<uint32_t>(value >> shift);
  }

  Histogram() = default;
  // `counts` start at the bucket of `min`.
  Histogram(uint64_t min, uint64_t max, std::vector<uint64_t> counts)
      : min_(min), max_(max), counts_(std::move(counts)) {}

  void Add(uint64_t value) {
    if (value < min_ || value > max_) Cover(value, value);
    ++counts_[BucketOf(value) - BucketOf(min_)];
  }
  void Merge(const Histogram& other);

  bool empty() const { return counts_.empty(); }
  uint64_t min() const { return min_; }
  uint64_t max() const { return max_; }
  const std::vector<uint64_t>& counts() const { return counts_; }
  // What stands for the values of one of those counts.
  uint64_t ValueOf(size_t index) const;

  // The sum is within the precision of a bucket.
  std::pair<uint64_t, uint64_t> CountAndSum() const;

  // By nearest rank. Needs at least one value.
  uint64_t Percentile(int percent) const;

 private:
  static uint64_t MiddleOfBucket(uint32_t bucket);
  void Cover(uint64_t low, uint64_t high);

  uint64_t min_ = UINT64_MAX;
  uint64_t max_ = 0;
  std::vector<uint64_t> counts_;  // From the bucket of `min_` to that of `max_`.
};

}  // namespace tracer
