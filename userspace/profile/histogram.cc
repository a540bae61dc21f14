#include "profile/histogram.h"

#include <numeric>

namespace tracer {
namespace {

uint64_t MiddleOfBucket(uint32_t bucket) {
  const int shift = std::max(static_cast<int>(bucket >> Histogram::kPrecisionBits) - 1, 0);
  const uint64_t lowest = uint64_t{bucket - (shift << Histogram::kPrecisionBits)} << shift;
  return lowest + ((uint64_t{1} << shift) >> 1);
}

}  // namespace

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

uint64_t Histogram::Percentile(int percent) const {
  const uint64_t total = std::accumulate(counts_.begin(), counts_.end(), uint64_t{0});
  const uint64_t rank = (total * percent + 99) / 100;
  if (rank >= total) return max_;
  if (rank <= 1) return min_;
  uint64_t seen = 0;
  for (size_t i = 0; i < counts_.size(); ++i) {
    seen += counts_[i];
    if (seen >= rank) return std::clamp(MiddleOfBucket(BucketOf(min_) + i), min_, max_);
  }
  return max_;
}

}  // namespace tracer
