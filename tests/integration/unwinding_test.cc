// Programs that leave frames by other ways than a return.
#include <algorithm>

#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using testing::HasSubstr;
using testing::IsSupersetOf;

// The targets rest this long once all unwinding is over.
constexpr uint64_t kFinalRestNs = 300 * kMillisecond;

void ExpectEndedBeforeTheRest(const TraceContent& trace, const std::string& name) {
  uint64_t last_end_ns = 0;
  for (const Call& call : trace.calls()) {
    if (trace.NameOf(call) == name)
      last_end_ns = std::max(last_end_ns, call.start_ns + call.inclusive_ns);
  }
  EXPECT_GT(last_end_ns, 0);
  EXPECT_LE(last_end_ns + kFinalRestNs, trace.profile().run.duration_ns) << name;
}

const Words kThrowers = {"-f", "Work",  "-f", "Outer", "-f", "Inner",
                         "-f", "After", "-f", "Clean", "-f", "ThrowLast"};

void ExpectExceptions(const TraceContent& trace) {
  EXPECT_EQ(trace.Edges(), (Counts{{"Work>Outer", 9000},
                                   {"Outer>Inner", 9000},
                                   {"Outer>Clean", 9000},
                                   {"Work>After", 9000}}));
  EXPECT_EQ(trace.Of("Inner").unwound_calls, 3000);
  EXPECT_EQ(trace.Of("Outer").unwound_calls, 3000);
  EXPECT_EQ(trace.Of("Work").unwound_calls, 0);
  trace.ExpectExactTimes();
  ExpectEndedBeforeTheRest(trace, "ThrowLast");
}

using ExceptionTest = EveryBuildTest;

TEST_P(ExceptionTest, EndsFramesAsTheyAreUnwound) {
  ExpectExceptions(Trace(kThrowers, {Target("exceptions")}));
}

INSTANTIATE_TEST_SUITE_P(, ExceptionTest, testing::ValuesIn(EveryBuild({"static"})), TestName);

class LongjmpTest : public EveryBuildTest {
 protected:
  TraceContent ExpectJumps(const std::string& means) {
    TraceContent trace = Trace({}, {Target("jumps"), means});
    EXPECT_THAT(trace.Edges(), IsSupersetOf(Counts{{"main>attempt", 1023},
                                                   {"attempt>outer", 1023},
                                                   {"outer>inner", 1023},
                                                   {"attempt>after", 1023}}));
    EXPECT_EQ(trace.Of("outer").unwound_calls, 1023);
    trace.ExpectExactTimes();
    ExpectEndedBeforeTheRest(trace, "inner");
    return trace;
  }
};

TEST_P(LongjmpTest, FromTheLibrary) { ExpectJumps("library"); }
TEST_P(LongjmpTest, FromTheCompiler) { ExpectJumps("builtin"); }
TEST_P(LongjmpTest, OutOfAHandlerOnItsOwnStack) {
  EXPECT_EQ(ExpectJumps("signal").Of("handler").unwound_calls, 1023);
}

INSTANTIATE_TEST_SUITE_P(, LongjmpTest, testing::ValuesIn(EveryBuild({"fortified"})), TestName);

using StackSwitchTest = EveryBuildTest;

TEST_P(StackSwitchTest, CoroutinesAreStacksOfTheirOwn) {
  const TraceContent trace = Trace({}, {Target("coroutines")});
  EXPECT_EQ(trace.Edges(), (Counts{{"main>resume", 151},
                                   {"finish_second>resume", 51},
                                   {"body>yield", 200},
                                   {"yield>tick", 200}}));
  EXPECT_EQ(trace.Of("body").calls, 2);
  trace.ExpectExactTimes();
}

TEST_P(StackSwitchTest, HandWrittenSwitchIsFollowedWhenSelected) {
  const TraceContent trace = Trace({}, {Target("fibers")});
  EXPECT_EQ(trace.Edges(), (Counts{{"main>resume", 100},
                                   {"resume>switch_stack", 100},
                                   {"body>yield", 100},
                                   {"yield>switch_stack", 100}}));
  EXPECT_EQ(trace.Of("yield").unfinished_calls, 1);
  EXPECT_EQ(trace.Of("body").inclusive.quality, Quality::kLowerBound);
}

TEST_P(StackSwitchTest, UnseenSwitchStillPairsEveryReturn) {
  const TraceContent trace = Trace({"-x", "switch_stack"}, {Target("fibers")});
  EXPECT_EQ(trace.Calls(), (Counts{{"main", 1}, {"resume", 100}, {"body", 1}, {"yield", 100}}));
  EXPECT_EQ(trace.Of("resume").inclusive.quality, Quality::kExact);
  EXPECT_EQ(trace.Of("yield").timed_calls, 100);
  EXPECT_EQ(trace.Of("yield").unfinished_calls, 1);
}

INSTANTIATE_TEST_SUITE_P(, StackSwitchTest, testing::ValuesIn(EveryBuild()), TestName);

class EndingTest : public EveryBuildTest {
 protected:
  TraceContent End(const std::string& means) { return Trace({}, {Target("endings"), means}); }
};

TEST_P(EndingTest, ExitAndCrashesStillGiveMain) {
  for (const auto& [means, exit_code] :
       {std::pair{"exit", 3}, {"abort", 134}, {"segv", 139}, {"kill", 137}, {"exec", 0}}) {
    SCOPED_TRACE(means);
    const TraceContent trace = End(means);
    EXPECT_EQ(trace.profile().run.exit_code, exit_code);
    EXPECT_EQ(trace.Edges().at("main>outer"), 1);
    EXPECT_EQ(trace.Of("main").unfinished_calls, 1);
    EXPECT_GE(trace.InclusiveNs("inner"), 20 * kMillisecond);
    trace.ExpectExactTimes();
  }
}

TEST_P(EndingTest, ThreadsThatAreEndedEndTheirFrames) {
  for (const char* means : {"pthread_exit", "pthread_cancel"}) {
    SCOPED_TRACE(means);
    const TraceContent trace = End(means);
    EXPECT_EQ(trace.Of("inner").unwound_calls, 1);
    trace.ExpectExactTimes();
    ExpectEndedBeforeTheRest(trace, "outer");
  }
}

INSTANTIATE_TEST_SUITE_P(, EndingTest, testing::ValuesIn(EveryBuild()), TestName);

using UnwindingTest = TracingTest;

TEST_F(UnwindingTest, RustPanics) {
  const TraceContent trace =
      Trace({"-f", "panics::inner", "-f", "panics::outer"}, {TargetPath("panics")});
  EXPECT_EQ(trace.Edges(), (Counts{{"panics::outer>panics::inner", 300}}));
  EXPECT_EQ(trace.Of("panics::outer").unwound_calls, 100);
  trace.ExpectExactTimes();
}

TEST_F(UnwindingTest, ExceptionsWithPerfEvents) {
  ExpectExceptions(Trace(kThrowers + Words{"--links", "perf"}, {TargetPath("exceptions.gcc-O2")}));
}

TEST_F(UnwindingTest, UnseenUnwindingGivesBoundsAndTheRightParents) {
  const TraceContent trace = Trace({"-x", "inner"}, {TargetPath("jumps.gcc-O2"), "builtin"});
  EXPECT_EQ(trace.Edges(),
            (Counts{{"main>attempt", 1023}, {"attempt>outer", 1023}, {"attempt>after", 1023}}));
  EXPECT_EQ(trace.Of("outer").inclusive.quality, Quality::kLowerBound);
  EXPECT_EQ(trace.Of("attempt").exclusive.quality, Quality::kUpperBound);
  EXPECT_THAT(traced_.err, HasSubstr("at least"));
}

}  // namespace
}  // namespace tracer::test
