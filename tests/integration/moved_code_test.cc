// Programs that map a copy over their own code, which holds our breakpoints unless we step in.
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using testing::HasSubstr;

// Empty if it was not skipped.
std::string WhySkipped(const TraceContent& trace, const std::string& name) {
  const auto& skipped = trace.profile().skipped;
  const auto found = std::ranges::find(skipped, name, &SkippedFunction::name);
  return found == skipped.end() ? "" : found->reason;
}

class MovedCodeTest : public TracingTest {
 protected:
  // Of a program that worked, moved one function, and worked again.
  static void ExpectLossIsMarked(const TraceContent& trace) {
    EXPECT_THAT(WhySkipped(trace, "moves"), HasSubstr("mapped a copy over its code"));
    EXPECT_EQ(trace.Of("moves").calls, 100);
    EXPECT_EQ(trace.Of("moves").calls_quality, Quality::kLowerBound);
    EXPECT_EQ(trace.Of("stays").calls, 200);
    EXPECT_EQ(trace.Of("stays").calls_quality, Quality::kExact);
  }

  static void MoveAndEnd(Process& target, const std::string& way) {
    target.Type("work " + way + " work\n");
    target.CloseInput();
    EXPECT_EQ(target.Wait().exit_code, 0);
  }

  const std::string program_ = folder_.Copy(TargetPath("moves_code"), "app");
  const Words both_ = {"-f", "moves", "-f", "stays"};
};

class WayToMoveCodeTest : public MovedCodeTest, public testing::WithParamInterface<std::string> {};

TEST_P(WayToMoveCodeTest, Launched) {
  ExpectLossIsMarked(Trace(both_, {program_, "work", GetParam(), "work"}));
  ExpectLossIsMarked(Trace(both_, {TargetPath("moves_code.static"), "work", GetParam(), "work"}));
}

TEST_P(WayToMoveCodeTest, Attached) {
  const auto target = StartPuppet({program_});
  const auto tracer = Attach(PidOption(target->pid()) + both_);
  MoveAndEnd(*target, GetParam());
  ExpectLossIsMarked(Stop(*tracer));
}

TEST_P(WayToMoveCodeTest, SystemWide) {
  const auto tracer = Attach(Words{"-a", "-m", program_} + both_);
  MoveAndEnd(*StartPuppet({program_}), GetParam());
  ExpectLossIsMarked(Stop(*tracer));
}

TEST_P(WayToMoveCodeTest, AttachedAfterwards) {
  const auto target = StartPuppet({program_, GetParam()});
  const auto tracer = Attach(PidOption(target->pid()) + both_);
  Order(*target, "work");
  const TraceContent trace = Stop(*tracer);
  EXPECT_EQ(trace.Calls(), (Counts{{"stays", 100}}));
  EXPECT_THAT(WhySkipped(trace, "moves"), HasSubstr("mapped a copy over its code"));
  EXPECT_THAT(Output(Words{"list", "-f", "moves"} + PidOption(target->pid())),
              HasSubstr("mapped a copy over its code"));
}

INSTANTIATE_TEST_SUITE_P(, WayToMoveCodeTest,
                         testing::Values("refill", "writable", "unmap", "syscall", "inline",
                                         "remap", "private-file", "shared-file"),
                         TestName);

TEST_F(MovedCodeTest, WithPerfEventsInAChild) {
  ExpectLossIsMarked(
      Trace(both_ + Words{"--links=perf"}, {program_, "hand-over", "work", "refill", "work"}));
}

TEST_F(MovedCodeTest, AllCodeAtOnceWhileAnotherThreadRunsIt) {
  const TraceContent trace = Trace({}, {program_, "keep-calling", "work", "remap-all", "work"});
  EXPECT_EQ(traced_.exit_code, 0);
  EXPECT_EQ(trace.Of("stays").calls_quality, Quality::kLowerBound);
  EXPECT_THAT(WhySkipped(trace, "main"), HasSubstr("mapped a copy over its code"));
}

TEST_F(MovedCodeTest, ItsOwnFileMappedAgainLosesNothing) {
  const TraceContent trace = Trace(both_, {program_, "work", "own-file", "work"});
  EXPECT_EQ(trace.Calls(), (Counts{{"moves", 200}, {"stays", 200}}));
  trace.ExpectExactTimes();
}

TEST_F(MovedCodeTest, NodeWithLargePages) {
  const Words node = {"node", "--use-largepages=on", "-e", "console.log(6 * 7)"};
  Trace({"-f", "uv_run", "-f", "node::Start*"}, node);
  EXPECT_EQ(traced_.out, "42\n");
  EXPECT_EQ(traced_.exit_code, 0);
}

TEST_F(MovedCodeTest, FunctionInAWritableSegmentIsSkipped) {
  const TraceContent trace =
      Trace({"-f", "main", "-f", "in_writable"}, {TargetPath("writable_code")});
  EXPECT_EQ(trace.Calls(), (Counts{{"main", 1}}));
  EXPECT_THAT(WhySkipped(trace, "in_writable"), HasSubstr("writable segment"));
}

}  // namespace
}  // namespace tracer::test
