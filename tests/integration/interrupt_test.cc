// A shell's loop ends on Ctrl-C only if the program in it dies of the signal.
#include <sys/wait.h>

#include <csignal>
#include <filesystem>

#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

class InterruptTest : public TracingTest {
 protected:
  // The signal that a process dies of, or 0 if it exits.
  static int FatalSignalOf(const Process& process) {
    siginfo_t info{};
    waitid(P_PID, process.pid(), &info, WEXITED | WNOWAIT);
    return info.si_code == CLD_EXITED ? 0 : info.si_status;
  }

  // Runs `tracer WORDS` in a loop, and signals the whole group as a terminal would, once the file
  // "began" is there. Returns whether that ended the loop.
  bool CtrlCEndsLoopOf(const Words& words) const {
    std::filesystem::remove(folder_ / "began");
    Process shell(Words{"env", "--default-signal", "setsid", "bash", "-c",
                        R"(for round in 1; do "$@"; echo went on; done)", "bash", TracerPath()} +
                      words,
                  folder_.path());
    EXPECT_TRUE(Eventually([this] { return Exists(folder_ / "began"); })) << shell.ErrorsSoFar();
    kill(-shell.pid(), SIGINT);
    return FatalSignalOf(shell) == SIGINT;
  }

  const std::string app_ = TargetPath("nested.gcc-O2");
  const std::string waits_ = app_ + "; : >began; exec sleep 600";
};

TEST_F(InterruptTest, RecordFinishesTheTraceAndEndsTheLoop) {
  EXPECT_TRUE(CtrlCEndsLoopOf({"sh", "-c", waits_}));
  const TraceContent trace(TracePath());
  EXPECT_TRUE(trace.profile().run.complete);
  EXPECT_EQ(trace.profile().run.exit_code, 128 + SIGINT);
  EXPECT_EQ(trace.Of("main").calls, 1);
}

TEST_F(InterruptTest, LoopEndsEvenIfNothingWasTracedYet) {
  EXPECT_TRUE(CtrlCEndsLoopOf({"sh", "-c", ": >began; read line"}));
}

TEST_F(InterruptTest, LoopGoesOnIfTheCommandHandlesIt) {
  EXPECT_FALSE(CtrlCEndsLoopOf({"sh", "-c", app_ + "; trap 'exit 130' INT; : >began; read line"}));
}

TEST_F(InterruptTest, EveryCommandThatRunsOneEndsTheLoop) {
  folder_.Write("s.toml", "[[step]]\nrecord = '" + waits_ + "'");
  for (const Words& words : {Words{"top", "--format=json", "sh", "-c", waits_},
                             {"compare", "--base", waits_, "--target", waits_},
                             {"trend", "--vary=n=1,2,3", "sh", "-c", waits_, "{n}"},
                             {"paths", "-f", "main", "sh", "-c", waits_},
                             {"advise", "sh", "-c", waits_},
                             {"run", "s.toml"}}) {
    EXPECT_TRUE(CtrlCEndsLoopOf(words)) << words[0];
  }
}

// Programs that run `tracer` without a shell rely on these statuses.
TEST_F(InterruptTest, OtherDeathsGiveAnExitStatus) {
  for (const int number : {SIGTERM, SIGSEGV, SIGPIPE, SIGKILL}) {
    const std::string dies = "; ulimit -c 0; kill -" + std::to_string(number) + " $$";
    Process tracer(Words{"env", "--default-signal"} + RecordCommand({}, {"sh", "-c", app_ + dies}),
                   folder_.path());
    EXPECT_EQ(FatalSignalOf(tracer), 0);
    EXPECT_EQ(tracer.Wait().exit_code, 128 + number);
  }
}

}  // namespace
}  // namespace tracer::test
