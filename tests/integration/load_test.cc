// Many threads, children and libraries. The `load` and `faults` benchmarks do the like at full
// size.
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using LoadTest = TracingTest;

TEST_F(LoadTest, AThousandThreadsAreCountedExactly) {
  EXPECT_EQ(Trace({}, {TargetPath("busy.gcc-O0"), "1000", "200"}).Calls(),
            (Counts{{"main", 1}, {"run", 1000}, {"step", 200'000}}));
}

TEST_F(LoadTest, ChildrenAndLibrariesThatHaveGoneLeaveNoDescriptorOrLink) {
  const auto tracer = StartPuppet(RecordCommand({}, {TargetPath("puppet")}));
  // The file of each module stays open.
  const int at_most = CountDescriptors(tracer->pid()) + 1;
  for (int round = 0; round < 10; ++round) {
    for (const std::string& order : Words{"brood", "spawn", TargetPath("libsample.so"), "unload"})
      Order(*tracer, order);
  }
  EXPECT_TRUE(Eventually([&] { return CountDescriptors(tracer->pid()) <= at_most; }))
      << CountDescriptors(tracer->pid()) << " of " << at_most;
  tracer->CloseInput();
  EXPECT_EQ(tracer->Wait().exit_code, 0);
  EXPECT_EQ(TraceContent(TracePath()).Of("work").calls, 10 * (40 * 10 + 100));
}

}  // namespace
}  // namespace tracer::test
