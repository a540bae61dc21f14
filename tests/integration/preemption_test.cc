// Busy threads and processes on one CPU, where the kernel switches between them in the middle of
// the BPF programs. scripts/test-kernels runs these on each of its kernels.
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

class PreemptionTest : public TracingTest {
 protected:
  // `tracer` shares the CPU, and preempts the target whenever a program wakes it.
  TraceContent TraceOnOneCpu(const Words& options, const Words& command) {
    const Outcome untraced = RunProgram(command, folder_.path());
    traced_ = RunProgram(on_one_cpu_ + Words{TracerPath()} + options + Words{"--"} + command,
                         folder_.path());
    EXPECT_EQ(untraced.exit_code, 0) << untraced.err;
    EXPECT_EQ(traced_.exit_code, 0) << traced_.err;
    EXPECT_TRUE(traced_.out == untraced.out);
    return TraceContent(TracePath());
  }

  const Words on_one_cpu_ = OnThisCpu();
};

TEST_F(PreemptionTest, ThreadsAreCountedExactly) {
  // Between them these use each of the uprobe programs that the kernel has links for.
  for (const Words& options : {Words{"--exact"}, Words{"--keep=*", "--returns=ret"},
                               Words{"--exact", "--links=perf", "--returns=uretprobe"}}) {
    SCOPED_TRACE(options.back());
    const TraceContent trace = TraceOnOneCpu(options, {TargetPath("busy.gcc-O0"), "4", "10000"});
    EXPECT_EQ(trace.Calls(), (Counts{{"main", 1}, {"run", 4}, {"step", 40'000}}));
    EXPECT_EQ(trace.Edges(), (Counts{{"run>step", 40'000}}));
    trace.ExpectExactTimes();
  }
}

// Each of these forks waits in the tracepoint for a hold, and is preempted there.
TEST_F(PreemptionTest, NoChildIsLostSilently) {
  const TraceContent trace = TraceOnOneCpu(
      {"--exact", "-f", "work"},
      {"sh", "-c", R"(for i in 1 2 3; do "$0" fork-beside-a-thread exit & done; wait)",
       TargetPath("puppet")});
  EXPECT_GE(trace.Of("work").calls + 10 * trace.profile().gaps.processes, 3 * 400);
}

// The programs run for every new thread on the machine, and these are preempted inside them.
TEST_F(PreemptionTest, ThreadsOfOtherProgramsCastNoDoubtOnTheCounts) {
  const std::string puppet = TargetPath("puppet");
  std::vector<std::unique_ptr<Process>> others(8);
  for (auto& other : others) other = StartPuppet(on_one_cpu_ + Words{puppet});
  Process tracer(on_one_cpu_ + RecordCommand({"-f", "work"}, {puppet}));
  Order(tracer, "work");
  for (const auto& other : others) other->Type(absl::StrJoin(Words(100, "threads\n"), ""));
  absl::SleepFor(absl::Seconds(5));
  others.clear();
  tracer.Type("exit\n");
  ASSERT_EQ(tracer.Wait().exit_code, 0);
  EXPECT_EQ(TraceContent(TracePath()).profile().gaps.processes, 0);
}

TEST_F(PreemptionTest, WaitingStaysWithinTheCallThatWaited) {
  const TraceContent trace = TraceOnOneCpu({"--exact"}, {TargetPath("busy.gcc-O0"), "4", "5000"});
  const ContextId step = trace.calls().back().context;
  const ContextTally& tally = trace.profile().measured.contexts.at(step);
  ASSERT_EQ(trace.NameOf(trace.calls().back()), "step");
  EXPECT_LE(tally.pauses.waiting_ns(), tally.exclusive_ns);
}

TEST_F(PreemptionTest, XzWithFourThreadsGivesTheSameOutput) {
  const std::string xz = folder_.Copy("/usr/bin/xz", "xz");
  folder_.Copy("/lib/x86_64-linux-gnu/liblzma.so.5", "liblzma.so.5");
  std::mt19937 random(1);
  std::string numbers;
  while (numbers.size() < 1 << 20) absl::StrAppend(&numbers, random() % 1000, "\n");
  const TraceContent trace =
      TraceOnOneCpu({"--env=LD_LIBRARY_PATH=" + folder_.path()},
                    {xz, "-T4", "-1", "--block-size=64KiB", "-c", folder_.Write("input", numbers)});
  EXPECT_GT(trace.Calls().size(), 10);
  EXPECT_GT(trace.profile().threads.size(), 1);
}

}  // namespace
}  // namespace tracer::test
