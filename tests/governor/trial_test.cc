#include "governor/trial.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace tracer {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr uint64_t kTrialMs = 1'000'000;

TEST(TrialTest, DropsTheDearestUntilTheRestFit) {
  Trial trial{Budget()};
  EXPECT_THAT(trial.Look(0, {{0, 1}, {1, 1}, {2, 1}, {3, 1}}, {}), IsEmpty());
  // In shares of the time: 0.5%, 1%, 1.5% and 50%, of which 2% are allowed.
  EXPECT_THAT(
      trial.Look(1000 * kTrialMs,
                 {{0, 5 * kTrialMs}, {1, 10 * kTrialMs}, {2, 15 * kTrialMs}, {3, 500 * kTrialMs}},
                 {}),
      ElementsAre(2, 3));
}

TEST(TrialTest, FirstOfManyProcessesGetsOnlyItsShare) {
  const auto hot = [](double armed_share) {
    return Trial(Budget()).Look(1000 * kTrialMs, {{0, 5 * kTrialMs}}, {}, armed_share);
  };
  EXPECT_THAT(hot(1), IsEmpty());
  EXPECT_THAT(hot(0.1), ElementsAre(0));
}

TEST(TrialTest, AFewCallsInARowAreNotHeat) {
  EXPECT_THAT(Trial(Budget()).Look(kTrialMs, {{0, 200'000}}, {}), IsEmpty());
}

TEST(TrialTest, KeptFunctionIsNeitherDroppedNorWaitedFor) {
  Trial trial{Budget()};
  EXPECT_THAT(trial.Look(kTrialMs, {{0, 900 * kTrialMs, Standing::kKept}}, {}), IsEmpty());
  EXPECT_EQ(trial.pace().PauseNs(), 0);
}

TEST(TrialTest, PausesUntilHitsAreASmallShareOfTheTime) {
  Trial trial{Budget()};
  // Hits after the decision to drop count too.
  const std::vector<Spent> spent = {{0, 100 * kTrialMs, Standing::kThrottled}};
  trial.Look(0, spent, {.busy_cpus = 1});
  const uint64_t pause_ns = trial.pace().PauseNs();
  EXPECT_GT(pause_ns, 500 * kTrialMs);
  EXPECT_LT(pause_ns, 1000 * kTrialMs);
  trial.Look(pause_ns + 1, spent, {.busy_cpus = 1});
  EXPECT_EQ(trial.pace().PauseNs(), 0);
}

TEST(PaceTest, LongWorkIsFollowedByLessThanASecond) {
  Pace pace{Budget()};
  pace.Look(0, {.busy_cpus = 2, .all_cpus = 2, .own_cpu_ns = 5000 * kTrialMs, .is_linking = true});
  EXPECT_GT(pace.PauseNs(), 500 * kTrialMs);
  EXPECT_LT(pace.PauseNs(), 1000 * kTrialMs);
  EXPECT_GT(pace.own_cost_ns(), 5000 * kTrialMs);
}

TEST(TrialTest, OwnWorkCountsOnlyWhereItTakesTheTargetsCpu) {
  const auto pause_ns = [](double busy_cpus, double all_cpus) {
    Trial trial{Budget()};
    trial.Look(0, {}, {busy_cpus, all_cpus, 200 * kTrialMs});
    return trial.pace().PauseNs();
  };
  EXPECT_EQ(pause_ns(0, 2), 0);
  EXPECT_EQ(pause_ns(1, 64), 0);
  EXPECT_GT(pause_ns(1, 2), 500 * kTrialMs);
}

}  // namespace
}  // namespace tracer
