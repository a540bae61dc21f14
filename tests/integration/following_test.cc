// A launched program's children, programs and libraries are armed before they run.
#include <sys/stat.h>

#include <set>

#include "base/json.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using testing::HasSubstr;

class FollowingTest : public TracingTest, public testing::WithParamInterface<std::string> {
 protected:
  // Expects exactly that many calls of `work`, with no gap.
  TraceContent ExpectWork(const Words& command, uint64_t calls, const Words& options = {}) {
    TraceContent trace = Trace(Words{GetParam(), "-f", "work"} + options, command);
    EXPECT_EQ(trace.Of("work").calls, calls) << traced_.err;
    EXPECT_EQ(trace.profile().gaps.total(), 0);
    return trace;
  }

  const std::string puppet_ = TargetPath("puppet");
};

TEST_P(FollowingTest, ForkInsideATracedFunction) {
  const TraceContent trace = ExpectWork({puppet_, "work", "fork", "work"}, 210, {"-f", "forker"});
  EXPECT_EQ(trace.Of("forker").calls, 1);
  trace.ExpectExactTimes();
}

TEST_P(FollowingTest, VforkAndSpawn) { ExpectWork({puppet_, "vfork", "spawn", "work"}, 301); }

TEST_P(FollowingTest, ExecFromAnyThread) {
  ExpectWork({puppet_, "work", "exec", "work", "exec-on-thread", "work"}, 300);
}

// Holds are paid from the budget, and Trace() forgives a gap in the default mode.
TEST_P(FollowingTest, DefaultModeHoldsWhileItsBudgetLasts) {
  exact_ = false;
  const TraceContent trace =
      TraceOnce({GetParam(), "--budget=100%", "-f", "work"}, {puppet_, "fork", "exec", "work"});
  EXPECT_EQ(trace.Of("work").calls, 110) << traced_.err;
  EXPECT_EQ(trace.profile().gaps.total(), 0);
}

TEST_P(FollowingTest, StaticProgram) {
  ExpectWork({"env", TargetPath("puppet.static"), "fork", "exec", "work"}, 110);
}

TEST_P(FollowingTest, LibrariesFromTheirFirstCall) {
  const std::string other = folder_.Copy(TargetPath("libsample.so"), "libother.so");
  const TraceContent trace =
      Trace({GetParam(), "-f", "library_*"},
            {puppet_, TargetPath("libsample.so"), "call", "unload", other, "call", "call"});
  Counts by_module;
  for (FunctionId id = 0; id < trace.profile().functions.size(); ++id) {
    if (trace.profile().functions[id].unprobed) continue;
    by_module[trace.profile().modules[trace.profile().functions[id].module].path] +=
        trace.figures().functions[id].calls;
  }
  EXPECT_EQ(by_module, (Counts{{TargetPath("libsample.so"), 1 + 2 * 7}, {other, 1 + 2 * 14}}));
  trace.ExpectExactTimes();
}

INSTANTIATE_TEST_SUITE_P(, FollowingTest, testing::Values("--links=auto", "--links=perf"),
                         TestName);

class HoldingTest : public TracingTest {
 protected:
  const std::string puppet_ = TargetPath("puppet");
};

TEST_F(HoldingTest, DaemonIsFollowedAfterTheCommandEnds) {
  const Outcome outcome = Record({"-f", "work"}, {puppet_, "daemon", "work"});
  EXPECT_EQ(outcome.exit_code, 0) << outcome.err;
  EXPECT_EQ(outcome.out, "daemon\nwork\n");
  EXPECT_EQ(TraceContent(TracePath()).Of("work").calls, 100);
}

TEST_F(HoldingTest, ShellsAndWrappersArePassedOver) {
  const std::string script = folder_.Write(
      "wrapper.sh", "#!/bin/sh\ndirname \"$0\" | cat\n\"$@\" && exec nice env X=1 \"$@\"\n");
  chmod(script.c_str(), 0755);
  const TraceContent trace =
      Trace({"-f", "main", "-f", "leaf"}, {script, TargetPath("nested.gcc-O2")});
  EXPECT_EQ(trace.Calls(), (Counts{{"main", 2}, {"leaf", 300}}));
  EXPECT_THAT(traced_.err, testing::Not(HasSubstr("warning")));
  EXPECT_EQ(Trace({}, {script, TargetPath("nested.gcc-O2")}).Of("before_main").calls, 2);
}

TEST_F(HoldingTest, ModuleMayBeNamedByARelativePath) {
  folder_.Copy(puppet_, "app");
  EXPECT_EQ(Trace({"-m", "./app"}, {"env", "./app", "work"}).Of("work").calls, 100);
}

TEST_F(HoldingTest, SignalsDuringTheHoldLoseNothing) {
  const TraceContent trace = Trace({"-f", "work"}, {puppet_, "storm"});
  EXPECT_EQ(trace.Of("work").calls, 500);
  trace.ExpectExactTimes();
}

TEST_F(HoldingTest, OtherThreadsAreNotInterrupted) {
  const TraceContent trace = Trace({"-f", "work"}, {puppet_, "fork-beside-a-thread"});
  EXPECT_EQ(traced_.exit_code, 0);
  // Such a hold needs a free CPU at once, so it may be missed, but never silently.
  EXPECT_GE(trace.Of("work").calls + 10 * trace.profile().gaps.processes, 400);
  EXPECT_LE(trace.Of("work").calls, 400);
}

TEST_F(HoldingTest, ParentCanTraceItsChild) {
  Trace({}, {puppet_, "trace-child", "trace-child", "trace-child"});
  EXPECT_EQ(traced_.exit_code, 0);
}

TEST_F(HoldingTest, LibraryRewrittenInPlaceIsArmedAnew) {
  const std::string library = folder_.Copy(TargetPath("libsample.so"), "plugin.so");
  Process tracer(RecordCommand({"-f", "library_helper"}, {puppet_, library, "call"}));
  Order(tracer, "unload");
  folder_.Write("plugin.so", ContentOf(TargetPath("libsample.O0.so")));
  tracer.Type(library + "\ncall\nunload\n" + library + "\ncall\nexit\n");
  EXPECT_EQ(tracer.Wait().exit_code, 0);
  const TraceContent trace(TracePath());
  EXPECT_EQ(trace.Calls(), (Counts{{"library_helper", 21}}));
  trace.ExpectExactTimes();
}

TEST_F(HoldingTest, LeakSanitizerStillWorks) {
  const TraceContent trace =
      Trace({"-f", "work"}, {TargetPath("puppet.leak-checked"), "spawn", "work"});
  EXPECT_EQ(traced_.exit_code, 0) << traced_.err;
  EXPECT_EQ(trace.Of("work").calls, 200);
}

TEST_F(HoldingTest, TargetThatIsBeingDebuggedRunsOnAndTheGapIsReported) {
  Process tracer(
      RecordCommand({"-f", "work"}, {"strace", "-f", "-o", "/dev/null", puppet_, "work"}));
  const pid_t puppet = ChildOf(ChildOf(tracer.pid(), "strace"), "puppet");
  EXPECT_TRUE(Eventually([puppet] { return CountBreakpoints(puppet) > 0; }));
  Order(tracer, "fork");
  tracer.CloseInput();
  const Outcome outcome = tracer.Wait();
  EXPECT_EQ(outcome.out, "work\nfork\n");
  EXPECT_THAT(outcome.err, HasSubstr("armed late"));
}

TEST_F(HoldingTest, ChildrenCanBeLeftOut) {
  EXPECT_EQ(Trace({"--no-follow"}, {puppet_, "fork", "exec", "work"}).Of("work").calls, 100);
  EXPECT_THAT(traced_.err, HasSubstr("Not traced: 1 child process"));
}

TEST_F(HoldingTest, ThousandsOfThreadsAndNoMainThread) {
  // Private copies: with the main thread gone, any other test that detaches from the same
  // instruction would take the breakpoint with it.
  const std::string loader = folder_.Copy("/lib64/ld-linux-x86-64.so.2", "loader");
  const std::string program = folder_.Copy(puppet_, "puppet");
  const TraceContent trace =
      Trace({"-f", "work", "-f", "library_helper"},
            {loader, program, "threads", "leave-main", "work", TargetPath("libsample.so"), "call"});
  EXPECT_EQ(trace.Calls(), (Counts{{"work", 3100}, {"library_helper", 7}}));
  EXPECT_EQ(trace.profile().threads.size(), 3002) << "main unwinds, so it is among them";
  trace.ExpectExactTimes();
}

TEST_F(HoldingTest, PerfEventsAreRenewedWhenTheMainThreadExits) {
  Process tracer(RecordCommand({"--links=perf", "-f", "work"}, {puppet_}));
  Order(tracer, "leave-main");
  ASSERT_TRUE(Eventually([&] {
    Order(tracer, "work");
    return RunProgram({TracerPath(), "dump", TracePath()}).out.find("work") != std::string::npos;
  }));
  tracer.CloseInput();
  EXPECT_THAT(tracer.Wait().err, HasSubstr("armed late"));
}

// The libraries are guessed beforehand, without knowing of --env.
TEST_F(HoldingTest, LibraryGoesByTheNameUnderWhichItWasLoaded) {
  const std::string program = folder_.Copy(TargetPath("uses_library.gcc-O0"), "app");
  std::filesystem::create_directory(folder_ / "other");
  std::filesystem::create_hard_link(folder_.Copy(TargetPath("libsample.so"), "libsample.so"),
                                    folder_ / "other/libsample.so");
  const TraceContent trace = Trace(
      {"--env=LD_LIBRARY_PATH=" + folder_ / "other", "-m", "*/other/libsample.so"}, {program});
  EXPECT_GT(trace.Of("library_helper").calls, 0);
}

TEST_F(HoldingTest, AllOfTheCLibraryCanBeProbed) {
  const TraceContent trace = Trace({"-m", "libc.so.6", "-m", "ld-linux*", "-m", "puppet"},
                                   {puppet_, "next", TargetPath("libsample.so"), "call", "unload",
                                    "vfork", "fork", "seccomp", "work"});
  EXPECT_EQ(traced_.exit_code, 0);
  EXPECT_EQ(trace.Of("work").calls, 211);
  Trace({"-m", "libc.so.6", "-m", "jumps*"}, {TargetPath("jumps.gcc-O2"), "library"});
  Trace({"-m", "libc.so.6", "-m", "libgcc_s*"}, {TargetPath("stack_readers.gcc-O2")});
}

TEST_F(HoldingTest, ReportsSplitAndFilterByProcessAndCommand) {
  const std::string twin = folder_.Copy(puppet_, "twin");
  const Words command = {"sh", "-c", R"("$0" work fork; "$1" work work)", puppet_, twin};
  const auto report = [this](const Words& options) {
    return Json::parse(
        RunProgram(Words{TracerPath(), "report", TracePath(), "--format=json"} + options).out);
  };
  const auto calls_of = [](const Json& rows) {
    std::multiset<std::pair<std::string, int>> calls;
    for (const Json& row : rows) calls.emplace(row["name"], row["calls"]);
    return calls;
  };
  using testing::ElementsAre;
  using testing::Pair;
  for (const bool stores_calls : {true, false}) {
    Trace(Words{"-f", "work", stores_calls ? "-q" : "--no-events"}, command);
    const Json processes = report({"--view=processes"})["processes"];
    EXPECT_THAT(calls_of(processes),
                ElementsAre(Pair("puppet", 10), Pair("puppet", 100), Pair("twin", 200)));
    EXPECT_THAT(calls_of(report({"--view=commands"})["commands"]),
                ElementsAre(Pair("puppet", 110), Pair("twin", 200)));
    EXPECT_THAT(calls_of(report({"--comm=pup*"})["functions"]), ElementsAre(Pair("work", 110)));
    for (const Json& process : processes) {
      for (const char* option : {"--pid", "--tid"}) {
        const Json function = report({option, process["pid"].dump()})["functions"][0];
        EXPECT_EQ(function["calls"], process["calls"]);
        // The cost of probes is estimated anew for a part, and is all the time that `work` has.
        // Its only instruction takes one kernel probe, for both entry and exit.
        EXPECT_EQ(function["raw_exclusive_ns"] == 0, has_kernel_probes_);
        EXPECT_EQ(function["raw_exclusive_ns"], process["functions"][0]["raw_exclusive_ns"]);
        EXPECT_EQ(function["p50_ns"].is_number(), stores_calls);
      }
    }
  }
  ExpectError(RunProgram({TracerPath(), "report", TracePath(), "--comm=none"}), 2,
              {"no traced thread"});
}

}  // namespace
}  // namespace tracer::test
