#include "profile/histogram.h"

#include <numeric>

namespace tracer {

uint64_t Histogram::MiddleOfBucket(uint32_t bucket) {
  const int shift = std::max(static_cast<int>(bucket >> kPrecisionBits) - 1, 0);
  const uint64_t lowest = uint64_t{bucket - (shift << kPrecisionBits)} << shift;
  return lowest + ((uint64_t{1} << shift) >> 1);
}

void Histogram::Cover(uint64_t low, uint64_t high) {
  if (low < min_) {
    if (!empty()) counts_.insert(counts_.begin(), BucketOf(min_) - BucketOf(low), 0);
    min_ = low;
  }
  max_ = std::max(max_, high);
  counts_.resize(BucketOf(max_) - BucketOf(min_) + 1);
}

void Histogram::Merge(const Histogram& other) {
  if (other.empty()) return;
  Cover(other.min_, other.max_);
  const size_t first = BucketOf(other.min_) - BucketOf(min_);
  for (size_t i = 0; i < other.counts_.size(); ++i) counts_[first + i] += other.counts_[i];
}

std::pair<uint64_t, uint64_t> Histogram::CountAndSum() const {
  uint64_t count = 0;
  uint64_t sum = 0;
  for (size_t i = 0; i < counts_.size(); ++i) {
    count += counts_[i];
    sum += counts_[i] * ValueOf(i);
  }
  return {count, sum};
}

uint64_t Histogram::ValueOf(size_t index) const {
  return std::clamp(MiddleOfBucket(BucketOf(min_) + index), min_, max_);
}

uint64_t Histogram::Percentile(int percent) const {
  const uint64_t total = std::accumulate(counts_.begin(), counts_.end(), uint64_t{0});
  const uint64_t rank = (total * percent + 99) / 100;
  if (rank >= total) return max_;
  if (rank <= 1) return min_;
  uint64_t seen = 0;
  for (size_t i = 0; i < counts_.size(); ++i) {
    seen += counts_[i];
    if (seen >= rank) return ValueOf(i);
  }
  return max_;
}

}  // namespace tracer
