// The links of one function can go while the others stay.
#include "probes/features.h"
#include "probes/programs.h"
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
  std::vector<SiteList> sites;
  for (const PlannedFunction& function : plan.functions) {
    sites.push_back(programs->Define(EncodeFunction(function, sites.size())).value());
  }
  ASSERT_TRUE(programs->AddProcess(target.pid()).ok());
  const auto groups = programs->Attach({target.pid()}, sites);
  programs->Begin();
  ASSERT_EQ(CountBreakpoints(target.pid()), 6);

  programs->Detach({groups[1].value()});
  EXPECT_TRUE(Eventually([&] { return CountBreakpoints(target.pid()) == 4; }));
  target.Type("\n");
  ASSERT_TRUE(Eventually([&] { return target.OutputSoFar() == "5000\n5000\n"; }));
  std::vector<uint32_t> called;
  for (const call_context& context : programs->contexts()) {
    if (context.calls > 0) called.push_back(context.function);
  }
  EXPECT_THAT(called, testing::ElementsAre(0, 2));
}

}  // namespace
}  // namespace tracer::test
