// kill -9 at 100 random moments. The target must notice none of them.
#include <csignal>
#include <random>

#include "absl/time/clock.h"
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
  EXPECT_EQ(CountBreakpoints(pid), 0);
  kill(ChildOf(target.pid(), "yes"), SIGKILL);
  EXPECT_THAT(target.Wait().out, testing::MatchesRegex(" *[0-9]+ 5000\n"))
      << "every round gives 5000";
}

}  // namespace
}  // namespace tracer::test
