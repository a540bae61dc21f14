// Programs whose first answer is easy to get wrong, traced with the default options.
#include <sched.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/text.h"
#include "target/cgroups.h"
#include "tests/support/known_program.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class FirstAnswerTest : public TracingTest {
 protected:
  FirstAnswerTest() { exact_ = false; }

  static Words Pitfall(const std::string& kind) { return {TargetPath("pitfalls"), kind}; }

  void Run(const Words& options, const Words& command) {
    traced_ = Record(options, command);
    ASSERT_EQ(traced_.exit_code, 0) << traced_.err;
    report_ = JsonOutput({"report"});
  }

  // With another program spinning on the same CPU.
  void RunWithRival(const Words& options, const Words& command) {
    const int cpu = sched_getcpu();
    const Process rival(RivalOn(cpu));
    Run(options, Words{"taskset", "-c", std::to_string(cpu)} + command);
  }

  Json Of(const std::string& name) const {
    for (const Json& row : report_["functions"]) {
      if (row["name"] == name) return row;
    }
    ADD_FAILURE() << name << " is not in the report";
    return Json::object();
  }

  double Ms(const std::string& name, const char* member) const {
    return Of(name).at(member).get<double>() / kMillisecond;
  }

  // Either near the truth, or marked.
  void ExpectNoFalseClaim(const std::string& name, const char* figure, double most_ms) const {
    const double ms = Ms(name, (std::string(figure) + "_ns").c_str()) - Ms(name, "runnable_ns");
    const Json quality = Of(name)["quality"][figure];
    EXPECT_TRUE(ms < most_ms || quality == "estimate" || quality == "upper_bound") << Of(name);
  }

  double AllSampledMs() const {
    double ms = 0;
    for (const Json& row : report_["functions"]) ms += row["cpu_self_ns"].get<double>() / 1e6;
    return ms;
  }

  Words LinesAt80Columns(const Words& options = {}) const {
    return absl::StrSplit(
        RunProgram(Words{"env", "COLUMNS=80", TracerPath(), "report"} + options, folder_.path())
            .out,
        '\n');
  }

  std::string TopRow() const {
    const Words lines = LinesAt80Columns();
    return lines.at(std::ranges::find(lines, "") - lines.begin() + 2);
  }

  Json report_;
};

TEST_F(FirstAnswerTest, PreemptionLeavesSelfAndIsStatedOnce) {
  RunWithRival({"-f", "main"}, Pitfall("busy"));
  EXPECT_THAT(TopRow(), HasSubstr("busy"));
  EXPECT_EQ(report_["functions"][0]["name"], "busy");
  EXPECT_GT(Ms("main", "runnable_ns"), 50);
  EXPECT_LT(Ms("main", "self_ns"), 20);
  Json main = Of("main");
  EXPECT_EQ(main["blocked_ns"].get<uint64_t>() + main["runnable_ns"].get<uint64_t>(),
            main["waiting_ns"]);
  EXPECT_EQ(main["self_inclusive_ns"].get<uint64_t>() + main["runnable_ns"].get<uint64_t>(),
            main["inclusive_ns"]);
  const std::string text = Output({"report"});
  ASSERT_THAT(text, HasSubstr("preempted for"));
  EXPECT_EQ(text.find("preempt"), text.rfind("preempt"));
}

TEST_F(FirstAnswerTest, PreemptionIsNoRegression) {
  Run({}, Pitfall("busy"));
  std::filesystem::rename(TracePath(), folder_ / "alone.trace");
  RunWithRival({}, Pitfall("busy"));
  folder_.Write("rival.json", report_.dump());
  for (const char* target : {"tracer.trace", "rival.json"}) {
    Json total = Json::parse(Tracer({"diff", "--format=json", "alone.trace", target}).out)["total"];
    EXPECT_LT(total["delta_ns"].get<double>(), 1e6 * Ms("busy", "runnable_ns") / 2) << target;
  }
}

TEST_F(FirstAnswerTest, IdleThreadsAreFoldedAndWaitsListedApart) {
  Run({}, Pitfall("idle"));
  EXPECT_THAT(TopRow(), HasSubstr("busy"));
  const std::string text = Output({"report"});
  EXPECT_THAT(text, ContainsRegex("Blocked +Calls +Function\n[^\n]* nap\n"));
  EXPECT_THAT(text, ContainsRegex("\n3 threads idle throughout .[^\n]*s., in idle_loop\n"));
  EXPECT_GT(Ms("idle_loop", "blocked_ns"), 400);
}

TEST_F(FirstAnswerTest, WaitThatIsTheWholeRunIsNotIdleness) {
  Run({}, Pitfall("wait"));
  EXPECT_THAT(traced_.err, ContainsRegex("Blocked +Calls +Function\n[^\n]* nap\n"));
  EXPECT_THAT(traced_.err, Not(HasSubstr("idle")));
}

TEST_F(FirstAnswerTest, CalleeInMutualRecursionWaitsNoLongerThanItsCaller) {
  Run({}, Pitfall("mutual"));
  const Json slowest = JsonOutput({"report", "--view=slowest", "--limit=20"})["slowest"];
  ASSERT_EQ(slowest.size(), 20);
  for (const Json& call : slowest) {
    for (const Json& callee : call["beneath"]) EXPECT_LE(callee["waiting_ns"], call["waiting_ns"]);
  }
}

TEST_F(FirstAnswerTest, MergeMarksCountsIfTheDepthsDiffer) {
  Run({"--depth=2"}, Pitfall("outer"));
  std::filesystem::rename(TracePath(), folder_ / "shallow.trace");
  Run({}, Pitfall("outer"));
  Output({"merge", "-o", "merged.trace", "tracer.trace", "shallow.trace"});
  report_ = JsonOutput({"report", "merged.trace"});
  EXPECT_EQ(Of("nap")["quality"]["calls"], "lower_bound");
}

TEST_F(FirstAnswerTest, LiveTableMarksACallThatBeganInAnEarlierInterval) {
  const std::string lines = Output(Words{"top", "--format=json", "-i", "100ms"} + Pitfall("wait"));
  int long_calls = 0;
  for (const absl::string_view line : absl::StrSplit(lines, '\n', absl::SkipEmpty())) {
    const Json interval = Json::parse(line);
    for (const Json& row : interval["functions"]) {
      if (row["self_ns"] < 400 * kMillisecond) continue;
      ++long_calls;
      EXPECT_NE(row["quality"]["self"], "exact");
    }
  }
  EXPECT_EQ(long_calls, 1);
}

TEST_F(FirstAnswerTest, ThreadThatIsLeftAloneHasItsOwnWaiting) {
  Run({}, Pitfall("idle"));
  report_ = JsonOutput({"report", "--tid", report_["run"]["pids"][0].dump()});
  EXPECT_TRUE(report_["partial"]);
  EXPECT_GT(Ms("nap", "blocked_ns"), 39);
  EXPECT_LT(Ms("busy", "blocked_ns"), 5);
  EXPECT_LT(Ms("main", "self_ns"), 30);
}

TEST_F(FirstAnswerTest, NamesAndLegendFitEightyColumns) {
  RunWithRival({}, Pitfall("mixed"));
  for (const char* view : {"flat", "tree", "graph"}) {
    const Words lines = LinesAt80Columns({"--view", view});
    EXPECT_THAT(lines, testing::Contains(HasSubstr("a_function_whose_name_has_39_characters")))
        << view;
    for (const std::string& line : lines) EXPECT_LE(DisplayWidth(line), 80) << line;
    const auto legend = std::find(std::next(lines.rbegin()), lines.rend(), "");
    EXPECT_LE(legend - lines.rbegin() - 1, 3) << view;
  }
}

TEST_F(FirstAnswerTest, HitsOfALoopAtTheEntryAreSubtracted) {
  Run({"--exact"}, Pitfall("walk"));
  EXPECT_EQ(Of("walk")["calls"], 1);
  EXPECT_LT(Ms("walk", "cpu_ns"), Ms("walk", "raw_inclusive_ns") / 2);
  ExpectNoFalseClaim("walk", "inclusive", 1);
  ExpectNoFalseClaim("walk_list", "inclusive", 1.5);
}

TEST_F(FirstAnswerTest, TimeInProbesGoesToNoFunction) {
  Run({"--exact", "--sample-rate=2000"}, Pitfall("parse"));
  EXPECT_LT(AllSampledMs(), report_["samples"]["in_probes_ns"].get<double>() / 1e6 / 10);
  EXPECT_NE(Of("parse_sum")["quality"]["self"], "exact");
}

TEST_F(FirstAnswerTest, CallerOfAThrottledFunctionHasAnUpperBound) {
  for (const auto& [probes, state] :
       {std::pair("--probes=kernel", "throttled"), {"--count-all", "sampled"}}) {
    Run({probes}, Pitfall("late"));
    ASSERT_EQ(Of("hot")["state"], state);
    for (const char* caller : {"late", "late_by_pointer"}) {
      EXPECT_EQ(Of(caller)["quality"]["exclusive"], "upper_bound") << caller;
      EXPECT_EQ(Of(caller)["quality"]["inclusive"], "exact") << caller;
    }
    EXPECT_THAT(Output({"export", "--format=folded"}), Not(ContainsRegex("hot;[^ ]*(early|main)")));
  }
}

TEST_F(FirstAnswerTest, PercentilesOfSomeCallsAreMarkedInEveryView) {
  Run({"--every=10", "--args"}, Pitfall("rarely-slow"));
  EXPECT_EQ(Of("rarely_slow")["quality"]["percentiles"], "estimate");
  EXPECT_EQ(Of("rarely_slow")["quality"]["max"], "lower_bound");
  EXPECT_EQ(
      JsonOutput({"report", "--view=histogram", "-f", "rarely_slow"})["histograms"][0]["quality"],
      "estimate");
  EXPECT_EQ(
      JsonOutput({"report", "--view=values", "-f", "rarely_slow"})["values"][0]["calls_quality"],
      "lower_bound");
  EXPECT_THAT(Output({"report", "--view=graph", "--format=csv"}),
              ContainsRegex("rarely_slow,120,[0-9]+,estimate"));
  EXPECT_THAT(Output({"report", "--format=csv", "-f", "rarely_slow"}),
              HasSubstr("estimate,lower_bound,"));

  std::filesystem::rename(TracePath(), folder_ / "some.trace");
  Run({}, Pitfall("rarely-slow"));
  EXPECT_EQ(Of("rarely_slow")["quality"]["percentiles"], "exact");
  Output({"merge", "-o", "merged.trace", "some.trace", "tracer.trace"});
  report_ = JsonOutput({"report", "merged.trace"});
  EXPECT_EQ(Of("rarely_slow")["quality"]["percentiles"], "estimate");
}

TEST_F(FirstAnswerTest, CheckOnTheTailOfSomeCallsCannotPass) {
  for (const auto& [check, status] :
       {std::pair{"max = '< 1s'", 1}, {"p99 = '< 1s'", 1}, {"p50 = '< 1s'", 0}}) {
    const Outcome outcome = Tracer(
        {"run",
         folder_.Write(
             "session.toml",
             absl::StrCat(
                 "[[step]]\nname = 'run'\nrecord = '", TargetPath("pitfalls"),
                 " rarely-slow'\nevery = 10\n[[step]]\nexpect = 'run'\nfunction = 'rarely_slow'\n",
                 check))});
    EXPECT_EQ(outcome.exit_code, status) << check << outcome.out << outcome.err;
  }
}

TEST_F(FirstAnswerTest, MergeMarksAFunctionThatOneRunDidNotSelect) {
  Run({"-f", "outer"}, Pitfall("outer"));
  std::filesystem::rename(TracePath(), folder_ / "outer.trace");
  Run({"-f", "outer", "-f", "nap"}, Pitfall("outer"));
  Output({"merge", "-o", "merged.trace", "outer.trace", "tracer.trace"});
  report_ = JsonOutput({"report", "merged.trace"});
  EXPECT_EQ(Of("outer")["quality"]["calls"], "exact");
  EXPECT_EQ(Of("nap")["quality"]["calls"], "lower_bound");
}

TEST_F(FirstAnswerTest, SlowCallOutlastsItsCalleesAndItsWaiting) {
  RunWithRival({"--exact"}, Pitfall("outer"));
  const Json slowest = JsonOutput({"report", "--view=slowest", "-f", "outer"})["slowest"];
  ASSERT_EQ(slowest.size(), 5);
  for (const Json& call : slowest) {
    uint64_t callees_ns = 0;
    for (const Json& callee : call["beneath"]) callees_ns += callee["inclusive_ns"].get<uint64_t>();
    EXPECT_LE(callees_ns, call["duration_ns"]);
    EXPECT_LE(call["waiting_ns"], call["duration_ns"]);
    EXPECT_GE(call["duration_ns"], 10 * kMillisecond);
  }
}

TEST_F(FirstAnswerTest, HoldsAreSubtractedOrMarked) {
  Run({"-m", "*"}, Pitfall("fork"));
  ExpectNoFalseClaim("fork_and_wait", "inclusive", 20);
  ExpectNoFalseClaim("main", "inclusive", 20);
}

TEST_F(FirstAnswerTest, SleepAfterAnUnseenReturnIsWaiting) {
  Run({"--returns=ret"}, Pitfall("sort"));
  EXPECT_GT(Ms("sort_then_sleep", "blocked_ns"), 99);
  EXPECT_LT(Ms("sort_then_sleep", "cpu_ns"), 30);
  EXPECT_LT(Ms("compare", "blocked_ns"), 30);
}

TEST_F(FirstAnswerTest, SamplesGoOnInASetuidProgram) {
  const std::string setuid = folder_.Copy(TargetPath("pitfalls"), "setuid");
  ASSERT_EQ(chmod(setuid.c_str(), 04755), 0);
  Run({}, {"env", setuid, "busy"});
  EXPECT_NEAR(Ms("busy", "cpu_self_ns"), 200, 70);
}

TEST_F(FirstAnswerTest, SamplesOfAChildInACgroupCountOnce) {
  const std::string cgroup = FindCgroup("/").value() + std::string(FileName(folder_.path()));
  std::filesystem::create_directory(cgroup);
  Process target(Pitfall("obey"));
  std::ofstream(cgroup + "/cgroup.procs") << target.pid();
  const auto tracer = Attach({"--cgroup", cgroup, "--no-follow"});
  target.Type("fork\n");
  const pid_t child = ChildOf(target.pid());
  EXPECT_TRUE(Eventually([&] { return CountBreakpoints(child) > 0; }));
  target.Type("work\n");
  EXPECT_TRUE(Eventually([&] { return target.OutputSoFar() == "done\ndone\n"; }));
  Stop(*tracer);
  target.CloseInput();
  target.Wait();
  rmdir(cgroup.c_str());
  report_ = JsonOutput({"report"});
  EXPECT_NEAR(Ms("busy", "cpu_self_ns"), 200, 90);
}

TEST_F(FirstAnswerTest, GoRanksByCpuAndItsSamplesCountOnce) {
  Run({"-f", "main.*"}, {TargetPath("spinners")});
  EXPECT_THAT(TopRow(), HasSubstr("main.spin"));
  EXPECT_LT(Ms("main.doze", "cpu_ns"), 20);
  EXPECT_NEAR(Ms("main.main", "cpu_inclusive_ns"), AllSampledMs(), 60);
}

TEST_F(FirstAnswerTest, GosWayOutOfASignalHandlerIsNoCall) {
  EXPECT_THAT(Output({"list", "-f", "runtime.sigreturn*", TargetPath("spinners")}),
              HasSubstr("signal handler"));
}

TEST_F(FirstAnswerTest, OpenCallsIgnoreATimeNamespace) {
  const Outcome outcome = RunProgram(Words{"unshare", "--time", "--monotonic", "86400", "--fork"} +
                                     RecordCommand({"-d", "200ms"}, Pitfall("forever")));
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  report_ = JsonOutput({"report"});
  EXPECT_GT(Ms("nap", "inclusive_ns"), 50);
  EXPECT_LE(Of("nap")["inclusive_ns"], report_["run"]["duration_ns"]);
  EXPECT_LT(report_["run"]["duration_ns"], 60'000 * kMillisecond);
}

TEST_F(FirstAnswerTest, PartialReportIsComparedOnlyInWhatItLists) {
  Run({}, Pitfall("mixed"));
  EXPECT_FALSE(report_["partial"]);
  for (const Words& filter : {Words{"--limit=2"}, Words{"-f", "nap"}}) {
    const Json part = JsonOutput(Words{"report"} + filter);
    EXPECT_TRUE(part["partial"]);
    folder_.Write("part.json", part.dump());
    const Json comparison = JsonOutput({"diff", "part.json", "tracer.trace"});
    EXPECT_EQ(comparison["total"]["delta_ns"], 0);
    EXPECT_THAT(comparison.dump(), HasSubstr("only the functions that it lists"));
  }
}

TEST_F(FirstAnswerTest, JitCodeInSharedMemoryIsNamed) {
  Run({}, Pitfall("shared-jit"));
  std::filesystem::remove("/tmp/perf-" + report_["run"]["pids"][0].dump() + ".map");
  EXPECT_THAT(TopRow(), HasSubstr("in shared memory"));
}

TEST_F(FirstAnswerTest, NamesTheOptionThatTakesInABusyModule) {
  Run({}, Pitfall("libc"));
  EXPECT_THAT(traced_.err, HasSubstr("use -m libc.so.6"));
  Run({}, Pitfall("busy"));
  EXPECT_THAT(traced_.err, Not(HasSubstr("use -m")));
}

// How near its times are to the truth is for the benchmark to say.
TEST_F(FirstAnswerTest, SeededProgramsHaveTheirTrueCountsAndFiguresThatAgree) {
  const int cpu = sched_getcpu();
  const Process rival(RivalOn(cpu));
  for (int seed = 1; seed <= 3; ++seed) {
    Run({}, KnownProgram(seed, folder_).On(cpu));
    Counts truth;
    for (const auto& [name, figures] : KnownProgram::TruthIn(traced_.out))
      truth[name] = static_cast<uint64_t>(figures.calls);
    ASSERT_GT(truth.size(), 9);
    TraceContent(TracePath()).ExpectCallsOrLowerBounds(truth);
  }
}

}  // namespace
}  // namespace tracer::test
