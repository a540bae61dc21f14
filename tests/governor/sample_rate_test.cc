#include "governor/sample_rate.h"

#include <gtest/gtest.h>

namespace tracer {
namespace {

constexpr uint64_t kWantedPeriodNs = 2'000'000;
constexpr TimerCosts kVirtualMachine{.setting_ns = 4000, .tick_period_ns = 4'000'000};

uint64_t PeriodFor(const TimerCosts& costs, double switches_per_second) {
  return AffordableSamplePeriodNs(kWantedPeriodNs, costs, {switches_per_second, 1}, Budget());
}

TEST(SampleRateTest, LongerPeriodSetsTheHardwareLessOften) {
  EXPECT_DOUBLE_EQ(kVirtualMachine.OfSwitchNs(2'000'000), 3000);
  EXPECT_DOUBLE_EQ(kVirtualMachine.OfSwitchNs(20'000'000), 400);
  EXPECT_EQ(kVirtualMachine.OfSwitchNs(0), 0);
}

TEST(SampleRateTest, IsLoweredOnlyAsFarAsNeeded) {
  EXPECT_EQ(PeriodFor(kVirtualMachine, 1000), kWantedPeriodNs);
  EXPECT_EQ(PeriodFor({.setting_ns = 200, .tick_period_ns = 4'000'000}, 45'000), kWantedPeriodNs);
  // 2% of a second allows 444 ns for each.
  EXPECT_EQ(PeriodFor(kVirtualMachine, 44'000), 18'000'000);
  EXPECT_EQ(PeriodFor(kVirtualMachine, 1e9), 16 * kWantedPeriodNs);
}

}  // namespace
}  // namespace tracer
