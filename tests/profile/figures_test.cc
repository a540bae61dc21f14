#include "profile/figures.h"

#include <gtest/gtest.h>

#include "profile/thread_filter.h"
#include "tests/support/profiles.h"

namespace tracer::test {
namespace {

TEST(FiguresTest, SampledCalleeIsScaledAndTakenOffItsCaller) {
  Profile profile = EmptyProfile();
  // Of 100 calls of 10 ns, ten had a frame: the caller still holds the time of the other 90.
  const ContextId caller = AddCallee(profile, kRootContext, "caller", Timed(1, 1500, 1400));
  ContextTally tally = Timed(10, 100, 100);
  tally.calls = 100;
  tally.frameless_calls = 90;
  const ContextId leaf = AddCallee(profile, caller, "leaf", tally, 10);

  const ProfileFigures figures = ComputeFigures(profile);
  EXPECT_EQ(figures.functions[leaf].inclusive.ns, 1000);
  EXPECT_EQ(figures.functions[leaf].inclusive.quality, Quality::kEstimate);
  EXPECT_EQ(figures.functions[caller].exclusive.ns, 500);
  EXPECT_EQ(figures.functions[caller].exclusive.quality, Quality::kEstimate);
  EXPECT_EQ(figures.functions[caller].inclusive.quality, Quality::kExact);
  EXPECT_EQ(figures.total_ns, 1500);
}

TEST(FiguresTest, ProbeCostComesOffTheFunctionAndAllAboveIt) {
  Profile profile = EmptyProfile();
  // Untraced: 50,000 ns of its own, and 20 calls of 5 ns.
  const ContextId caller = AddCallee(profile, kRootContext, "caller", Timed(1, 70'700, 58'600));
  const ContextId tiny = AddCallee(profile, caller, "tiny", Timed(20, 12'100, 12'100));
  for (FunctionInfo& function : profile.functions) function.cost = {1000, 600, 500};

  const ProfileFigures figures = ComputeFigures(profile, Times::kLessProbeCost);
  EXPECT_EQ(figures.functions[tiny].inclusive.ns, 100);
  EXPECT_EQ(figures.functions[caller].exclusive.ns, 50'000);
  EXPECT_EQ(figures.functions[caller].inclusive.ns, 50'100);
  EXPECT_EQ(figures.unsubtracted_ns, 0);

  profile.functions[tiny].cost.inside_ns = 700;
  const ProfileFigures overshot = ComputeFigures(profile, Times::kLessProbeCost);
  EXPECT_EQ(overshot.functions[tiny].exclusive.ns, 0);
  EXPECT_EQ(overshot.unsubtracted_ns, 1900);
}

TEST(FiguresTest, TrivialFunctionCorrectsTheCostOfItsProbes) {
  Profile profile = EmptyProfile();
  // Traps were half as dear again as at the calibration.
  const ContextId caller = AddCallee(profile, kRootContext, "caller", Timed(1, 80'000, 62'000));
  const ContextId tiny = AddCallee(profile, caller, "tiny", Timed(20, 18'000, 18'000));
  profile.functions[tiny].cost = {1000, 600, 500};
  profile.functions[tiny].trivial = true;
  EXPECT_EQ(ComputeFigures(profile, Times::kLessProbeCost).functions[caller].inclusive.ns, 50'000);
}

TEST(FiguresTest, ProbeCostComesOffAPartThatIsMadeFromTotals) {
  Profile profile = EmptyProfile();
  // As above, and the caller was also held for 9,000 ns.
  ContextTally held = Timed(1, 79'700, 67'600);
  held.pauses.tracer_ns = 9000;
  held.pauses_of_calls.tracer_ns = 29'000;
  const ContextId caller = AddCallee(profile, kRootContext, "caller", held);
  AddCallee(profile, caller, "tiny", Timed(20, 12'100, 12'100));
  for (FunctionInfo& function : profile.functions) function.cost = {1000, 600, 500};

  const Profile part = FilteredProfile({.pids = {7}}).Take(profile);
  const Figures figures = ComputeFigures(part, Times::kLessProbeCost).functions[caller];
  EXPECT_EQ(figures.exclusive.ns, 50'000);
  EXPECT_EQ(figures.inclusive.ns, 50'100);
}

TEST(FiguresTest, UnseenEndBoundsBothCalleeAndCaller) {
  Profile profile = EmptyProfile();
  const ContextId caller = AddCallee(profile, kRootContext, "caller", Timed(1, 100, 90));
  ContextTally tally = Timed(1, 10, 10);
  tally.end_unseen_calls = 1;
  const ContextId callee = AddCallee(profile, caller, "callee", tally);

  const ProfileFigures figures = ComputeFigures(profile);
  EXPECT_EQ(figures.functions[callee].inclusive.quality, Quality::kLowerBound);
  EXPECT_EQ(figures.functions[caller].exclusive.quality, Quality::kUpperBound);
}

TEST(FiguresTest, CallStillOpenInACutTraceTookAtLeastItsCallees) {
  Profile profile = EmptyProfile();
  profile.run.complete = false;
  const ContextId open = AddCallee(profile, kRootContext, "main", {.calls = 1});
  AddCallee(profile, open, "work", Timed(3, 300, 300));

  const ProfileFigures figures = ComputeFigures(profile);
  EXPECT_EQ(figures.functions[open].calls_quality, Quality::kLowerBound);
  EXPECT_EQ(figures.functions[open].inclusive.ns, 300);
  EXPECT_EQ(figures.functions[open].inclusive.quality, Quality::kLowerBound);
}

TEST(FiguresTest, FunctionWithNoTimedCallHasNoTime) {
  Profile profile = EmptyProfile();
  profile.losses.frames_full = 5;
  const ContextId lost = AddCallee(profile, kRootContext, "lost", {.calls = 5});
  EXPECT_EQ(ComputeFigures(profile).functions[lost].inclusive.ns, std::nullopt);
}

}  // namespace
}  // namespace tracer::test
