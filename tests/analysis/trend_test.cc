#include "analysis/trend.h"

#include <gtest/gtest.h>

#include "tests/support/profiles.h"

namespace tracer::test {
namespace {

TEST(TrendBuilderTest, TimeAtTheLargestSizeIsTheLastPointOfTheFit) {
  TrendBuilder builder;
  for (const uint64_t size : {10, 20, 40}) {
    // Two of three runs are disturbed.
    for (const uint64_t disturbance : {2, 1, 3}) {
      Profile profile = EmptyProfile();
      const uint64_t ns = size * disturbance * 1'000'000;
      AddCallee(profile, kRootContext, "scan", Timed(1, ns, ns));
      builder.AddTimedRun(static_cast<double>(size), profile);
    }
  }
  const FunctionTrend scan = builder.Build().functions.at(0);
  EXPECT_EQ(scan.largest_ns, 40e6);
  EXPECT_EQ(scan.time.value().points.back().cost, 40e6);
}

}  // namespace
}  // namespace tracer::test
