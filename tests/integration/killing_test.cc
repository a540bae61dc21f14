// kill -9 at 100 random moments. The target must notice none of them.
#include <csignal>
#include <random>

#include "absl/time/clock.h"
#include "target/proc.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

class KillingTest : public TracingTest {
 protected:
  static constexpr int kKills = 50;

  void KillWithin(Process& tracer, absl::Duration span) {
    absl::SleepFor(span * std::uniform_real_distribution()(random_));
    kill(tracer.pid(), SIGKILL);
  }

  std::mt19937 random_{1};
};

TEST_F(KillingTest, WhileACommandIsHeldOrRuns) {
  Words command = {"sh", "-c", R"("$@"; echo "status $?")", "sh", TargetPath("puppet")};
  for (int i = 0; i < 4; ++i) {
    command = command +
              Words{"fork", TargetPath("libsample.so"), "call", "unload", "vfork", "spawn", "work",
                    "exec"};
  }
  command.emplace_back("exit");
  const std::string untraced = RunProgram(command).out;
  ASSERT_THAT(untraced, testing::EndsWith("status 0\n"));
  ASSERT_EQ(Record({}, command).out, untraced);
  const auto whole_run = absl::Nanoseconds(TraceContent(TracePath()).profile().run.duration_ns);

  for (int i = 0; i < kKills; ++i) {
    Process tracer(WithReadyFile({}, command));
    ASSERT_TRUE(BecomesReady());
    KillWithin(tracer, whole_run);
    tracer.Wait();
    ASSERT_TRUE(Eventually([&] { return tracer.OutputSoFar() == untraced; }))
        << tracer.OutputSoFar();
  }
}

TEST_F(KillingTest, WhileItAttachesToABusyProcess) {
  Process target({"sh", "-c", R"(yes '' | "$0" | uniq -c)", TargetPath("many_functions")});
  const pid_t pid = ChildOf(target.pid(), "many_functions");
  const auto command = [&](int round) {
    return WithReadyFile(PidOption(pid) + Words{"-f", "f?", "-f", "f??", "-f", "call_all",
                                                "--returns", round % 2 == 0 ? "auto" : "ret"});
  };
  const absl::Time start = absl::Now();
  {
    const Process first(command(0));
    ASSERT_TRUE(BecomesReady());
  }
  const absl::Duration start_up = absl::Now() - start;
  for (int i = 0; i < kKills; ++i) {
    Process tracer(command(i));
    KillWithin(tracer, start_up * 1.5);
    ASSERT_EQ(tracer.Wait().exit_code, 128 + SIGKILL) << "the target ended";
  }
  EXPECT_TRUE(Eventually([&] { return CountBreakpoints(pid) == 0; }));
  kill(ChildOf(target.pid(), "yes"), SIGKILL);
  EXPECT_THAT(target.Wait().out, testing::MatchesRegex(" *[0-9]+ 5000\n"))
      << "every round gives 5000";
}

// Most of this time is spent in system calls that the kill would cut short.
TEST_F(KillingTest, WhileProbesArePlacedOrRemoved) {
  const std::string app = folder_.Copy(TargetPath("many_functions"), "many_functions");
  const Process target({app});
  ASSERT_TRUE(Eventually([&] { return NameOfProcess(target.pid()) == "many_functions"; }));
  for (const bool is_removing : {false, true, false, true}) {
    Process tracer(WithReadyFile(PidOption(target.pid()) + Words{"--returns=ret"}));
    int most = 0;
    if (is_removing) {
      ASSERT_TRUE(BecomesReady());
      most = CountBreakpoints(target.pid());
      kill(tracer.pid(), SIGTERM);
    }
    constexpr int kMoreThanGates = 100;
    while (std::abs(CountBreakpoints(target.pid()) - most) < kMoreThanGates &&
           FindLiveThread(tracer.pid()))
      continue;
    kill(tracer.pid(), SIGKILL);
    EXPECT_THAT(tracer.Wait().exit_code, testing::AnyOf(0, 128 + SIGKILL));
    ASSERT_TRUE(Eventually([&] { return CountBreakpoints(target.pid()) == 0; })) << is_removing;
  }
}

}  // namespace
}  // namespace tracer::test
