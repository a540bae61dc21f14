// Counts, edges and times of ordinary programs, however they are built and probed.
#include <algorithm>

#include "absl/strings/str_split.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::Key;
using testing::Not;

const Words kOwnFunctions = {"-f", "main", "-f", "outer", "-f", "middle",
                             "-f", "leaf", "-f", "nap",   "-f", "before_main"};

void ExpectNested(const TraceContent& trace) {
  EXPECT_EQ(trace.Calls(), (Counts{{"before_main", 1},
                                   {"main", 1},
                                   {"outer", 10},
                                   {"middle", 50},
                                   {"leaf", 150},
                                   {"nap", 1}}));
  EXPECT_EQ(
      trace.Edges(),
      (Counts{{"main>outer", 10}, {"outer>middle", 50}, {"middle>leaf", 150}, {"main>nap", 1}}));
  trace.ExpectExactTimes();
  EXPECT_GE(trace.InclusiveNs("nap"), 20 * kMillisecond);
  EXPECT_EQ(trace.Of("main").exclusive.ns,
            trace.InclusiveNs("main") - trace.InclusiveNs("outer") - trace.InclusiveNs("nap"));
  EXPECT_LE(trace.InclusiveNs("main"), trace.profile().run.duration_ns);
}

using CountingTest = EveryBuildTest;

TEST_P(CountingTest, SeesEveryCallOfTheProgramByDefault) {
  ExpectNested(Trace({}, {Target("nested")}));
}

TEST_P(CountingTest, CountsAllThreads) {
  const TraceContent trace = Trace({}, {Target("busy"), "40", "500"});
  EXPECT_EQ(trace.Calls(), (Counts{{"main", 1}, {"run", 40}, {"step", 20000}}));
  trace.ExpectExactTimes();
  EXPECT_EQ(std::ranges::count(trace.profile().threads, "runner", &Thread::name), 40);
}

TEST_P(CountingTest, TracesLinkedLibrariesFromTheirConstructorsOn) {
  const TraceContent trace = Trace({}, {Target("uses_library")});
  EXPECT_EQ(trace.Of("library_constructor").calls, 1);
  EXPECT_EQ(trace.Edges(), (Counts{{"main>forward", 7},
                                   {"forward>library_function", 7},
                                   {"library_function>library_helper", 7}}));
  trace.ExpectExactTimes();
}

TEST_P(CountingTest, CountsRecursionOnce) {
  const TraceContent trace = Trace({}, {Target("recursion")});
  EXPECT_EQ(trace.Edges(), (Counts{{"main>direct", 1},
                                   {"direct>direct", 4999},
                                   {"direct>bottom", 1},
                                   {"main>ping", 1},
                                   {"ping>pong", 2500},
                                   {"pong>ping", 2499},
                                   {"pong>bottom", 1}}));
  trace.ExpectExactTimes();
  EXPECT_EQ(trace.InclusiveNs("main"), *trace.Of("main").exclusive.ns +
                                           trace.InclusiveNs("direct") + trace.InclusiveNs("ping"));
  EXPECT_LT(trace.InclusiveNs("pong"), trace.InclusiveNs("ping"));
  EXPECT_EQ(std::ranges::max(trace.calls(), {}, &Call::depth).depth, 5002);
  EXPECT_LT(trace.profile().contexts.size(), 12);
}

INSTANTIATE_TEST_SUITE_P(, CountingTest, testing::ValuesIn(EveryBuild()), TestName);

using LayoutTest = EveryBuildTest;

TEST_P(LayoutTest, GivesTheSameCounts) { ExpectNested(Trace(kOwnFunctions, {Target("nested")})); }

INSTANTIATE_TEST_SUITE_P(, LayoutTest,
                         testing::Values("no-pie", "static", "static-pie", "lld", "cet",
                                         "exported"),
                         TestName);

class MechanismTest : public TracingTest, public testing::WithParamInterface<std::string> {
 protected:
  static Words Options() { return absl::StrSplit(GetParam(), ' '); }
};

TEST_P(MechanismTest, GivesTheSameCounts) {
  ExpectNested(Trace(Options(), {TargetPath("nested.gcc-O2")}));
}

TEST_P(MechanismTest, CountsAllThreads) {
  const TraceContent trace =
      Trace(Options() + Words{"-f", "step"}, {TargetPath("busy.gcc-O2"), "4", "500"});
  EXPECT_EQ(trace.Calls(), (Counts{{"step", 2000}}));
  trace.ExpectExactTimes();
}

INSTANTIATE_TEST_SUITE_P(, MechanismTest,
                         testing::Values("--returns=ret", "--returns=uretprobe", "--links=multi",
                                         "--links=multi --returns=uretprobe", "--links=perf",
                                         "--links=perf --returns=uretprobe"),
                         TestName);

using OptionsTest = TracingTest;

TEST_F(OptionsTest, SelectsByFunctionExclusionAndModule) {
  const Words command = {TargetPath("uses_library.gcc-O2")};
  EXPECT_EQ(Trace({"-f", "library_*", "-x", "*helper"}, command).Calls(),
            (Counts{{"library_constructor", 1}, {"library_function", 7}}));
  EXPECT_THAT(Trace({"-m", "libsample*"}, command).Calls(), Not(Contains(Key("main"))));
  EXPECT_THAT(Trace({"-f", "getenv", "-f", "main"}, command).Edges(),
              IsSupersetOf(Counts{{"main>getenv", 4}}));
}

TEST_F(OptionsTest, EveryCountsAllAndTimesEveryNth) {
  const TraceContent trace =
      Trace({"--every", "leaf=7", "--every", "3"}, {TargetPath("nested.gcc-O2")});
  EXPECT_EQ(trace.Of("leaf").calls, 150);
  EXPECT_EQ(trace.Of("leaf").timed_calls, 22);
  EXPECT_EQ(trace.Of("middle").timed_calls, 17);
  EXPECT_EQ(trace.Of("main").timed_calls, 1);
  EXPECT_EQ(trace.Edges().at("middle>leaf"), 150);
  EXPECT_EQ(trace.Of("leaf").inclusive.quality, Quality::kEstimate);
  EXPECT_EQ(trace.Of("main").inclusive.quality, Quality::kExact);
  EXPECT_EQ(trace.Of("main").exclusive.quality, Quality::kEstimate);
}

TEST_F(OptionsTest, EverySkipsTheFramesOfLeavesOnly) {
  const TraceContent trace = Trace({"--every", "10"}, {TargetPath("nested.gcc-O2")});
  Counts frameless;
  for (const auto& [id, tally] : trace.profile().measured.contexts) {
    if (tally.frameless_calls == 0) continue;
    frameless[trace.NameOf(trace.profile().contexts[id].function)] += tally.frameless_calls;
  }
  EXPECT_EQ(frameless, HasSessionLinks() ? (Counts{{"leaf", 135}}) : Counts{});
}

TEST_F(OptionsTest, DepthLeavesDeeperTimeWithTheAncestor) {
  const TraceContent trace = Trace({"--depth", "2"}, {TargetPath("nested.gcc-O2")});
  EXPECT_EQ(trace.Calls(), (Counts{{"before_main", 1}, {"main", 1}, {"outer", 10}, {"nap", 1}}));
  EXPECT_EQ(trace.Of("outer").exclusive.ns, trace.InclusiveNs("outer"));
  trace.ExpectExactTimes();
}

TEST_F(OptionsTest, LeavingCallsOutOfTheFileKeepsTotalsWhole) {
  const TraceContent without = Trace({"--no-events"}, {TargetPath("nested.gcc-O2")});
  EXPECT_TRUE(without.calls().empty());
  EXPECT_EQ(without.Of("leaf").timed_calls, 150);

  const TraceContent slow = Trace({"--min-duration", "20ms"}, {TargetPath("nested.gcc-O2")});
  ASSERT_GE(slow.calls().size(), 2);
  EXPECT_GE(std::ranges::min(slow.calls(), {}, &Call::inclusive_ns).inclusive_ns,
            20 * kMillisecond);
  EXPECT_EQ(slow.Of("leaf").timed_calls, 150);
}

TEST_F(OptionsTest, ForcedUretprobesWarnAndAdmitWhatTheKernelDrops) {
  const TraceContent trace =
      Trace({"--returns", "uretprobe", "-f", "direct"}, {TargetPath("recursion.gcc-O2")});
  EXPECT_THAT(traced_.err, HasSubstr("warning: --returns uretprobe may crash the target"));
  EXPECT_EQ(trace.Of("direct").calls, 5000);
  EXPECT_EQ(trace.Of("direct").timed_calls, 64);
  EXPECT_EQ(trace.profile().losses.uretprobe_depth, 4936);
}

TEST_F(OptionsTest, FunctionsBeyondTheSiteLimitAreListed) {
  const TraceContent trace = Trace({"--probes=kernel", "--links", "perf", "--max-sites", "6"},
                                   {TargetPath("nested.gcc-O0")});
  EXPECT_EQ(trace.Of("main").calls, 1);
  EXPECT_EQ(std::ranges::count(trace.profile().functions, false, &FunctionInfo::unprobed), 3);
  EXPECT_EQ(trace.profile().skipped.size(), 4);
  EXPECT_THAT(traced_.err, HasSubstr("beyond the limit of 6 probes"));
}

}  // namespace
}  // namespace tracer::test
