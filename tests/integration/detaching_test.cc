// Links come and go while the target runs.
#include "absl/time/clock.h"
#include "base/clock.h"
#include "bpf/shared.h"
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
  ASSERT_TRUE(programs->processes().Add(target.pid()).ok());
  std::vector<LinkId> links;
  for (const PlannedFunction& function : plan.functions) {
    const SiteList sites = uprobes.Define(function, links.size()).value();
    links.push_back(uprobes.Attach({target.pid()}, sites, 0).value());
  }
  programs->phase().Begin(0);
  ASSERT_EQ(CountBreakpoints(target.pid()), 6);

  uprobes.Detach(links[1], Urgency::kUrgent, nullptr);
  EXPECT_TRUE(Eventually([&] { return CountBreakpoints(target.pid()) == 4; }));
  target.Type("\n");
  ASSERT_TRUE(Eventually([&] { return target.OutputSoFar() == "5000\n5000\n"; }));
  std::vector<uint32_t> called;
  for (KernelContextId id = ContextTable::kFirst; id < programs->contexts().end(); ++id)
    called.push_back(programs->contexts().EntryOf(id).function);
  EXPECT_THAT(called, testing::ElementsAre(0, 2));
}

// Holds the kernel to the order in which it runs links: see bpf/relinking.bpf.h.
TEST_F(DetachingTest, CallsCountOnceWhileTheirLinkIsReplaced) {
  const LinkKind best = BestLinkKind().value();
  if (best == LinkKind::kPerfEvent) GTEST_SKIP() << "each site has a link of its own here";
  const auto module = OpenTarget("service");
  for (const Returns returns : {Returns::kRetSites, Returns::kUretprobes}) {
    const auto target = StartPuppet({TargetPath("service")});
    const ProbePlan plan =
        PlanProbes({{module.get()}}, {.selection = {.functions = {"counted"}}, .returns = returns},
                   LimitsFor(best, std::nullopt));
    const auto programs = Programs::Load({.links = best, .governed = true}).value();
    Uprobes uprobes(*programs);
    const SiteList sites = uprobes.Define(plan.functions.at(0), 0).value();
    ASSERT_TRUE(programs->processes().Add(target->pid()).ok());
    LinkId link = uprobes.Attach({target->pid()}, sites, 0).value();
    programs->phase().Begin(0);
    target->Type("count\n");
    uint32_t generation = 0;
    for (; !target->OutputSoFar().ends_with("count\n"); absl::SleepFor(absl::Milliseconds(5))) {
      if (uprobes.closing().links > 1) continue;
      const LinkId newer = uprobes.Attach({target->pid()}, sites, ++generation).value();
      absl::SleepFor(absl::Milliseconds(5));
      uprobes.Detach(std::exchange(link, newer), Urgency::kUrgent, nullptr);
    }
    programs->phase().Stop();
    EXPECT_GT(generation, 0);
    uint64_t calls = 0;
    for (KernelContextId id = ContextTable::kFirst; id < programs->contexts().end(); ++id)
      calls += programs->contexts().CountedFor(id).calls;
    EXPECT_EQ(calls, 40'000);
    int whole_calls = 0;
    programs->records().Drain([&whole_calls](const void* record) {
      const auto& call = *static_cast<const call_record*>(record);
      whole_calls += call.kind == RECORD_CALL && call.flags == 0 ? 1 : 0;
    });
    EXPECT_EQ(whole_calls, 40'000);
    EXPECT_THAT(programs->CloseWhatIsOpen(MonotonicNs()).calls, testing::IsEmpty());
  }
}

}  // namespace
}  // namespace tracer::test
