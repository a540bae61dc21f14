// The links of one function can go while the others stay.
#include "probes/features.h"
#include "probes/uprobes.h"
#include "tests/support/modules.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using DetachingTest = TracingTest;

TEST_F(DetachingTest, OneFunctionGoesAlone) {
  Process target({TargetPath("many_functions")});
  ASSERT_TRUE(Eventually([&] { return target.OutputSoFar() == "5000\n"; }));
  const auto module = OpenTarget("many_functions");
  const ProbePlan plan = PlanProbes(
      {{module.get()}}, {.selection = {.functions = {"f[0-2]"}}, .returns = Returns::kRetSites},
      kNoLimits);
  const auto programs = Programs::Load({.links = BestLinkKind().value()}).value();
  Uprobes uprobes(*programs);
  std::vector<SiteList> sites;
  for (const PlannedFunction& function : plan.functions)
    sites.push_back(uprobes.Define(function, sites.size()).value());
  ASSERT_TRUE(programs->processes().Add(target.pid()).ok());
  const auto links = uprobes.Attach({target.pid()}, sites);
  programs->phase().Begin(0);
  ASSERT_EQ(CountBreakpoints(target.pid()), 6);

  uprobes.Detach({links[1].value()});
  EXPECT_TRUE(Eventually([&] { return CountBreakpoints(target.pid()) == 4; }));
  target.Type("\n");
  ASSERT_TRUE(Eventually([&] { return target.OutputSoFar() == "5000\n5000\n"; }));
  std::vector<uint32_t> called;
  for (KernelContextId id = ContextTable::kFirst; id < programs->contexts().end(); ++id)
    called.push_back(programs->contexts().EntryOf(id).function);
  EXPECT_THAT(called, testing::ElementsAre(0, 2));
}

}  // namespace
}  // namespace tracer::test
