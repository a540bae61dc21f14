// Whole recordings inside this process, so that ThreadSanitizer sees the consumer and the governor
// beside the threads that arm, hold and detach.
#include "record/recording.h"

#include <fcntl.h>

#include <thread>

#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

class RecordingRaceTest : public TracingTest {
 protected:
  TraceContent RecordHere(
      RecordOptions options, const std::function<void()>& meanwhile = [] {}) {
    const UniqueFd nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
    options.command_streams = {nothing.get(), nothing.get(), nothing.get()};
    options.output.path = TracePath();
    options.update_every_ns = 20 * kMillisecond;
    const auto ignore = [](absl::string_view /*message*/) {};
    const auto recording = Recording::Start(std::move(options), {ignore, ignore}).value();
    const std::jthread other(meanwhile);
    EXPECT_EQ(recording->Run(), absl::OkStatus());
    EXPECT_EQ(recording->WaitForCommand(), 0);
    return TraceContent(TracePath());
  }
};

TEST_F(RecordingRaceTest, GovernorDetachesWhileThreadsAndChildrenRun) {
  for (const char* mode : {"threads", "forks"}) {
    RecordOptions options{.scope = {.command = {TargetPath("workload"), mode}}};
    options.arming.plan.probes = Probes::kKernel;
    EXPECT_TRUE(RecordHere(options).HasThrottled()) << mode;
  }
}

TEST_F(RecordingRaceTest, GovernorThinsTimingWhileThreadsAndChildrenRun) {
  for (const char* mode : {"threads", "forks"}) {
    const TraceContent trace = RecordHere({.scope = {.command = {TargetPath("workload"), mode}}});
    EXPECT_TRUE(std::ranges::any_of(trace.profile().functions, [](const FunctionInfo& function) {
      return function.sparse_since_ns.has_value();
    })) << mode;
  }
}

TEST_F(RecordingRaceTest, ConsumerRunsWhileNewCodeIsHeldAndArmed) {
  const TraceContent trace =
      RecordHere({.scope = {.command = {TargetPath("puppet"), "storm", "spawn", "exec",
                                        TargetPath("libsample.so"), "call", "unload", "work"}},
                  .exact = true});
  EXPECT_EQ(trace.Of("work").calls, 700);
  EXPECT_EQ(trace.Of("library_function").calls, 7);
}

TEST_F(RecordingRaceTest, ConsumerAndGovernorRunWhileNewCodeIsArmedLate) {
  const auto puppet = StartPuppet();
  const TraceContent trace = RecordHere({.scope = {.pids = {puppet->pid()}}}, [&puppet] {
    for (const std::string& order :
         Words{"work", "storm", TargetPath("libsample.so"), "call", "threads", "spawn"}) {
      Order(*puppet, order);
    }
    puppet->CloseInput();
  });
  EXPECT_GE(trace.Of("work").calls, 100);
  EXPECT_GT(trace.profile().gaps.total(), 0);
}

}  // namespace
}  // namespace tracer::test
