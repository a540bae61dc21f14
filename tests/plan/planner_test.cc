#include "plan/planner.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "plan/unmatched.h"
#include "target/modules.h"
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
    return PlanProbes({modules_.OfFileAndLibraries(TargetPath(target)).value()}, options, limits);
  }

  // Of the functions that have the mark, or of all.
  static Words Names(const ProbePlan& plan,
                     const std::function<bool(const PlannedFunction&)>& mark = nullptr) {
    Words names;
    for (const PlannedFunction& function : plan.functions) {
      if (mark == nullptr || mark(function)) names.emplace_back(function.selected.name);
    }
    return names;
  }

  static Words WithUretprobes(const ProbePlan& plan) {
    return Names(plan, &PlannedFunction::uses_uretprobe);
  }

  Words Complaints(const PlanOptions& options, const ProbePlan& plan) const {
    Words messages;
    for (const Complaint& complaint : ExplainUnmatched(options, plan.matched, modules_.All())) {
      messages.push_back(complaint.message);
    }
    return messages;
  }

  ModuleCache modules_{{}};
};

TEST_F(PlannerTest, LibraryGetsNoUretprobeSinceOtherProgramsShareIt) {
  const ProbePlan plan = Plan("uses_library.gcc-O0", {.selection = {.modules = {"libsample*"}}});
  EXPECT_THAT(Names(plan), testing::Not(IsEmpty()));
  EXPECT_THAT(WithUretprobes(plan), IsEmpty());
}

TEST_F(PlannerTest, FactsFromAnotherProcessGiveTheSamePlan) {
  const ProcessCode code{modules_.OfFileAndLibraries(TargetPath("nested.gcc-O2")).value()};
  const auto summary = [](const ProbePlan& plan) {
    std::vector<std::tuple<uint64_t, bool, size_t, size_t>> functions;
    for (const PlannedFunction& function : plan.functions) {
      functions.emplace_back(function.entry.address, function.uses_uretprobe(),
                             function.site_count(), function.callees.addresses.size());
    }
    return functions;
  };
  PlanLimits filtered = kNoLimits;
  filtered.has_seccomp_filter = true;
  CodeFacts facts;
  for (const PlanLimits& limits : {filtered, kNoLimits, filtered})
    EXPECT_EQ(summary(PlanProbes(code, {}, limits, facts)), summary(PlanProbes(code, {}, limits)));
  EXPECT_NE(summary(PlanProbes(code, {}, filtered)), summary(PlanProbes(code, {}, kNoLimits)));
}

TEST_F(PlannerTest, SelectsAndSuggests) {
  const PlanOptions options = {.selection = {.functions = {"*e*", "midle"},
                                             .excluded = {"*_*", "oute?"},
                                             .modules = {"nested*"}}};
  const ProbePlan plan = Plan("nested.gcc-O2", options);
  EXPECT_THAT(Names(plan), UnorderedElementsAre("leaf", "middle"));
  EXPECT_THAT(Complaints(options, plan),
              ElementsAre("-f 'midle' matches no function; did you mean middle?"));
}

TEST_F(PlannerTest, SaysWhereAFunctionWasInlined) {
  const PlanOptions options = {.selection = {.functions = {"inlined_away"}}};
  EXPECT_THAT(Complaints(options, Plan("uses_versions", options)),
              ElementsAre(testing::HasSubstr("it was inlined into host:")));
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
  EXPECT_THAT(WithUretprobes(Plan("handlers.throws")), IsEmpty());
  EXPECT_THAT(WithUretprobes(PlanProbes({{modules_.OfFile(TargetPath("nested.gcc-O0")).value()}},
                                        {}, kNoLimits)),
              IsEmpty())
      << "its libraries are not known";
  PlanLimits limits = kNoLimits;
  limits.system_wide = true;
  EXPECT_THAT(WithUretprobes(Plan("nested.gcc-O0", {}, limits)), IsEmpty());
  limits = kNoLimits;
  limits.has_seccomp_filter = true;
  EXPECT_THAT(WithUretprobes(Plan("nested.gcc-O0", {}, limits)), IsEmpty());
}

TEST_F(PlannerTest, SpecificEveryRuleBeatsTheGeneralOne) {
  const PlanOptions options = {.every = {{"leaf", 100}, {"", 5}, {"none", 2}}};
  const ProbePlan plan = Plan("nested.gcc-O2", options);
  for (const PlannedFunction& function : plan.functions) {
    EXPECT_EQ(function.every, function.selected.name == "leaf" ? 100 : 5);
  }
  EXPECT_THAT(Complaints(options, plan), ElementsAre(testing::StartsWith("--every 'none'")));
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
