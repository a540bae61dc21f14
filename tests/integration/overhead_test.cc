// The governor, the clock sampler and the subtraction of probe cost, on real runs.
#include <filesystem>

#include "base/json.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using testing::HasSubstr;

class GovernorTest : public TracingTest {
 protected:
  // Without --exact. Returns the JSON report.
  Json Run(const Words& options, const Words& arguments, const Words& report = {}) {
    traced_ = RunProgram(Words{TracerPath(), "-o", TracePath()} + options +
                         Words{TargetPath("workload")} + arguments);
    EXPECT_EQ(traced_.exit_code, 0) << traced_.err;
    return Json::parse(
        RunProgram(Words{TracerPath(), "report", TracePath(), "--format=json"} + report).out);
  }

  static Json Row(const Json& rows, const std::string& name) {
    const auto found = std::find_if(rows.begin(), rows.end(),
                                    [&](const Json& row) { return row["name"] == name; });
    EXPECT_NE(found, rows.end()) << name;
    return found == rows.end() ? Json::object() : *found;
  }

  // `hot` would be called 400,000 times in each run of `rounds`.
  void ExpectHotThrottledAndTheRestExact(const std::string& kind, uint64_t runs,
                                         uint64_t slow_before = 0) {
    const Json report = Run({"--returns", "ret", "--probes=kernel"}, {kind});
    Json hot = Row(report["functions"], "hot");
    EXPECT_EQ(hot["state"], "throttled");
    EXPECT_EQ(hot["quality"]["calls"], "lower_bound");
    EXPECT_LT(hot["calls"], runs * 400'000);
    EXPECT_EQ(Row(report["functions"], "batch")["quality"]["exclusive"], "upper_bound");
    const TraceContent trace(TracePath());
    EXPECT_EQ(trace.Edges()["rounds>batch"], 20 * runs) << "a stale frame would be their parent";
    EXPECT_EQ(trace.Edges()["rounds>slow"], 20 * runs);
    EXPECT_EQ(trace.Of("slow").calls, 20 * runs + slow_before);
    for (const char* name : {"rounds", "batch", "slow"}) {
      EXPECT_EQ(Row(report["functions"], name)["state"], "exact");
      EXPECT_EQ(trace.Of(name).inclusive.quality, Quality::kExact) << name;
    }
  }
};

TEST_F(GovernorTest, HotFunctionIsDetachedInMidCallAndNamed) {
  ExpectHotThrottledAndTheRestExact("hot", 1);
  EXPECT_THAT(traced_.err, HasSubstr("Throttled hot"));
  EXPECT_THAT(traced_.err, HasSubstr("--keep"));
}

TEST_F(GovernorTest, HoldsWhenAFunctionTurnsHotLate) {
  ExpectHotThrottledAndTheRestExact("late", 1, 10);
}

TEST_F(GovernorTest, HoldsWithManyThreads) { ExpectHotThrottledAndTheRestExact("threads", 8); }

TEST_F(GovernorTest, HoldsAcrossForks) { ExpectHotThrottledAndTheRestExact("forks", 4); }

// About one function in a hundred is throttled while its probe is handling a turn of the loop.
TEST_F(GovernorTest, LoopThroughTheEntryIsNoNewCallWhenItsFunctionIsThrottled) {
  exact_ = false;
  const TraceContent trace = TraceOnce({"-f", "loop_*"}, {TargetPath("entry_loops")});
  EXPECT_TRUE(trace.HasThrottled());
  EXPECT_THAT(trace.Calls(), testing::Each(testing::Pair(testing::_, testing::Le(1))));
}

TEST_F(GovernorTest, KeepOverrulesIt) {
  Json hot = Row(Run({"--keep", "hot", "--no-events"}, {"hot"})["functions"], "hot");
  EXPECT_EQ(hot["state"], "exact");
  EXPECT_EQ(hot["calls"], 400'000);
}

TEST_F(GovernorTest, SmallProgramFitsWhole) {
  Json tiny = Row(Run({}, {"tiny"})["functions"], "tiny");
  EXPECT_EQ(tiny["state"], "exact");
  EXPECT_EQ(tiny["calls"], 10'000);
}

TEST_F(GovernorTest, PriorTraceAndOldBuildChooseTheProbes) {
  const Words program = {TargetPath("evolved.pie")};
  Trace({}, program);
  const Words options = {"--prior",
                         folder_.Copy(TracePath(), "prior"),
                         "--sampling-control",
                         "100",
                         "--dynamic-baseline",
                         "10000",
                         "--changed-since",
                         TargetPath("evolving.pie")};
  const TraceContent trace = Trace(options, program);
  EXPECT_EQ(trace.Of("straight").calls, 2000);
  EXPECT_EQ(trace.Of("straight").timed_calls, 100);
  EXPECT_THAT(traced_.err, HasSubstr("Skipped wrapped: dynamic baseline"));
  const std::string list = RunProgram(Words{TracerPath(), "list"} + options + program).out;
  EXPECT_THAT(list, testing::ContainsRegex("new_callee +changed"));
  EXPECT_THAT(list, HasSubstr("sampling control: every 20 of 2,000 calls"));
}

using SamplerTest = GovernorTest;

TEST_F(SamplerTest, UnprobedFunctionGetsItsTimeInItsTracedContext) {
  const Json report = Run({"-f", "mixed"}, {"mixed"}, {"--view=tree"});
  Json burn = Row(report["functions"], "burn");
  EXPECT_EQ(burn["state"], "unprobed");
  EXPECT_TRUE(burn["calls"].is_null());
  EXPECT_GT(burn["cpu_self_ns"], 150 * kMillisecond);
  EXPECT_LT(burn["cpu_self_ns"], 330 * kMillisecond);
  EXPECT_EQ(Row(Row(report["tree"], "mixed")["sampled"], "burn")["cpu_self_ns"],
            burn["cpu_self_ns"]);

  Json mixed = Row(report["functions"], "mixed");
  EXPECT_GT(mixed["waiting_ns"], 199 * kMillisecond);
  EXPECT_GT(mixed["on_cpu_ns"], 280 * kMillisecond);
  EXPECT_LT(mixed["self_ns"].get<uint64_t>(),
            mixed["exclusive_ns"].get<uint64_t>() - 150 * kMillisecond);
  EXPECT_THAT(traced_.err, testing::ContainsRegex("Function[^\n]*\n *~[^\n]* burn"));
}

TEST_F(SamplerTest, ProbedFunctionWhoseCallWasNotSeenStillGetsItsTime) {
  Json burn = Row(Run({"--depth=2"}, {"mixed"})["functions"], "burn");
  EXPECT_EQ(burn["calls"], 0);
  EXPECT_GT(burn["self_ns"], 150 * kMillisecond);
}

TEST_F(SamplerTest, LinesNameTheInlinedFunction) {
  Json line = Run({"-f", "mixed"}, {"mixed"}, {"--view=lines"})["lines"][0];
  EXPECT_EQ(line["name"], "burn");
  EXPECT_EQ(line["inlined"], "spin");
  EXPECT_THAT(line["source_file"].get<std::string>(), testing::EndsWith("workload.c"));
  EXPECT_THAT(line["source_line"].get<int>(), testing::AnyOf(16, 17)) << "the loop in spin";
}

TEST_F(SamplerTest, CodeMadeAtRunTimeIsNamedOrShownAsUnattributed) {
  const Json named = Run({}, {"jit", "1"});
  std::filesystem::remove("/tmp/perf-" + named["run"]["pids"][0].dump() + ".map");
  EXPECT_GT(Row(named["functions"], "made at run time")["cpu_self_ns"], 150 * kMillisecond);
  const Json unnamed = Run({}, {"jit"});
  EXPECT_GT(unnamed["samples"]["unattributed_ns"], 150 * kMillisecond);
  Json caller = Row(unnamed["functions"], "burn_in_made_code");
  EXPECT_LT(caller["self_ns"].get<uint64_t>(),
            caller["exclusive_ns"].get<uint64_t>() - 150 * kMillisecond)
      << "it must not be counted twice";
  EXPECT_THAT(traced_.err, HasSubstr("unattributed"));
}

TEST_F(SamplerTest, ClockReadsAreInTheVdso) {
  const Json report = Run({"-f", "main"}, {"clock"});
  EXPECT_GT(Row(report["functions"], "[vdso]")["cpu_self_ns"],
            report["samples"]["unattributed_ns"]);
}

TEST_F(SamplerTest, OptionsThatDoNothingAreNamed) {
  Run({"--jitter", "--exact", "--budget=9%"}, {"none"});
  EXPECT_THAT(traced_.err, HasSubstr("--jitter does nothing"));
  EXPECT_THAT(traced_.err, HasSubstr("--budget does nothing"));
}

TEST_F(SamplerTest, TimeInProbesIsNotTheProgramsAndIsSubtracted) {
  const Json report = Run({"--exact", "--returns=ret", "--sample-rate=5000"}, {"tiny"});
  Json tiny = Row(report["functions"], "tiny");
  Json caller = Row(report["functions"], "twenty_tiny_calls");
  EXPECT_GT(report["samples"]["in_probes_ns"].get<uint64_t>(),
            2 * (tiny["cpu_self_ns"].get<uint64_t>() + caller["cpu_self_ns"].get<uint64_t>()));
  EXPECT_GT(tiny["probe_cost_per_call_ns"], 0);
  EXPECT_LT(tiny["inclusive_ns"], tiny["raw_inclusive_ns"]);
  EXPECT_LT(caller["inclusive_ns"], caller["raw_inclusive_ns"]);
}

TEST_F(SamplerTest, JitterKeepsEveryNthFromLockingOn) {
  const auto slow_share = [this](const Words& options) {
    Json periodic =
        Row(Run(Words{"--exact", "--every=periodic=4"} + options, {"periodic"})["functions"],
            "periodic");
    EXPECT_EQ(periodic["timed_calls"], 400);
    const TraceContent trace(TracePath());
    return std::ranges::count_if(trace.calls(),
                                 [&](const Call& call) {
                                   return trace.NameOf(call) == "periodic" &&
                                          call.inclusive_ns >= kMillisecond;
                                 }) /
           400.0;
  };
  EXPECT_EQ(slow_share({}), 1);
  EXPECT_NEAR(slow_share({"--jitter"}), 0.25, 0.1);
}

}  // namespace
}  // namespace tracer::test
