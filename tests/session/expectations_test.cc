#include "session/expectations.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/profiles.h"

namespace tracer::test {
namespace {

TEST(ExpectationTest, WhatWasNotMeasuredFails) {
  Profile profile = EmptyProfile();
  for (const char* name : {"exact", "hot", "sleepy"}) {
    const ContextId id = AddCallee(profile, kRootContext, name, Timed(10, 10'000, 10'000));
    for (int call = 0; call < 10; ++call) profile.measured.durations[id].Add(1000);
  }
  profile.functions[1].throttled_at_ns = profile.functions[2].throttled_at_ns = 5;
  profile.samples = {.period_ns = 1'000'000, .by_context = {{kRootContext, 2, 100}}};
  AddCallee(profile, kRootContext, "idle", {});
  profile.functions.push_back({.name = "sampled", .symbol = "sampled", .unprobed = true});
  profile.skipped.push_back({"odd", 0, "it is odd"});
  struct Case {
    const char* function;
    const char* figure;
    const char* bound;
    bool holds;
    const char* text;
  };
  for (const Case& row : {
           Case{"exact", "calls", "10", true, "calls of exact is 10, expected == 10"},
           {"exact", "calls", "< 10", false, "is 10"},
           {"exact", "p99", "1us", true, "1.00 us"},
           {"exact", "mean", "> 1 µs", false, "1.00 us"},
           {"hot", "calls", ">= 10", true, "at least 10"},
           {"hot", "calls", "<= 1,000", false, "throttled"},
           {"hot", "calls", "10", false, "throttled"},
           {"hot", "p99", "< 1s", false, "throttled"},
           {"hot", "self", "< 1s", false, "throttled"},
           {"sleepy", "self", "< 1s", false, "throttled"},
           {"sleepy", "cpu", "< 1s", true, "about 100 ms"},
           {"idle", "calls", "0", true, "is 0"},
           {"idle", "max", "< 1s", false, "never called"},
           {"sampled", "calls", "0", false, "no probes"},
           {"odd", "calls", "0", false, "it is odd"},
           {"exatc", "calls", "0", false, "did you mean exact?"},
       }) {
    const std::vector<Finding> findings =
        CheckExpectation({row.function, {ParseBound(row.figure, row.bound).value()}}, {profile});
    ASSERT_EQ(findings.size(), 1);
    EXPECT_EQ(findings[0].is_met, row.holds) << findings[0].text;
    EXPECT_THAT(findings[0].text, testing::HasSubstr(row.text));
  }
}

}  // namespace
}  // namespace tracer::test
