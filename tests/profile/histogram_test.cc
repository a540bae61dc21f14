#include "profile/histogram.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

namespace tracer {
namespace {

TEST(HistogramTest, PercentilesAreWithinTwoPercentAlsoAfterAMerge) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    std::mt19937 random(seed);
    std::lognormal_distribution<double> duration(seed % 25, 0.1 + seed % 3);
    std::vector<uint64_t> values(1 + random() % 2000);
    Histogram whole;
    Histogram part;
    for (uint64_t& value : values) {
      value = static_cast<uint64_t>(duration(random));
      (random() % 2 == 0 ? whole : part).Add(value);
    }
    whole.Merge(part);
    std::ranges::sort(values);
    EXPECT_EQ(whole.min(), values.front());
    EXPECT_EQ(whole.max(), values.back());
    for (int percent = 1; percent <= 100; ++percent) {
      const auto exact = static_cast<double>(values[(values.size() * percent + 99) / 100 - 1]);
      ASSERT_NEAR(whole.Percentile(percent), exact, exact * 0.02) << seed << " p" << percent;
    }
  }
}

TEST(HistogramTest, HoldsTheExtremes) {
  Histogram histogram;
  histogram.Add(UINT64_MAX);
  histogram.Add(0);
  EXPECT_EQ(histogram.counts().size(), Histogram::kBucketCount);
  EXPECT_EQ(histogram.Percentile(50), 0);
  EXPECT_EQ(histogram.Percentile(99), UINT64_MAX);
}

}  // namespace
}  // namespace tracer
