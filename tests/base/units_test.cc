#include "base/units.h"

#include <gtest/gtest.h>

namespace tracer {
namespace {

TEST(UnitsTest, ReadsDurationsAsPeopleWriteThem) {
  EXPECT_EQ(*ParseDurationNs("500ms"), 500'000'000);
  EXPECT_EQ(*ParseDurationNs("1.5 s"), 1'500'000'000);
  EXPECT_EQ(*ParseDurationNs("2m"), 120'000'000'000);
  EXPECT_EQ(*ParseDurationNs("50µs"), 50'000);
  for (const char* bad : {"", "5", "-1s", "fast", "1,5s"}) {
    EXPECT_FALSE(ParseDurationNs(bad).ok()) << bad;
  }
}

TEST(UnitsTest, ReadsSizesAndCounts) {
  EXPECT_EQ(*ParseBytes("4096"), 4096);
  EXPECT_EQ(*ParseBytes("64k"), 64 << 10);
  EXPECT_EQ(*ParseBytes("16MiB"), 16 << 20);
  EXPECT_FALSE(ParseBytes("1.5M").ok());
  EXPECT_EQ(*ParseCount("7", 1), 7);
  for (const char* bad : {"0", "-1", "4294967296", "1e3"}) {
    EXPECT_FALSE(ParseCount(bad, 1).ok()) << bad;
  }
}

TEST(UnitsTest, WritesThreeSignificantDigits) {
  EXPECT_EQ(FormatDuration(999), "999 ns");
  EXPECT_EQ(FormatDuration(1234), "1.23 us");
  EXPECT_EQ(FormatDuration(99'960), "100 us");
  EXPECT_EQ(FormatDuration(999'600), "1.00 ms");
  EXPECT_EQ(FormatDuration(7'200'000'000'000), "7200 s");
  EXPECT_EQ(FormatCount(100), "100");
  EXPECT_EQ(FormatCount(1'234'567), "1,234,567");
}

}  // namespace
}  // namespace tracer
