#include "record/passed_over_calls.h"

#include <gtest/gtest.h>

namespace tracer {
namespace {

TEST(PassedOverCallsTest, CountIsSharedExactlyAndByTheTimedCalls) {
  Profile profile{
      .functions = {{}, {.sparse_since_ns = 0}},
      .contexts = {{.function = 0}, {.function = 1}, {.parent = 0, .function = 1, .caller = 0}}};
  PassedOverCalls passed;
  passed.NoteTimed(1, {.inclusive_ns = 100, .exclusive_ns = 100, .context = 1});
  for (int i = 0; i < 2; ++i)
    passed.NoteTimed(1, {.inclusive_ns = 900, .exclusive_ns = 400, .context = 2});
  Measurements recent;
  passed.Share({.passed_over = {{1, 1000}}, .counting_ns = 2}, profile, recent);
  EXPECT_EQ(recent.contexts[1].passed_over, (PassedOver{333, 33'300, 33'300}));
  EXPECT_EQ(recent.contexts[2].passed_over, (PassedOver{667, 600'300, 266'800}));
  EXPECT_EQ(recent.contexts[0].pauses.tracer_ns, 1334)
      << "the caller's time had the counting in it";

  // With no timed call since, the earlier ones decide.
  recent = {};
  passed.Share({.passed_over = {{1, 1030}}}, profile, recent);
  EXPECT_EQ(recent.contexts[1].passed_over.calls, 10);
  EXPECT_EQ(recent.contexts[2].passed_over.calls, 20);
}

}  // namespace
}  // namespace tracer
