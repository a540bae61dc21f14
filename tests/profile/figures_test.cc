#include "profile/figures.h"

#include <gtest/gtest.h>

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
