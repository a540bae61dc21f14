// A debugger's breakpoints on the same instructions as ours.
#include "target/debugger.h"

#include <csignal>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "target/proc.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using testing::HasSubstr;

class DebuggerTest : public TracingTest {
 protected:
  // gdb, with a breakpoint in place on the first instruction of `work`.
  std::unique_ptr<Process> StartDebugger() const {
    auto gdb = std::make_unique<Process>(
        Words{"gdb", "--nx", "--quiet", "-iex", "set debuginfod enabled off", "-iex",
              "set breakpoint always-inserted on", "-p", absl::StrCat(puppet_->pid()), "-ex",
              "break *work", "-ex", "echo in place\\n"});
    EXPECT_TRUE(Eventually([&] { return absl::StrContains(gdb->OutputSoFar(), "in place"); }))
        << gdb->ErrorsSoFar();
    return gdb;
  }

  static pid_t KeeperOf(const std::string& file) {
    for (const pid_t pid : AllProcesses()) {
      if (IsKeeper(pid) && HasOpen(pid, file)) return pid;
    }
    return 0;
  }

  void ExpectUnharmedAfter(Process& gdb) const {
    gdb.Type("detach\nquit\n");
    EXPECT_EQ(gdb.Wait().exit_code, 0);
    puppet_->Type("work\n");
    EXPECT_TRUE(Eventually([&] { return CountBreakpoints(puppet_->pid()) == 0; }));
    puppet_->Type("work\nexit\n");
    EXPECT_EQ(puppet_->Wait().exit_code, 0);
  }

  const std::string program_ = folder_.Copy(TargetPath("puppet"), "app");
  const std::unique_ptr<Process> puppet_ = StartPuppet({program_});
  const Words work_ = PidOption(puppet_->pid()) + Words{"-f", "work"};
};

TEST_F(DebuggerTest, IsNoticedWhileProbesAreBeingRemoved) {
  exact_ = false;
  const Process target({folder_.Copy(TargetPath("many_functions"), "many_functions")});
  ASSERT_TRUE(Eventually([&] { return NameOfProcess(target.pid()) == "many_functions"; }));
  // Frozen with much left to remove, since gdb is slower to start than that is.
  std::unique_ptr<Process> tracer;
  ASSERT_TRUE(Eventually([&] {
    tracer = Attach(PidOption(target.pid()));
    const int armed = CountBreakpoints(target.pid());
    kill(tracer->pid(), SIGTERM);
    while (CountBreakpoints(target.pid()) == armed && FindLiveThread(tracer->pid())) continue;
    kill(tracer->pid(), SIGSTOP);
    return CountBreakpoints(target.pid()) > armed / 2;
  }));
  Process gdb({"gdb", "--nx", "--quiet", "-iex", "set debuginfod enabled off", "-p",
               absl::StrCat(target.pid())});
  ASSERT_TRUE(Eventually([&] { return PtracerOf(target.pid()) != 0; }));
  kill(tracer->pid(), SIGCONT);
  EXPECT_THAT(tracer->Wait().err, HasSubstr("is debugging"));
  gdb.Type("detach\nquit\n");
  gdb.Wait();
  EXPECT_TRUE(Eventually([&] { return CountBreakpoints(target.pid()) == 0; }));
}

class ArrivingDebuggerTest : public DebuggerTest,
                             public testing::WithParamInterface<std::string> {};

TEST_P(ArrivingDebuggerTest, MayOutlastTheRecording) {
  const auto tracer = Attach(work_ + Words{GetParam()});
  const auto gdb = StartDebugger();
  Stop(*tracer);
  EXPECT_THAT(traced_.err, HasSubstr(absl::StrCat("gdb (pid ", gdb->pid(), ") is debugging")));
  ExpectUnharmedAfter(*gdb);
}

TEST_P(ArrivingDebuggerTest, MayOutlastAKilledTracer) {
  const auto tracer = Attach(work_ + Words{GetParam()});
  const auto gdb = StartDebugger();
  ASSERT_TRUE(tracer->Reports("is debugging"));
  kill(tracer->pid(), SIGKILL);
  tracer->Wait();
  ExpectUnharmedAfter(*gdb);
}

TEST_P(ArrivingDebuggerTest, MayOutlastASystemWideRecording) {
  const auto tracer = Attach({GetParam(), "-a", "-m", program_, "-f", "work"});
  const auto gdb = StartDebugger();
  Stop(*tracer);
  ExpectUnharmedAfter(*gdb);
}

INSTANTIATE_TEST_SUITE_P(, ArrivingDebuggerTest, testing::Values("--links=auto", "--links=perf"),
                         TestName);

TEST_F(DebuggerTest, OneThatLeavesFirstCostsNoCall) {
  const auto tracer = Attach(work_);
  const auto gdb = StartDebugger();
  gdb->Type("detach\nquit\n");
  gdb->Wait();
  Order(*puppet_, "work");
  EXPECT_EQ(Stop(*tracer).Of("work").calls, 100);
  EXPECT_TRUE(Eventually([&] { return CountBreakpoints(puppet_->pid()) == 0; }));
}

TEST_F(DebuggerTest, MayOutlastASession) {
  const std::string session = folder_.Write(
      "s.toml", absl::StrCat("[[step]]\nattach = true\nduration = '5m'\npid = ", puppet_->pid(),
                             "\nfunction = 'work'\n"));
  Process tracer({TracerPath(), "run", session}, folder_.path());
  ASSERT_TRUE(Eventually([&] { return CountBreakpoints(puppet_->pid()) > 0; }));
  const auto gdb = StartDebugger();
  ASSERT_TRUE(Eventually([&] { return KeeperOf(program_) != 0; }));
  kill(tracer.pid(), SIGINT);
  tracer.Wait();
  ExpectUnharmedAfter(*gdb);
}

TEST_F(DebuggerTest, ProgramMayBeTouchedBeforeItComes) {
  const auto tracer = Attach(work_);
  RunProgram({"touch", program_});
  const auto gdb = StartDebugger();
  Stop(*tracer);
  ExpectUnharmedAfter(*gdb);
}

TEST_F(DebuggerTest, ProgramMayBeTouchedUnderTheKeeper) {
  const auto tracer = Attach(work_);
  const auto gdb = StartDebugger();
  Stop(*tracer);
  RunProgram({"touch", program_});
  // Time for the keeper to look, and to do nothing.
  absl::SleepFor(absl::Milliseconds(500));
  ExpectUnharmedAfter(*gdb);
}

TEST_F(DebuggerTest, MayComeAfterALibraryWasUnloadedAndDeleted) {
  const std::string library = folder_.Copy(TargetPath("libsample.so"), "plugin.so");
  Order(*puppet_, library);
  const auto tracer = Attach(work_ + Words{"-f", "library_helper"});
  Order(*puppet_, "unload");
  std::filesystem::remove(library);
  ASSERT_TRUE(Eventually([&] { return !HasOpen(tracer->pid(), library); }));
  const auto gdb = StartDebugger();
  Stop(*tracer);
  ExpectUnharmedAfter(*gdb);
}

class RewrittenLibraryTest : public DebuggerTest,
                             public testing::WithParamInterface<std::string> {};

// They would put breakpoints into whatever code the file has when it is loaded again.
TEST_P(RewrittenLibraryTest, ItsProbesAreNotKept) {
  const std::string library = folder_.Copy(TargetPath("libsample.so"), "plugin.so");
  Order(*puppet_, library);
  const auto tracer = Attach(work_ + Words{"-f", "library_helper"});
  const auto gdb = StartDebugger();
  Stop(*tracer);
  const pid_t keeper = KeeperOf(library);
  ASSERT_NE(keeper, 0);
  const int descriptors = CountDescriptors(keeper);
  RunProgram({"dd", "if=" + TargetPath("libsample.O0.so"), "of=" + library, "conv=" + GetParam()});
  EXPECT_TRUE(Eventually([&] { return CountDescriptors(keeper) == descriptors - 1; }));
  EXPECT_GT(CountBreakpoints(puppet_->pid()), 0);
}

// The first cuts the file to nothing before it writes, as cp does.
INSTANTIATE_TEST_SUITE_P(, RewrittenLibraryTest, testing::Values("nocreat", "notrunc"), TestName);

TEST_F(DebuggerTest, OneThatIsThereAlreadyNeedsForce) {
  const auto gdb = StartDebugger();
  ExpectError(Record(work_, {}), 125, {"gdb (pid", "--force"});
  const auto tracer = Attach(work_ + Words{"--force"});
  EXPECT_EQ(Stop(*tracer).Of("work").calls_quality, Quality::kLowerBound);
  ExpectUnharmedAfter(*gdb);
}

}  // namespace
}  // namespace tracer::test
