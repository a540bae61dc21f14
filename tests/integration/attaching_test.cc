// Tracing what is running already: by pid, by cgroup, or everywhere.
#include <sys/stat.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "target/cgroups.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using testing::HasSubstr;

// Where a gap is allowed: repeats an order until the trace shows that it was seen.
bool IsSeenInTheEnd(const std::string& trace, const Process& puppet, const std::string& order,
                    const std::string& sign) {
  return Eventually([&] {
    Order(puppet, order);
    absl::SleepFor(absl::Milliseconds(100));
    return absl::StrContains(RunProgram({TracerPath(), "dump", trace}).out, sign);
  });
}

class AttachingTest : public TracingTest, public testing::WithParamInterface<std::string> {
 protected:
  std::unique_ptr<Process> AttachTo(const Process& target, const Words& options = {}) const {
    return Attach(PidOption(target.pid()) + Words{GetParam(), "-f", "work"} + options);
  }
};

TEST_P(AttachingTest, CountsExactlyAndLeavesTheCodeAsItWas) {
  const auto puppet = StartPuppet();
  const auto bystander = StartPuppet();
  Order(*puppet, "work");
  const auto tracer = AttachTo(*puppet);
  EXPECT_GT(CountBreakpoints(puppet->pid()), 0);
  EXPECT_EQ(CountBreakpoints(bystander->pid()), 0);
  EXPECT_THAT(ContentOf(absl::StrCat("/proc/", puppet->pid(), "/status")),
              HasSubstr("TracerPid:\t0"));
  Order(*puppet, "work");
  Order(*bystander, "work");
  const TraceContent trace = Stop(*tracer);
  EXPECT_EQ(trace.Calls(), (Counts{{"work", 100}}));
  trace.ExpectExactTimes();
  EXPECT_TRUE(Eventually([&] { return CountBreakpoints(puppet->pid()) == 0; }));
  Order(*puppet, "work");
}

TEST_P(AttachingTest, ProcessWhoseMainThreadHasExited) {
  const auto puppet = StartPuppet();
  Order(*puppet, "leave-main");
  const auto tracer = AttachTo(*puppet);
  Order(*puppet, "work");
  EXPECT_EQ(Stop(*tracer).Of("work").calls, 100);
}

TEST_P(AttachingTest, ChildrenAndExecsAreArmedLateAndThatIsReported) {
  const auto puppet = StartPuppet();
  const auto tracer = AttachTo(*puppet);
  Order(*puppet, "hand-over");
  puppet->Type("exec\n");
  EXPECT_TRUE(IsSeenInTheEnd(TracePath(), *puppet, "work", absl::StrCat(ChildOf(puppet->pid()))));
  const TraceContent trace = Stop(*tracer);
  EXPECT_EQ(trace.profile().gaps.processes, 1);
  EXPECT_EQ(trace.profile().gaps.execs, 1);
  EXPECT_EQ(trace.Of("work").calls_quality, Quality::kLowerBound);
  EXPECT_THAT(traced_.err, HasSubstr("armed late for 1 process, 1 exec"));
}

INSTANTIATE_TEST_SUITE_P(, AttachingTest, testing::Values("--links=auto", "--links=perf"),
                         TestName);

using AttachedTest = TracingTest;

TEST_F(AttachedTest, EndsWithTheTimeOrTheTarget) {
  const auto puppet = StartPuppet();
  EXPECT_EQ(Record(PidOption(puppet->pid()) + Words{"-d", "50ms"}, {}).exit_code, 0);

  const auto second = StartPuppet();
  const auto tracer = Attach({"-p", absl::StrCat(puppet->pid(), ",", second->pid())});
  puppet->Type("work\nexit\n");
  EXPECT_EQ(puppet->Wait().exit_code, 0);
  second->Type("work\nexit\n");
  EXPECT_EQ(tracer->Wait().exit_code, 0);
  EXPECT_EQ(TraceContent(TracePath()).Of("work").calls, 200);
}

TEST_F(AttachedTest, ProcessThatExitsDuringTheAttachGivesAnErrorOrATrace) {
  for (int delay_ms = 0; delay_ms < 500; delay_ms += 50) {
    Process target({TargetPath("many_functions")});
    Process tracer(RecordCommand(PidOption(target.pid()) + Words{"-q"}, {}));
    absl::SleepFor(absl::Milliseconds(delay_ms));
    target.CloseInput();
    const Outcome outcome = tracer.Wait();
    if (outcome.exit_code != 0) ExpectError(outcome, 125, {"has exited"});
    EXPECT_EQ(target.Wait().out, "5000\n");
  }
}

bool IsReading(const Process& process) {
  return ContentOf(absl::StrCat("/proc/", process.pid(), "/syscall")).starts_with("0 ");
}

TEST_F(AttachedTest, CallsInProgressGetNoInventedDuration) {
  const auto puppet = StartPuppet();
  const auto is_reading = [&] { return IsReading(*puppet); };
  ASSERT_TRUE(Eventually(is_reading));
  const auto tracer = Attach(PidOption(puppet->pid()) + Words{"-f", "read_byte", "-f", "main"});
  Order(*puppet, "abc");
  ASSERT_TRUE(Eventually(is_reading));
  const TraceContent trace = Stop(*tracer);
  EXPECT_EQ(trace.Calls(), (Counts{{"read_byte", 4}})) << "the call that read 'a' began earlier";
  EXPECT_EQ(trace.Of("read_byte").unfinished_calls, 1);
  EXPECT_LE(trace.InclusiveNs("read_byte"), trace.profile().run.duration_ns);
}

TEST_F(AttachedTest, CallInProgressKeepsItsTimeIfItsProcessEndsWhileProbesAreRemoved) {
  const auto puppet = StartPuppet();
  const Process slow_to_detach({TargetPath("many_functions")});
  const auto tracer = Attach({"-p", absl::StrCat(puppet->pid(), ",", slow_to_detach.pid()), "-f",
                              "read_byte", "-f", "f*", "--returns=ret"});
  Order(*puppet, "abc");
  ASSERT_TRUE(Eventually([&] { return IsReading(*puppet); }));
  absl::SleepFor(absl::Milliseconds(300));
  const int armed = CountBreakpoints(slow_to_detach.pid());
  kill(tracer->pid(), SIGINT);
  ASSERT_TRUE(Eventually([&] { return CountBreakpoints(slow_to_detach.pid()) < armed; }));
  kill(puppet->pid(), SIGKILL);
  EXPECT_EQ(tracer->Wait().exit_code, 0);
  EXPECT_GE(TraceContent(TracePath()).InclusiveNs("read_byte"), 300'000'000);
}

TEST_F(AttachedTest, LateLibraryIsArmedAndOnlyItsCountsAreInDoubt) {
  const auto puppet = StartPuppet();
  const auto tracer = Attach(PidOption(puppet->pid()));
  Order(*puppet, "work");
  Order(*puppet, TargetPath("libsample.so"));
  EXPECT_TRUE(IsSeenInTheEnd(TracePath(), *puppet, "call", "library_function"));
  const TraceContent trace = Stop(*tracer);
  EXPECT_THAT(traced_.err, HasSubstr("armed late for 1 library change"));
  EXPECT_EQ(trace.Of("library_function").calls_quality, Quality::kLowerBound);
  EXPECT_EQ(trace.Of("work").calls_quality, Quality::kExact);
}

TEST_F(AttachedTest, TwoTracersBothCountRightly) {
  Process target({TargetPath("many_functions")});
  const auto has_lines = [&](size_t lines) {
    return Eventually([&] { return target.OutputSoFar().size() == lines * sizeof("5000"); });
  };
  ASSERT_TRUE(has_lines(1));
  const Words options = PidOption(target.pid()) + Words{"-f", "f1?", "-f", "call_all"};
  const auto first = Attach(options + Words{"-o", folder_ / "first"});
  const auto second = Attach(options);
  target.Type("\n");
  ASSERT_TRUE(has_lines(2));
  kill(first->pid(), SIGINT);
  EXPECT_EQ(first->Wait().exit_code, 0);
  target.Type("\n");
  ASSERT_TRUE(has_lines(3));
  const TraceContent longer = Stop(*second);
  EXPECT_EQ(longer.Edges().at("call_all>f10"), 2);
  longer.ExpectExactTimes();
  const TraceContent shorter(folder_ / "first");
  EXPECT_EQ(shorter.Edges().at("call_all>f10"), 1);
  shorter.ExpectExactTimes();
}

TEST_F(AttachedTest, ProcessUnderASeccompAllowlistSurvives) {
  const auto puppet = StartPuppet();
  Order(*puppet, "seccomp");
  const auto tracer = Attach(PidOption(puppet->pid()));
  Order(*puppet, "work");
  EXPECT_EQ(Stop(*tracer).Of("work").calls, 100);
  puppet->CloseInput();
  EXPECT_EQ(puppet->Wait().exit_code, 0);
}

class CgroupTest : public TracingTest {
 protected:
  void SetUp() override {
    TracingTest::SetUp();
    if (IsSkipped() || HasFatalFailure()) return;
    cgroup_ = absl::StrCat(FindCgroup("/").value(), unit_, ".service");
    std::filesystem::create_directories(cgroup_ + "/inner");
  }
  void TearDown() override {
    rmdir((cgroup_ + "/inner").c_str());
    rmdir(cgroup_.c_str());
  }

  void Move(const Process& process, const std::string& to) const {
    std::ofstream(cgroup_ + to + "/cgroup.procs") << process.pid();
  }

  const std::string unit_ = std::string(FileName(folder_.path()));
  std::string cgroup_;
};

TEST_F(CgroupTest, UnitTakesInAllItsProcessesAndEndsWithThem) {
  const auto outer = StartPuppet();
  const auto inner = StartPuppet();
  const auto bystander = StartPuppet();
  Move(*outer, "");
  Move(*inner, "/inner");
  const auto tracer = Attach({"--unit", unit_});
  EXPECT_EQ(CountBreakpoints(bystander->pid()), 0);
  for (Process* puppet : {bystander.get(), outer.get(), inner.get()}) {
    puppet->Type("work\nexit\n");
    puppet->Wait();
  }
  EXPECT_EQ(tracer->Wait().exit_code, 0);
  EXPECT_EQ(TraceContent(TracePath()).Of("work").calls, 200);
}

TEST_F(CgroupTest, ProcessesAreArmedAsTheyJoinAndFreedAsTheyLeave) {
  const auto tracer = Attach({"--cgroup", "/" + unit_ + ".service/inner", "-f", "work"});
  const auto puppet = StartPuppet();
  Move(*puppet, "/inner");
  EXPECT_TRUE(IsSeenInTheEnd(TracePath(), *puppet, "work", "work"));
  Move(*puppet, "");
  EXPECT_TRUE(Eventually([&] { return CountBreakpoints(puppet->pid()) == 0; }));
  EXPECT_EQ(Stop(*tracer).profile().gaps.processes, 1);
}

TEST_F(CgroupTest, BriefVisitorsAreCountedAsGaps) {
  const auto resident = StartPuppet();
  Move(*resident, "");
  const auto tracer = Attach({"--cgroup", cgroup_, "-f", "work"});
  for (int i = 0; i < 6; ++i) {
    const auto visitor = StartPuppet();
    Move(*visitor, "/inner");
  }
  EXPECT_EQ(Stop(*tracer).profile().gaps.processes, 6);
}

TEST_F(AttachedTest, SystemWideRecordingEndsIfItsFileIsOverwritten) {
  const auto tracer = Attach({"-a", "-m", folder_.Copy(TargetPath("libsample.so"), "plugin.so")});
  folder_.Write("plugin.so", ContentOf(TargetPath("libsample.O0.so")));
  EXPECT_THAT(tracer->Wait().err, HasSubstr("was overwritten"));
}

using SystemWideTest = AttachingTest;

TEST_P(SystemWideTest, TracesEveryProcessWithTheFileNowAndLater) {
  const std::string library = folder_.Copy(TargetPath("libsample.so"), "libprivate.so");
  const auto early = StartPuppet({TargetPath("puppet"), library});
  const auto other = StartPuppet({TargetPath("puppet"), TargetPath("libsample.so")});
  const auto tracer = Attach({GetParam(), "-a", "-m", library});
  Order(*early, "call");
  Order(*other, "call");
  EXPECT_EQ(RunProgram({TargetPath("puppet"), library, "call", "hand-over", "call"}).exit_code, 0);
  const TraceContent trace = Stop(*tracer);
  EXPECT_EQ(trace.Calls(),
            (Counts{{"library_constructor", 1}, {"library_function", 21}, {"library_helper", 21}}));
  EXPECT_EQ(trace.profile().threads.size(), 3);
  trace.ExpectExactTimes();
}

// The kernel puts the first tracer's breakpoints into the second one's view of the file, too.
TEST_P(SystemWideTest, DoesNotMisleadAnotherTracer) {
  const std::string program = folder_.Copy(TargetPath("nested.gcc-O0"), "private");
  const auto everywhere = Attach({GetParam(), "-a", "-m", program, "-o", folder_ / "everywhere"});
  const TraceContent trace = Trace({}, {program});
  EXPECT_EQ(trace.Edges().at("middle>leaf"), 150);
  trace.ExpectExactTimes();
}

TEST_P(SystemWideTest, PrivateCLibraryWithForce) {
  const std::string libc = folder_.Copy("/lib/x86_64-linux-gnu/libc.so.6", "libc.so.6");
  const auto tracer = Attach({GetParam(), "-a", "-m", libc, "--force", "-f", "getenv"});
  RunProgram({"env", "LD_LIBRARY_PATH=" + folder_.path(), TargetPath("uses_library.gcc-O0")});
  EXPECT_EQ(Stop(*tracer).Of("getenv").calls, 4);
}

INSTANTIATE_TEST_SUITE_P(, SystemWideTest, testing::Values("--links=auto", "--links=perf"),
                         TestName);

}  // namespace
}  // namespace tracer::test
