// Starting, stopping and killing the tracer, and what the target notices of it.
#include <csignal>

#include "absl/strings/match.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using testing::HasSubstr;

using LifecycleTest = TracingTest;

TEST_F(LifecycleTest, TargetInheritsWhatItWouldUntraced) {
  const Words setup = {"env", "--block-signal=URG,USR1", "--ignore-signal=CHLD,PIPE", "prlimit",
                       "--nofile=100:"};
  const Words command = {
      TargetPath("surroundings"), "[1,2]", "", "--", "-f", "--help", "++", "a b"};
  const Outcome untraced = RunProgram(setup + command);
  ASSERT_THAT(untraced.out, HasSubstr("limit 100\n"));
  for (const Words& tracer :
       {RecordCommand({}, {}), Words{TracerPath(), "-q"}, Words{TracerPath()}}) {
    const Outcome traced = RunProgram(setup + tracer + command, folder_.path());
    EXPECT_EQ(traced.exit_code, 0) << traced.err;
    EXPECT_EQ(traced.out, untraced.out);
  }
}

TEST_F(LifecycleTest, ThousandsOfFunctionsNeedFewDescriptors) {
  const Outcome outcome = RunProgram(Words{"prlimit", "--nofile=256"} +
                                     RecordCommand({}, {TargetPath("many_functions")}));
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  const TraceContent trace(TracePath());
  EXPECT_EQ(trace.Calls().size(), 5002);
  trace.ExpectExactTimes();
}

TEST_F(LifecycleTest, DurationStopsTheRecordingButNotTheTarget) {
  Process tracer(
      RecordCommand({"-d", "500ms", "--probes=kernel"}, {TargetPath("endings.gcc-O2"), "input"}));
  ASSERT_TRUE(tracer.Reports("runs on untraced"));
  const TraceContent trace(TracePath());
  EXPECT_TRUE(trace.profile().run.complete);
  EXPECT_EQ(trace.profile().run.exit_code, std::nullopt);
  EXPECT_EQ(trace.Of("inner").unfinished_calls, 1);
  EXPECT_EQ(trace.Of("main").inclusive.quality, Quality::kLowerBound);
  EXPECT_EQ(trace.figures().total_ns, trace.InclusiveNs("main"));

  const pid_t target = ChildOf(tracer.pid());
  EXPECT_TRUE(Eventually([target] { return CountBreakpoints(target) == 0; }));
  tracer.Type("\n");
  const Outcome outcome = tracer.Wait();
  EXPECT_EQ(outcome.exit_code, 0);
  EXPECT_EQ(outcome.out, "done\n");
}

TEST_F(LifecycleTest, SignalsReachTheTargetAndLeaveAWholeTrace) {
  for (const int number : {SIGINT, SIGTERM}) {
    Process tracer(Words{"env", "--default-signal"} +
                   RecordCommand({}, {TargetPath("many_functions")}));
    ASSERT_TRUE(Eventually([&] { return !tracer.OutputSoFar().empty(); }));
    kill(tracer.pid(), number);
    EXPECT_EQ(tracer.Wait().exit_code, 128 + number);
    const TraceContent trace(TracePath());
    EXPECT_TRUE(trace.profile().run.complete);
    EXPECT_EQ(trace.Of("f4999").calls, 1);
    EXPECT_EQ(trace.Of("main").unfinished_calls, 1);
  }
}

TEST_F(LifecycleTest, KillingTheTracerLeavesTheTargetAndTheTraceSound) {
  Process tracer(RecordCommand({"--probes=kernel"}, {TargetPath("many_functions")}));
  ASSERT_TRUE(Eventually([&] {
    return absl::StrContains(RunProgram({TracerPath(), "report", TracePath()}).out, "f4999");
  }));
  const pid_t target = ChildOf(tracer.pid());
  EXPECT_GE(CountBreakpoints(target), 5000);
  kill(tracer.pid(), SIGKILL);
  tracer.Wait();
  EXPECT_TRUE(Eventually([target] { return CountBreakpoints(target) == 0; }));
  tracer.Type("\n");
  EXPECT_TRUE(Eventually([&] { return tracer.OutputSoFar() == "5000\n5000\n"; }));

  const TraceContent trace(TracePath());
  EXPECT_FALSE(trace.profile().run.complete);
  EXPECT_EQ(trace.Of("f0").calls, 1);
  EXPECT_EQ(trace.Of("main").inclusive.quality, Quality::kLowerBound);
}

TEST_F(LifecycleTest, BystanderGetsNoBreakpointAndIsNotCounted) {
  Process bystander({TargetPath("many_functions")});
  Process tracer(WithReadyFile({"-f", "f1"}, {TargetPath("many_functions")}));
  ASSERT_TRUE(BecomesReady());
  EXPECT_EQ(CountBreakpoints(bystander.pid()), 0);
  bystander.Type("\n");
  ASSERT_TRUE(Eventually([&] { return bystander.OutputSoFar() == "5000\n5000\n"; }));
  tracer.CloseInput();
  EXPECT_EQ(tracer.Wait().exit_code, 0);
  EXPECT_EQ(TraceContent(TracePath()).Calls(), (Counts{{"f1", 1}}));
}

TEST_F(LifecycleTest, RingOverflowIsCountedAndShownWhileTotalsStayExact) {
  Process tracer(WithReadyFile({"--buffer-size", "64K", "-q"},
                               {TargetPath("busy.gcc-O2"), "1", "5000", "wait"}));
  ASSERT_TRUE(BecomesReady());
  const std::string status = "/proc/" + std::to_string(ChildOf(tracer.pid())) + "/status";
  ASSERT_TRUE(Eventually([&] { return absl::StrContains(ContentOf(status), "TracerPid:\t0"); }));
  kill(tracer.pid(), SIGSTOP);
  tracer.Type("\n");
  EXPECT_TRUE(Eventually([&] { return !tracer.OutputSoFar().empty(); }));
  kill(tracer.pid(), SIGCONT);
  EXPECT_THAT(tracer.Wait().err, HasSubstr("the ring buffer overflowed"));
  EXPECT_THAT(RunProgram({TracerPath(), "report", TracePath()}).out,
              HasSubstr("the ring buffer overflowed"));

  const TraceContent trace(TracePath());
  EXPECT_EQ(trace.Calls(), (Counts{{"main", 1}, {"run", 1}, {"step", 5000}}));
  EXPECT_GT(trace.profile().losses.ring_full, 0);
  EXPECT_EQ(trace.profile().losses.ring_full + trace.calls().size(), 5002);
  EXPECT_EQ(trace.Of("step").inclusive.quality, Quality::kExact);
  EXPECT_EQ(trace.figures().total_ns, trace.InclusiveNs("main") + trace.InclusiveNs("run"));
}

TEST_F(LifecycleTest, SignalToTheProcessGroupArrivesOnce) {
  Process tracer(Words{"setsid"} + RecordCommand({}, {TargetPath("puppet"), "catch-term"}));
  ASSERT_TRUE(Eventually([&] { return !tracer.OutputSoFar().empty(); }));
  kill(-tracer.pid(), SIGTERM);
  ASSERT_TRUE(tracer.Reports("runs on untraced"));
  tracer.Type("terms\nexit\n");
  EXPECT_EQ(tracer.Wait().out, "catch-term\n1 terms\n");
}

}  // namespace
}  // namespace tracer::test
