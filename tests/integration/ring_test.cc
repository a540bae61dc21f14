// Reading a ring while the target writes to it.
#include "bpf/shared.h"
#include "probes/features.h"
#include "probes/uprobes.h"
#include "tests/support/modules.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using RingTest = TracingTest;

TEST_F(RingTest, DrainEndsThoughEachRecordIsFollowedByAnother) {
  constexpr int kMostCalls = 1000;
  const auto target = StartPuppet({TargetPath("service")});
  const auto module = OpenTarget("service");
  const ProbePlan plan = PlanProbes(
      {{module.get()}}, {.selection = {.functions = {"counted"}}, .returns = Returns::kRetSites},
      kNoLimits);
  const auto programs =
      Programs::Load({.links = BestLinkKind().value(), .ring_bytes = PAGE_BYTES}).value();
  Uprobes uprobes(*programs);
  ASSERT_TRUE(programs->processes().Add(target->pid()).ok());
  ASSERT_TRUE(
      uprobes.Attach({target->pid()}, uprobes.Define(plan.functions.at(0), 0).value(), 0).ok());
  programs->phase().Begin(0);

  int made = 0;
  int read = 0;
  const auto make_call = [&] {
    Order(*target, "count-once");
    ++made;
  };
  const auto count_call = [&read](const void* record) {
    read += static_cast<const call_record*>(record)->kind == RECORD_CALL ? 1 : 0;
  };
  make_call();
  EXPECT_FALSE(programs->records().Drain([&](const void* record) {
    count_call(record);
    if (made < kMostCalls) make_call();
  }));
  EXPECT_LT(read, made);

  EXPECT_TRUE(programs->records().Drain(count_call));
  EXPECT_EQ(read, made);
}

}  // namespace
}  // namespace tracer::test
