#include "heap/byte_sampling.h"

#include <gtest/gtest.h>

namespace tracer::test {
namespace {

// After a thousand samples a second, which is well within the budget.
uint32_t PeriodAfterSlowSamples(bool is_up_to_date) {
  constexpr uint64_t kStepNs = 1'000'000;
  constexpr uint64_t kAddress = 0x10000;
  Ledger ledger;
  ProcessHeap heap;
  ledger.Allocate(heap, kAddress, {.size = 1 << 30});
  ledger.Release(heap, kAddress, 0, false);
  ByteSampling sampling(Budget(), 0);
  for (uint64_t now_ns = kStepNs; now_ns < 50'000 * kStepNs; now_ns += kStepNs) {
    sampling.CountSample(sampling.period(), now_ns, ledger);
    sampling.Tick(now_ns, ledger, is_up_to_date);
  }
  return sampling.period();
}

TEST(ByteSamplingTest, PeriodStaysShortWhileTheSamplesAreReadInTime) {
  EXPECT_EQ(PeriodAfterSlowSamples(true), 256);
}

TEST(ByteSamplingTest, PeriodGrowsToItsBoundWhileTheReaderIsBehind) {
  EXPECT_EQ(PeriodAfterSlowSamples(false), (1 << 30) / 4096);
}

}  // namespace
}  // namespace tracer::test
