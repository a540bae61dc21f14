// Attaching to busy services, with the default options.
#include <csignal>
#include <filesystem>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/clock.h"
#include "target/proc.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using testing::HasSubstr;

constexpr size_t kMostThreads = 40;

class ServiceTest : public TracingTest {
 protected:
  ServiceTest() { exact_ = false; }

  static size_t CountThrottled(const TraceContent& trace, const std::string& prefix) {
    return std::ranges::count_if(trace.profile().functions, [&](const FunctionInfo& function) {
      return function.name.starts_with(prefix) && function.throttled_at_ns;
    });
  }

  // All hundred of them.
  static void ExpectExact(const TraceContent& trace, const std::string& prefix, uint64_t calls) {
    int found = 0;
    for (const FunctionInfo& function : trace.profile().functions) {
      if (!function.name.starts_with(prefix)) continue;
      ++found;
      const Figures figures = trace.Of(function.name);
      EXPECT_EQ(figures.calls, calls) << function.name;
      EXPECT_EQ(figures.calls_quality, Quality::kExact) << function.name;
      EXPECT_EQ(figures.inclusive.quality, Quality::kExact) << function.name;
    }
    EXPECT_EQ(found, 100);
  }

  // Until the process has exited.
  static size_t MostThreadsOf(const Process& process) {
    size_t most = 0;
    for (; FindLiveThread(process.pid()); absl::SleepFor(absl::Milliseconds(1)))
      most = std::max(most, ThreadsOf(process.pid()).size());
    return most;
  }

  const std::string app_ = folder_.Copy(TargetPath("service"), "service");
};

TEST_F(ServiceTest, HotFunctionsGoBeforeTheRecordingAndTheOthersAreExact) {
  const auto service = StartPuppet({app_});
  Order(*service, "serve");
  const auto tracer = Attach(PidOption(service->pid()));
  Order(*service, "rare");
  const TraceContent trace = Stop(*tracer);
  ExpectExact(trace, "rare_", 1);
  EXPECT_EQ(CountThrottled(trace, "hot_"), 10);
  EXPECT_EQ(trace.Of("hot_100").calls, 0);
  EXPECT_EQ(absl::StrContains(traced_.err, "Before the recording, arming took"),
            trace.profile().run.arming_overhead_ns >= 50 * kMillisecond);
  EXPECT_GT(trace.profile().run.arming_overhead_ns, 0);
  EXPECT_EQ(CountBreakpoints(service->pid()), 0);
}

TEST_F(ServiceTest, KeptFunctionPassesItsTrialAndTheExceededBudgetIsReported) {
  const auto service = StartPuppet({app_});
  Order(*service, "serve");
  traced_ =
      Record(PidOption(service->pid()) + Words{"--keep=hot_100", "--no-events", "-d", "3s"}, {});
  const Json overhead = JsonOutput({"report"})["overhead"];
  EXPECT_GT(TraceContent(TracePath()).Of("hot_100").calls, 1000);
  EXPECT_EQ(overhead["budget_ns"], 500 * kMillisecond);
  EXPECT_GT(overhead["estimated_ns"], overhead["budget_ns"]);
  EXPECT_THAT(traced_.err, HasSubstr("The budget was exceeded by "));
}

TEST_F(ServiceTest, ReadyFileOfAnEarlierRecordingGoesBeforeArming) {
  const std::string ready = folder_.Write("ready", "");
  const auto service = StartPuppet({app_});
  EXPECT_EQ(
      Record(PidOption(service->pid()) + Words{"--ready-file", ready, "--strict", "-f", "absent"},
             {})
          .exit_code,
      125);
  EXPECT_FALSE(Exists(ready));
}

TEST_F(ServiceTest, ShortListIsArmedWithoutATrial) {
  const auto service = StartPuppet({app_});
  Order(*service, "serve");
  Record(PidOption(service->pid()) + Words{"-f", "hot_100", "-d", "200ms"}, {});
  EXPECT_GT(TraceContent(TracePath()).Of("hot_100").calls, 0);
}

TEST_F(ServiceTest, NeighboursOfFunctionsThatTurnHotLoseNothing) {
  for (const char* returns : {"--returns=auto", "--returns=ret"}) {
    std::filesystem::remove(folder_ / "ready");
    const auto service = StartPuppet({app_});
    const auto tracer = Attach(PidOption(service->pid()) + Words{returns});
    Order(*service, "heat-up");
    const TraceContent trace = Stop(*tracer);
    EXPECT_GT(CountThrottled(trace, "hot_"), 50) << returns;
    ExpectExact(trace, "rare_", 5);
    ExpectExact(trace, "sleeper_", 1);
  }
}

TEST_F(ServiceTest, ThreadsStayFewWhateverTheSelection) {
  for (const int signal : {SIGTERM, SIGKILL}) {
    std::filesystem::remove(folder_ / "ready");
    const Process target({TargetPath("many_functions")});
    Process tracer(WithReadyFile(PidOption(target.pid())));
    const std::jthread stopper([&] {
      EXPECT_TRUE(BecomesReady());
      EXPECT_GE(CountBreakpoints(target.pid()), 5000);
      EXPECT_LT(CountDescriptors(tracer.pid()), 300);
      kill(tracer.pid(), signal);
    });
    EXPECT_LE(MostThreadsOf(tracer), kMostThreads);
    EXPECT_TRUE(Eventually([&] { return CountBreakpoints(target.pid()) == 0; }));
  }
}

TEST_F(ServiceTest, ThreadsStayFewWhileManyProcessesAreHeld) {
  Process tracer(RecordCommand({"--exact", "-f", "counted"}, {app_, "crowd"}), folder_.path());
  EXPECT_LE(MostThreadsOf(tracer), kMostThreads);
  ASSERT_EQ(tracer.Wait().exit_code, 0);
  TraceContent(TracePath()).ExpectCallsOrLowerBounds({{"counted", 60}});
}

TEST_F(ServiceTest, ChildrenTakesInTheDescendantsThatAreRunning) {
  const auto service = StartPuppet({app_});
  Order(*service, "hand-over");
  Order(*service, "hand-over");
  const auto tracer = Attach(PidOption(service->pid()) + Words{"--children", "-f", "rare_*"});
  Order(*service, "rare");
  const TraceContent trace = Stop(*tracer);
  ExpectExact(trace, "rare_", 1);
  EXPECT_EQ(trace.profile().run.pids.size(), 3);
  service->CloseInput();
  EXPECT_EQ(service->Wait().exit_code, 0);
  ExpectError(Record({"--children"}, {app_}), 125, {"--children is for -p"});
}

TEST_F(ServiceTest, PidThatHasExitedIsAWarningWhileAnotherRemains) {
  const auto service = StartPuppet({app_});
  Process gone({"true"});
  const std::string gone_pid = std::to_string(gone.pid());
  gone.Wait();
  const auto tracer = Attach(Words{"-p", gone_pid} + PidOption(service->pid()));
  Order(*service, "rare");
  ExpectExact(Stop(*tracer), "rare_", 1);
  EXPECT_THAT(traced_.err, HasSubstr("process " + gone_pid + " has exited"));
}

TEST_F(ServiceTest, PidThatExitsDuringArmingIsAWarningToo) {
  const auto service = StartPuppet({app_});
  const auto leaving = StartPuppet({TargetPath("service")});
  Order(*service, "serve");
  const std::string leaving_pid = std::to_string(leaving->pid());
  Process tracer(WithReadyFile(PidOption(service->pid()) + Words{"-p", leaving_pid}));
  // The busiest process is armed first.
  ASSERT_TRUE(Eventually([&] { return HasOpen(tracer.pid(), app_); }));
  kill(tracer.pid(), SIGSTOP);
  leaving->CloseInput();
  leaving->Wait();
  const bool was_recording = Exists(folder_ / "ready");
  kill(tracer.pid(), SIGCONT);
  ASSERT_TRUE(BecomesReady());
  Order(*service, "rare");
  ExpectExact(Stop(tracer), "rare_", 1);
  if (!was_recording) {
    EXPECT_THAT(traced_.err, HasSubstr("process " + leaving_pid + " has exited"));
  }
}

TEST_F(ServiceTest, AllSamplesTheUsersOfTheFileAndWarnsOfAnUnmatchedPattern) {
  const auto early = StartPuppet({app_});
  const auto other = StartPuppet({TargetPath("service")});
  Order(*other, "serve");
  const auto tracer = Attach({"-a", "-m", app_, "-f", "rare_*", "-f", "nothing"});
  const auto late = StartPuppet({app_});
  Order(*late, "rare");
  const auto keep_busy = [&](const Process& service) {
    Order(service, "serve");
    const uint64_t start_ns = ProcessCpuNs(service.pid());
    EXPECT_TRUE(
        Eventually([&] { return ProcessCpuNs(service.pid()) > start_ns + 500 * kMillisecond; }));
    kill(service.pid(), SIGKILL);
    return ProcessCpuNs(service.pid());
  };
  const auto used_ns = static_cast<double>(keep_busy(*early) + keep_busy(*late));
  const TraceContent trace = Stop(*tracer);
  ExpectExact(trace, "rare_", 1);
  double sampled_ns = 0;
  for (const FunctionFigures& function : trace.figures().functions)
    sampled_ns += static_cast<double>(function.sampled_ns.value_or(0));
  EXPECT_NEAR(sampled_ns, used_ns, 0.3 * used_ns);
  EXPECT_THAT(traced_.err, HasSubstr("'nothing' matches no function"));
}

}  // namespace
}  // namespace tracer::test
