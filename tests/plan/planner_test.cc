#include "plan/planner.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/modules.h"

namespace tracer::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

class PlannerTest : public testing::Test {
 protected:
  ProbePlan Plan(const std::string& target, const PlanOptions& options = {},
                 const PlanLimits& limits = kNoLimits) {
    module_ = OpenTarget(target);
    return PlanProbes({module_.get()}, options, limits);
  }

  // Of the functions that have the mark, or of all.
  static Words Names(const ProbePlan& plan, bool PlannedFunction::*mark = nullptr) {
    Words names;
    for (const PlannedFunction& function : plan.functions) {
      if (mark == nullptr || function.*mark) names.emplace_back(function.selected.name);
    }
    return names;
  }

  static Words WithUretprobes(const ProbePlan& plan) {
    return Names(plan, &PlannedFunction::uses_uretprobe);
  }

  std::unique_ptr<Module> module_;
};

TEST_F(PlannerTest, SelectsAndSuggests) {
  const ProbePlan plan =
      Plan("nested.gcc-O2",
           {.selection = {.functions = {"*e*", "midle"}, .excluded = {"*_*", "oute?"}}});
  EXPECT_THAT(Names(plan), UnorderedElementsAre("leaf", "middle"));
  ASSERT_EQ(plan.unmatched.size(), 1);
  EXPECT_THAT(plan.unmatched[0].near_names, ElementsAre("middle"));
}

TEST_F(PlannerTest, UsesUretprobesOnlyWhereAllCalleesAreKnown) {
  const ProbePlan plan = Plan("nested.gcc-O0");
  EXPECT_THAT(WithUretprobes(plan), UnorderedElementsAre("leaf", "middle", "outer", "nap",
                                                         "never_called", "before_main"));
  EXPECT_THAT(Names(plan, &PlannedFunction::may_skip_frame),
              UnorderedElementsAre("leaf", "nap", "never_called", "before_main"));
  EXPECT_THAT(WithUretprobes(Plan("stack_readers.gcc-O0")), ElementsAre("harmless"));
}

TEST_F(PlannerTest, UsesNoUretprobeWhereTheProcessCouldNotice) {
  EXPECT_THAT(WithUretprobes(Plan("jumps.gcc-O2")), IsEmpty()) << "it jumps out of a handler";
  EXPECT_THAT(WithUretprobes(Plan("nested.static")), IsEmpty());
  PlanLimits limits = kNoLimits;
  limits.has_seccomp_filter = true;
  EXPECT_THAT(WithUretprobes(Plan("nested.gcc-O0", {}, limits)), IsEmpty());
}

TEST_F(PlannerTest, SpecificEveryRuleBeatsTheGeneralOne) {
  const ProbePlan plan = Plan("nested.gcc-O2", {.every = {{"leaf", 100}, {"", 5}, {"none", 2}}});
  for (const PlannedFunction& function : plan.functions) {
    EXPECT_EQ(function.every, function.selected.name == "leaf" ? 100 : 5);
  }
  ASSERT_EQ(plan.unmatched.size(), 1);
  EXPECT_EQ(plan.unmatched[0].pattern, "none");
}

TEST_F(PlannerTest, EverySelectedFunctionIsPlannedOrHasAReason) {
  PlanLimits limits = kNoLimits;
  limits.max_sites = 100;
  const ProbePlan plan = Plan("many_functions", {}, limits);
  EXPECT_EQ(plan.functions.size(), 50);
  EXPECT_THAT(Names(plan), testing::Contains("main"));
  ASSERT_EQ(plan.skipped.size(), 5002 - 50);
  EXPECT_THAT(plan.skipped[0].reason, testing::HasSubstr("limit of 100 probes"));
}

}  // namespace
}  // namespace tracer::test
