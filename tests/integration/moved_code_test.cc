// Programs that map a copy over their own code, which holds our breakpoints unless we step in.
#include <csignal>

#include "absl/strings/str_cat.h"
#include "target/proc.h"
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
  // Only breakpoints are a danger in a copy.
  MovedCodeTest() { has_kernel_probes_ = true; }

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
                                         "dawdle", "piecemeal", "over-traps", "over-nops", "remap",
                                         "remap-shared", "private-file", "shared-file", "segment"),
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

TEST_F(MovedCodeTest, BackToBackOnABusyCpu) {
  const Words on_one_cpu = OnThisCpu();
  const Process rival(on_one_cpu + Words{"sh", "-c", "while :; do :; done"});
  const Outcome outcome =
      RunProgram(on_one_cpu + RecordCommand(both_, {program_, "work", "back-to-back", "work"}));
  EXPECT_EQ(outcome.exit_code, 0) << outcome.err;
  ExpectLossIsMarked(TraceContent(TracePath()));
}

TEST_F(MovedCodeTest, SharedSegmentThatBeginsBelowTheCode) {
  const TraceContent trace = Trace(both_, {program_, "work", "segment-from-headers", "work"});
  EXPECT_EQ(traced_.exit_code, 0);
  EXPECT_THAT(WhySkipped(trace, "moves"), HasSubstr("mapped a copy over its code"));
}

TEST_P(WayToMoveCodeTest, Patched) {
  has_kernel_probes_ = false;
  const TraceContent trace = Trace(both_, {program_, "work", GetParam(), "work"});
  trace.ExpectCallsOrLowerBounds({{"moves", 200}, {"stays", 200}});
  EXPECT_GE(trace.Of("moves").calls, 100);
}

TEST_F(MovedCodeTest, ItsOwnFileMappedAgainLosesItsPatchesWithAMark) {
  has_kernel_probes_ = false;
  ExpectLossIsMarked(Trace(both_, {program_, "work", "own-file", "work"}));
}

TEST_F(MovedCodeTest, ItsOwnFileMappedAgainLosesNothing) {
  const TraceContent trace = Trace(both_, {program_, "work", "own-file", "work"});
  EXPECT_EQ(trace.Calls(), (Counts{{"moves", 200}, {"stays", 200}}));
  trace.ExpectExactTimes();
}

TEST_F(MovedCodeTest, ItsOwnPatchesToTheCopyStay) {
  ExpectLossIsMarked(Trace(both_, {program_, "work", "patch", "work", "knob"}));
  EXPECT_THAT(traced_.out, HasSubstr("112233cc"));
}

TEST_F(MovedCodeTest, OtherProcessesAreStillCounted) {
  exact_ = false;
  EXPECT_EQ(Trace(both_, {program_, "work", "in-child", "work"}).Of("moves").calls, 200);
}

TEST_F(MovedCodeTest, LoopAtTheEntryIsStillOneCallInOtherProcesses) {
  EXPECT_EQ(Trace({"-f", "walks"}, {program_, "in-child", "walk"}).Of("walks").calls, 1);
}

TEST_F(MovedCodeTest, WhileAnotherProcessIsBeingArmed) {
  const auto target = StartPuppet({program_});
  const Process large({TargetPath("many_functions")});
  Process tracer(WithReadyFile({"-p", absl::StrCat(target->pid(), ",", large.pid()), "-f", "moves",
                                "-f", "f*", "--returns=ret"}));
  ASSERT_TRUE(Eventually([&] { return CountBreakpoints(target->pid()) > 0; }));
  Order(*target, "refill");
  ASSERT_TRUE(BecomesReady()) << tracer.ErrorsSoFar();
  Order(*target, "work");
  EXPECT_THAT(WhySkipped(Stop(tracer), "moves"), HasSubstr("mapped a copy over its code"));
}

TEST_F(MovedCodeTest, UnderTwoTracers) {
  const auto target = StartPuppet({program_});
  const auto first = Attach(PidOption(target->pid()) + both_);
  const std::string other_trace = folder_ / "other.trace";
  const auto second = Attach(PidOption(target->pid()) + both_ + Words{"-o", other_trace});
  MoveAndEnd(*target, "refill");
  EXPECT_THAT(first->Wait().err + second->Wait().err, testing::Not(HasSubstr("warning")));
  ExpectLossIsMarked(TraceContent(TracePath()));
  ExpectLossIsMarked(TraceContent(other_trace));
}

TEST_F(MovedCodeTest, UnderTwoTracersOfDifferentFunctions) {
  const auto target = StartPuppet({program_});
  const auto first = Attach(PidOption(target->pid()) + Words{"-f", "moves"});
  const auto second =
      Attach(PidOption(target->pid()) + Words{"-f", "knob", "-o", folder_ / "other.trace"});
  MoveAndEnd(*target, "refill knob");
  EXPECT_THAT(first->Wait().err + second->Wait().err, testing::Not(HasSubstr("warning")));
}

TEST_F(MovedCodeTest, WhatCannotBePreventedIsExplained) {
  EXPECT_THAT(Record(both_, {program_, "sealed-file"}).err, HasSubstr("cannot be written to"));

  const auto strace = StartPuppet({"strace", "-o", "/dev/null", program_});
  auto tracer = Attach(PidOption(ChildOf(strace->pid())) + both_);
  Order(*strace, "refill");
  EXPECT_TRUE(tracer->Reports(absl::StrCat("strace (pid ", strace->pid(), ") is attached")));
  strace->CloseInput();
  tracer->Wait();

  const auto target = StartPuppet({program_});
  tracer = Attach(PidOption(target->pid()) + both_);
  kill(tracer->pid(), SIGSTOP);
  Order(*target, "refill");
  kill(tracer->pid(), SIGCONT);
  EXPECT_TRUE(tracer->Reports("tracer was stopped"));
  EXPECT_EQ(Stop(*tracer).Of("moves").calls_quality, Quality::kLowerBound);
}

TEST_F(MovedCodeTest, ThreadThatNeverFillsTheMemoryIsLetGo) {
  const auto target = StartPuppet({program_});
  const auto tracer = Attach(PidOption(target->pid()) + both_);
  Order(*target, "discard");
  EXPECT_TRUE(Eventually([&] { return PtracerOf(target->pid()) == 0; }));
  EXPECT_TRUE(tracer->Reports("still empty"));
  Order(*target, "hello");
}

TEST_F(MovedCodeTest, MappingsBetweenManyLibrariesAreNotHeld) {
  Words command = {TargetPath("maps_between_libraries")};
  for (int i = 0; i < 60; ++i)
    command.push_back(folder_.Copy(TargetPath("libsample.so"), absl::StrCat(i, ".so")));
  Trace({"-f", "main"}, command);
  EXPECT_EQ(traced_.out, "ran on\n");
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
