#include "plan/thinning.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>

#include "plan/static_graph.h"
#include "tests/support/modules.h"
#include "tests/support/profiles.h"

namespace tracer::test {
namespace {

class ThinningTest : public testing::Test {
 protected:
  // From each function's name to why it is kept, or to "dropped by" and the reason.
  std::map<std::string, std::string> Decisions(const Thinning& thinning,
                                               const Words& functions = {},
                                               const std::string& target = "evolving.pie") {
    const auto module = OpenTarget(target);
    const ProbePlan plan =
        PlanProbes({{module.get()}}, {.selection = {functions}, .thinning = thinning}, kNoLimits);
    std::map<std::string, std::string> decisions;
    for (const PlannedFunction& kept : plan.functions)
      decisions[std::string(kept.selected.name)] = kept.why;
    for (const auto& [function, reason] : plan.skipped)
      decisions[std::string(function.name)] = "dropped by " + reason;
    return decisions;
  }

  static Words Those(const std::map<std::string, std::string>& decisions,
                     const std::string& start) {
    Words names;
    for (const auto& [name, decision] : decisions) {
      if (decision.starts_with(start)) names.push_back(name);
    }
    return names;
  }

  static std::shared_ptr<Profile> EarlierRun() {
    auto profile = std::make_shared<Profile>(EmptyProfile());
    const ContextId main = AddCallee(*profile, kRootContext, "main", Timed(1, 1'000'000, 1000));
    const ContextId even = AddCallee(*profile, main, "straight", Timed(50'000, 1000, 1000));
    const ContextId uneven = AddCallee(*profile, main, "loops", Timed(50'000, 1000, 1000));
    for (uint64_t i = 0; i < 100; ++i) {
      profile->measured.durations[even].Add(1000 + i % 10);
      profile->measured.durations[uneven].Add(1000 + i * 10);
    }
    AddCallee(*profile, AddCallee(*profile, main, "wrapper", Timed(5, 1000, 10)), "wrapped",
              Timed(5, 990, 990));
    AddCallee(*profile, AddCallee(*profile, main, "calls_pointer", Timed(1, 100, 50)), "by_pointer",
              Timed(1, 50, 50));
    return profile;
  }
};

TEST(StaticGraphTest, LevelIsTheLongestPathWithoutBackEdges) {
  const std::vector<GraphNode> graph = {{{1, 3}}, {{2}}, {{1, 3}}, {}, {{3}}};
  EXPECT_THAT(ComputeLevels(graph, 0), testing::ElementsAre(0, 1, 2, 3, 1));
  EXPECT_THAT(ComputeConstantSizes(graph),
              testing::ElementsAre(std::nullopt, std::nullopt, std::nullopt, 0, 0));
}

TEST_F(ThinningTest, ProjectionKeepsUpperLevelsAndLearnsIndirectCalls) {
  using testing::ElementsAre;
  EXPECT_THAT(Those(Decisions({.deepest_level = 2}), "dropped by call graph projection"),
              ElementsAre("straight"));
  EXPECT_EQ(Decisions({.deepest_level = 2})["by_pointer"], "level 1");
  EXPECT_EQ(Decisions({.deepest_level = 2, .prior = EarlierRun()})["by_pointer"], "level 2");
  EXPECT_THAT(Those(Decisions({.deepest_level = 0}, {"*s*", "straight"}), "always"),
              ElementsAre("straight"));
}

TEST_F(ThinningTest, StaticBaselineDropsWhatHasNoLoopAndNoUnknownCallee) {
  EXPECT_THAT(
      Those(Decisions({.constant_instructions = 100}), "level"),
      testing::ElementsAre("calls_pointer", "loops", "new_text", "prints", "wrapped", "wrapper"));
  EXPECT_EQ(Decisions({.constant_instructions = 5})["calls_straight"], "level 2");
}

TEST_F(ThinningTest, DynamicBaselineDropsTheEvenAndTheWrapped) {
  EXPECT_THAT(Those(Decisions({.prior = EarlierRun()}), "dropped by dynamic baseline"),
              testing::ElementsAre("straight", "wrapped"));
  EXPECT_THAT(Those(Decisions({.frequent_calls = 60'000, .prior = EarlierRun()}), "dropped"),
              testing::ElementsAre("wrapped"));
}

TEST_F(ThinningTest, SamplingControlGoesByCountsOrElseByLevel) {
  EXPECT_EQ(Decisions({.timed_calls = 10'000, .prior = EarlierRun()})["loops"],
            "level 1, sampling control: every 5 of 50,000 calls");
  EXPECT_EQ(Decisions({.timed_calls = 2})["straight"], "level 3, sampling control: every 4");
}

TEST_F(ThinningTest, DiffTracingSeesOnlyRealChangesAndProtectsThem) {
  for (const std::string layout : {"pie", "no-pie"}) {
    Thinning thinning = {.old_builds = {FingerprintAll(*OpenTarget("evolving." + layout))}};
    const Words changed = {"added",        "new_branch", "new_callee", "new_constant",
                           "new_fraction", "new_order",  "new_text"};
    auto decisions = Decisions(thinning, {}, "evolved." + layout);
    EXPECT_EQ(Those(decisions, "changed"), changed) << layout;
    EXPECT_EQ(Those(decisions, "dropped by diff tracing").size(),
              decisions.size() - changed.size() - 1);
    thinning.strength = 100;
    EXPECT_EQ(Those(Decisions(thinning, {}, "evolved." + layout), "changed"), changed);
  }
}

TEST_F(ThinningTest, MoreStrengthDropsMore) {
  std::vector<size_t> dropped;
  for (uint32_t strength = 0; strength <= 100; strength += 10) {
    dropped.push_back(
        Those(Decisions({.strength = strength, .prior = strength > 0 ? EarlierRun() : nullptr}),
              "dropped")
            .size());
  }
  EXPECT_TRUE(std::ranges::is_sorted(dropped));
  EXPECT_EQ(dropped.front(), 0);
  EXPECT_EQ(dropped.back(), Decisions({}).size() - 1) << "all but main";
}

}  // namespace
}  // namespace tracer::test
