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

TEST(UnitsTest, ReadsUnitsOfTimeSpelledOut) {
  constexpr uint64_t kSecond = 1'000'000'000;
  for (const auto& [text, seconds] : {std::pair{"10sec", 10},
                                      {"10 Seconds", 10},
                                      {"10S", 10},
                                      {"2min", 120},
                                      {"1.5 mins", 90},
                                      {"1hr", 3600},
                                      {"1h30m", 5400},
                                      {"1h 30min 5s", 5405},
                                      {"1d", 86'400},
                                      {".5 days", 43'200},
                                      {"1w", 604'800},
                                      {"2_000msec", 2},
                                      {"1000000μs", 1},
                                      {"+3s", 3},
                                      {"0", 0}}) {
    EXPECT_EQ(ParseDurationNs(text).value_or(1), seconds * kSecond) << text;
  }
  EXPECT_EQ(*ParseDurationNs("999999999999999999999w"), INT64_MAX);
  for (const char* bad : {"s", ".s", "1.2.3s", "1h30", "1mon", "1M", "1,000ms", "1s|sec"}) {
    EXPECT_FALSE(ParseDurationNs(bad).ok()) << bad;
  }
}

TEST(UnitsTest, ReadsSizes) {
  EXPECT_EQ(*ParseBytes("4096"), 4096);
  EXPECT_EQ(*ParseBytes("64k"), 64 << 10);
  EXPECT_EQ(*ParseBytes("16MiB"), 16 << 20);
  EXPECT_EQ(*ParseBytes("1.5M"), 1536 << 10);
  EXPECT_EQ(*ParseBytes("0.1 KB"), 102);
  EXPECT_EQ(*ParseBytes("2Ti"), 2ULL << 40);
  EXPECT_EQ(*ParseBytes(FormatBytes(100)), 100);
  for (const char* bad : {"", "M", "1.5", "1,5M", "-1K", "1M1K", "99999999T"}) {
    EXPECT_FALSE(ParseBytes(bad).ok()) << bad;
  }
}

TEST(UnitsTest, ReadsCounts) {
  EXPECT_EQ(*ParseCount("7", 1), 7);
  for (const char* text : {"1100", "01100", "1,100", "1_100", "1.1k", "0.0011M"}) {
    EXPECT_EQ(ParseCount(text, 1).value_or(0), 1100) << text;
  }
  for (const char* bad :
       {"0", "-1", "4294967296", "1e3", "5G", "1,5", "1.5", "1.000", "1.0005k", "1 2", ""}) {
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
