// Languages with runtimes of their own. Rust's panics are among the tests of unwinding.
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

class GoTest : public TracingTest, public testing::WithParamInterface<std::string> {};

TEST_P(GoTest, GoroutinesKeepTheirOwnFramesAsStacksMove) {
  const TraceContent trace = Trace({"-f", "main.run", "-f", "main.descend", "-f", "main.nap", "-f",
                                    "main.survive", "-f", "main.fail"},
                                   {TargetPath(GetParam())});
  EXPECT_EQ(trace.Edges(), (Counts{{"main.run>main.descend", 80},
                                   {"main.descend>main.descend", 80 * 99},
                                   {"main.descend>main.nap", 80},
                                   {"main.run>main.survive", 80},
                                   {"main.survive>main.fail", 80}}));
  trace.ExpectExactTimes({"main.fail"});
  EXPECT_GE(trace.InclusiveNs("main.nap"), 80 * 5 * kMillisecond);
  EXPECT_LE(trace.InclusiveNs("main.run"), 16 * trace.profile().run.duration_ns);
}

TEST_P(GoTest, GrowingAStackIsPartOfTheCall) {
  const TraceContent trace =
      Trace({"-f", "main.descend", "-f", "runtime.morestack*"}, {TargetPath(GetParam())});
  EXPECT_EQ(trace.Edges(), (Counts{{"main.descend>main.descend", 80 * 99}}));
}

TEST_P(GoTest, PanicsLeaveCountsExactWithNoTracedCaller) {
  EXPECT_EQ(Trace({"-f", "main.fail"}, {TargetPath(GetParam())}).Of("main.fail").calls, 80);
}

INSTANTIATE_TEST_SUITE_P(, GoTest, testing::Values("goroutines", "goroutines.stripped"), TestName);

using GoMemoryTest = TracingTest;

TEST_F(GoMemoryTest, CallsKeepTheirCallerWhileTheKernelMovesPages) {
  const TraceContent trace =
      Trace({"-f", "main.walk", "-f", "main.step"}, {TargetPath("moving_pages")});
  EXPECT_EQ(trace.Edges(), (Counts{{"main.walk>main.step", 50000}}));
  trace.ExpectExactTimes();
}

TEST_F(GoMemoryTest, OutermostCallsKeepTheirTimesWhileTheKernelMovesPages) {
  const TraceContent trace = Trace({"-f", "main.step"}, {TargetPath("moving_pages")});
  EXPECT_EQ(trace.Calls(), (Counts{{"main.step", 50000}}));
  EXPECT_EQ(trace.Edges(), Counts());
  trace.ExpectExactTimes();
}

using NodeTest = TracingTest;

TEST_F(NodeTest, NativeAddon) {
  const TraceContent trace =
      Trace({"-m", "addon.node"}, {"node", "-e",
                                   "const next = require(process.argv[1]); for (let i = 1; i < "
                                   "20000; i++) next(); console.log(next())",
                                   TargetPath("addon.node")});
  EXPECT_EQ(traced_.out, "20000\n");
  EXPECT_EQ(trace.Edges(), (Counts{{"called_from_script>next_number", 20000}}));
  trace.ExpectExactTimes();
}

}  // namespace
}  // namespace tracer::test
