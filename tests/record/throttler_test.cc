#include "record/throttler.h"

#include <gtest/gtest.h>

#include "record/gap_tally.h"
#include "tests/support/plain_kernel.h"

namespace tracer::test {
namespace {

constexpr uint64_t kPeriodNs = 2'000'000;

class ThrottlerTest : public testing::Test {
 protected:
  // One steady function for a minute, which by the estimate costs 1% of the time.
  void RunAtTrueCost(uint64_t times_the_estimate) {
    throttler_.AddFunction(0, false);
    function_account& account = kernel_.raw_accounts[0];
    for (uint64_t now_ns = kTickNs; now_ns <= 600 * kTickNs; now_ns += kTickNs) {
      for (int hit = 0; hit < 10 && account.throttled == 0; ++hit) {
        account.spent_ns += kTickNs / 1000;
        if (account.spent_ns >
            std::max<uint64_t>(account.limit_ns, kernel_.control->first_limit_ns))
          throttler_.Review(0, now_ns);
      }
      totals_.in_probes_ns = times_the_estimate * account.spent_ns;
      throttler_.Tick(now_ns, totals_);
    }
  }

  PlainKernel kernel_;
  Throttler throttler_{Budget(), kernel_.accounts};
  Throttler::Totals totals_{.period_ns = kPeriodNs};
};

TEST_F(ThrottlerTest, EstimateStandsWhileSamplesAgree) {
  RunAtTrueCost(1);
  EXPECT_FALSE(throttler_.IsThrottled(0));
  EXPECT_EQ(throttler_.OverheadNs(totals_), 6 * kTickNs);
}

TEST_F(ThrottlerTest, SamplesOverruleAnEstimateThatIsTooLow) {
  RunAtTrueCost(10);
  EXPECT_TRUE(throttler_.IsThrottled(0));
  EXPECT_EQ(throttler_.OverheadNs(totals_), totals_.in_probes_ns);
  EXPECT_LT(totals_.in_probes_ns, Budget().AllowedNs(600 * kTickNs));
}

TEST_F(ThrottlerTest, HitsAfterTheDecisionCountButThoseOfTheTrialApart) {
  throttler_.AddFunction(0, false);
  kernel_.raw_accounts[0].spent_ns = 700;
  EXPECT_EQ(throttler_.ClearAccounts(), 700);
  throttler_.ThrottleNow(0);
  kernel_.raw_accounts[0].spent_ns += 50;
  EXPECT_EQ(throttler_.OverheadNs(totals_), 50);
}

TEST(GapTallyTest, ChangesBeforeARestartAreNoGaps) {
  PlainKernel kernel;
  const Counters counters(*kernel.control);
  GapTally tally(counters);
  kernel.control->gaps[GAP_FORKS] = 3;
  EXPECT_TRUE(tally.Restart());
  EXPECT_FALSE(tally.Restart());
  EXPECT_FALSE(tally.Read().affect_all);
  ++kernel.control->gaps[GAP_FORKS];
  EXPECT_EQ(tally.Read().processes, 1);
  EXPECT_TRUE(tally.Read().affect_all);
}

}  // namespace
}  // namespace tracer::test
