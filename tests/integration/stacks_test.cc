// The stacks of samples in native code, and what the views make of them.
#include "tests/support/folded_stacks.h"

namespace tracer::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

const Words kOnlyMain = {"-f", "main"};

class StacksInEveryBuildTest : public StackTest, public testing::WithParamInterface<std::string> {
 protected:
  void RecordMode(const std::string& mode, const Words& options = kOnlyMain) {
    RecordStacks(options, {TargetPath("stacks." + GetParam()), mode});
  }
};

TEST_P(StacksInEveryBuildTest, TimeDividesAmongCallersWithoutProbes) {
  RecordMode("both");
  ExpectReachedBy(";spin;", "^;main;both;(heavy;with_buffer|light);spin;");
  EXPECT_NEAR(WeightOf(";heavy;") / WeightOf(";both;"), 0.75, 0.08) << folded_;
  const Json report = JsonOutput({"report"});
  Json heavy = FunctionNamed(report, "heavy");
  EXPECT_EQ(heavy["cpu_inclusive_ns"], WeightOf(";heavy;"));
  EXPECT_EQ(heavy["quality"]["cpu_inclusive"], "estimate");
  EXPECT_LE(report["samples"]["cut_stacks"], 3);
}

TEST_P(StacksInEveryBuildTest, PassThroughTheCLibraryAndSignals) {
  RecordMode("sorts");
  ExpectReachedBy(";spin;", "^;main;sorts;.+;compare;spin;");
  RecordMode("signals");
  ExpectReachedBy(";spin;", "^;main;signals;.+;on_signal;spin;");
}

TEST_P(StacksInEveryBuildTest, OfAThreadBeginAtItsFunction) {
  RecordMode("thread");
  ExpectReachedBy(";spin;", "^;(start;)?in_thread;spin;");
}

INSTANTIATE_TEST_SUITE_P(, StacksInEveryBuildTest, testing::ValuesIn(EveryBuild({"lld"})),
                         TestName);

class NativeStacksTest : public StackTest {
 protected:
  void RecordMode(const Words& mode, const Words& options = kOnlyMain) {
    RecordStacks(options, Words{TargetPath("stacks.gcc-O2")} + mode);
  }
};

TEST_F(NativeStacksTest, ProbedAndSampledFramesJoinWithNoTimeCountedTwice) {
  for (const std::string probes : {"--probes=patch", "--probes=kernel", "--returns=uretprobe"}) {
    SCOPED_TRACE(probes);
    RecordMode({"both"}, {probes, "-f", "both", "-f", "with_buffer", "-f", "light"});
    ExpectReachedBy(";spin;", "^;main;both;(heavy;with_buffer|light);spin;");
    EXPECT_NEAR(WeightOf(";both;"), 400 * kMillisecond, 60 * kMillisecond);
    EXPECT_THAT(Output({"report", "--view=tree"}),
                ContainsRegex(" - +├ · heavy\n.* 10 +│ └ with_buffer\n.* - +│   └ · spin\n"));
  }
}

TEST_F(NativeStacksTest, InlinedFunctionsShowWhereThereIsDwarf) {
  RecordMode({"both"});
  ExpectReachedBy(";spin;", ";spin;count_down;$");
  EXPECT_THAT(Output({"report", "--view=tree"}), HasSubstr("· count_down (inlined)"));
}

TEST_F(NativeStacksTest, CallThatLeftByAJumpStaysACaller) {
  RecordMode({"jumps"}, {"-f", "jumps_away"});
  ExpectReachedBy(";spin;", "^;main;jumps_away;spin;");
}

TEST_F(NativeStacksTest, DeepRecursionIsWholeUpToTheLimit) {
  RecordMode({"deep", "900"});
  EXPECT_LE(JsonOutput({"report"})["samples"]["cut_stacks"], 3);
  EXPECT_THAT(folded_, HasSubstr("main;descend;descend;"));
  EXPECT_THAT(Output({"report", "--view=tree"}),
              ContainsRegex("· descend .recursive.\n[^\n]*· spin"));
  RecordMode({"deep", "5000"});
  EXPECT_GT(JsonOutput({"report"})["samples"]["cut_stacks"], 50);
}

TEST_F(NativeStacksTest, CorruptStackEndsThereAndIsCounted) {
  RecordMode({"scribbles"});
  ExpectReachedBy(";spin;", "^;main;(\\[unknown\\];)?scribbles;spin;");
  EXPECT_GT(JsonOutput({"report"})["samples"]["cut_stacks"], 50);
  EXPECT_THAT(traced_.err, HasSubstr("of the stacks were cut short"));
}

TEST_F(NativeStacksTest, StrippedAndStaticProgramsHaveThemToo) {
  RecordStacks({"-f", "qsort"}, {TargetPath("stacks.stripped"), "both"});
  ExpectReachedBy(";sub_", "^(;sub_[0-9a-f]+){4}");
  for (const std::string build : {"static", "musl"}) {
    SCOPED_TRACE(build);
    RecordStacks(kOnlyMain, {TargetPath("stacks." + build), "both"});
    ExpectReachedBy(";spin;", ";main;both;(heavy;with_buffer|light);spin;");
    EXPECT_LE(JsonOutput({"report"})["samples"]["cut_stacks"], 10);
  }
}

TEST_F(NativeStacksTest, GoAndRust) {
  for (const std::string build : {"stacks.go-full", "stacks.go-stripped"}) {
    RecordStacks({"-f", "main.main"}, {TargetPath(build)});
    ExpectReachedBy(";main.spin;", ";main.work;main.heavy;main.spin;");
    EXPECT_GT(WeightOf(";runtime.systemstack"), 0) << folded_;
    const Json samples = JsonOutput({"report"})["samples"];
    EXPECT_LT(samples["cut_stacks"], samples["whole_stacks"].get<int>() / 25) << folded_;
  }
  RecordStacks(kOnlyMain, {TargetPath("stacks.rust")});
  ExpectReachedBy(";stacks::spin;", "^;main;.*;stacks::main;stacks::heavy;stacks::spin;");
}

TEST_F(NativeStacksTest, AttachedProcessHasThem) {
  const Process target({TargetPath("stacks.gcc-O2"), "waits"});
  ASSERT_TRUE(Eventually([&] { return !target.OutputSoFar().empty(); }));
  const auto tracer = Attach(PidOption(target.pid()) + Words{"-f", "light"});
  target.Type("12");
  EXPECT_TRUE(Eventually([&] {
    return Tracer({"export", "--format=folded"}).out.find("heavy") != std::string::npos;
  }));
  Stop(*tracer);
  ReadStacks();
  EXPECT_GT(WeightOf("^;main;both;heavy;with_buffer;spin;"), 0.9 * WeightOf(";heavy;")) << folded_;
}

TEST_F(NativeStacksTest, CallersViewIsTheTreeUpsideDown) {
  RecordMode({"both"});
  EXPECT_THAT(Output({"report", "--view=callers"}),
              ContainsRegex("  spin\n.*  ├ with_buffer\n.*  │ └ heavy\n.*  └ light\n"));
  const Json rows = JsonOutput({"report", "--view=callers", "-f", "with_buffer"})["callers"];
  Words names;
  for (const Json& row : rows) names.push_back(row["name"]);
  EXPECT_EQ(names, (Words{"with_buffer", "heavy", "both", "main"}));
  EXPECT_EQ(rows[0]["cpu_ns"], WeightOf(";with_buffer;"));
}

TEST_F(NativeStacksTest, MergedTracesKeepThem) {
  RecordMode({"both"});
  const double first_ns = WeightOf(";heavy;");
  folder_.Copy(TracePath(), "first.trace");
  RecordMode({"both"});
  const double second_ns = WeightOf(";heavy;");
  folder_.Copy(TracePath(), "second.trace");
  Output({"merge", "first.trace", "second.trace", "-o", "tracer.trace"});
  ReadStacks();
  EXPECT_NEAR(WeightOf("^;main;both;heavy;"), first_ns + second_ns, 0.05 * first_ns);
}

TEST_F(NativeStacksTest, NoStacksLeavesOnlyTheProbedCallers) {
  RecordMode({"both"}, kOnlyMain + Words{"--no-stacks"});
  ExpectReachedBy(";spin;", "^;main;spin;$");
  EXPECT_THAT(folded_, Not(HasSubstr("heavy")));
}

TEST_F(NativeStacksTest, SamplesNeedNoProbes) {
  for (const std::string build : {"gcc-O2", "static"}) {
    RecordStacks({"--probes=none"}, {TargetPath("stacks." + build), "both"});
    ExpectReachedBy(";spin;", ";main;both;(heavy;with_buffer|light);spin;");
    EXPECT_NEAR(WeightOf(";both;"), 400 * kMillisecond, 60 * kMillisecond);
    EXPECT_EQ(TraceContent(TracePath()).Calls(), Counts());
    EXPECT_THAT(traced_.err, HasSubstr("only sampled"));
  }
}

TEST_F(NativeStacksTest, ChildThatLoadsALibraryKeepsThem) {
  RecordMode({"loads"});
  ExpectReachedBy(";spin;", "^;main;loads_in_child;both;");
}

TEST_F(NativeStacksTest, DiffAndTrendNameTheCallerOfALibrarysFunction) {
  const auto caller_of_strlen = [](const Json& rows) {
    const auto found = std::ranges::find_if(rows, [](const Json& row) {
      return row["name"].dump().find("strlen") != std::string::npos && row["module"] != "[plt]";
    });
    return found == rows.end() ? Json() : (*found)["called_from"];
  };
  RecordMode({"measures", "300000", "1"});
  folder_.Copy(TracePath(), "base.trace");
  RecordMode({"measures", "300000", "500"});
  const Outcome diff = Tracer({"diff", "base.trace", "tracer.trace", "--format=json"});
  EXPECT_EQ(caller_of_strlen(Json::parse(diff.out)["changes"]), "measures_more") << diff.out;
  const Json trend =
      Json::parse(Output({"trend", "-q", "--format=json", "--runs=1", "--vary=n=125..500:x2",
                          TargetPath("stacks.gcc-O2"), "measures", "0", "{n}"}));
  EXPECT_EQ(caller_of_strlen(trend["functions"]), "measures_more") << trend;
}

TEST_F(NativeStacksTest, OtherEventsAreCountedByStack) {
  constexpr double kFaults = 200'000;
  RecordMode({"faults"}, kOnlyMain + Words{"--sample-event=page-faults"});
  EXPECT_NEAR(WeightOf("^;main;faults;touch;"), kFaults, 0.15 * kFaults) << folded_;
  const Json report = JsonOutput({"report"});
  EXPECT_EQ(report["events"][0]["name"], "page-faults");
  EXPECT_EQ(FunctionNamed(report, "faults")["inclusive_events"], WeightOf(";faults;"));
  EXPECT_THAT(traced_.err, ContainsRegex("page-faults +%[^\n]*\n *~[^\n]* touch"));
}

TEST_F(NativeStacksTest, EventThatCannotBeSampledIsRefused) {
  const Words command = {TargetPath("stacks.gcc-O2"), "both"};
  ExpectError(Record({"--sample-event=page-fualts"}, command), 125, {"did you mean page-faults"});
  const Outcome cycles = Record({"--sample-event=cycles"}, command);
  if (cycles.exit_code == 0) {
    EXPECT_GT(JsonOutput({"report"})["events"][0]["count"], 1'000'000);
  } else {
    ExpectError(cycles, 125, {"no hardware counter", "page-faults"});
  }
}

using ProcessTreeTest = StackTest;

TEST_F(ProcessTreeTest, ShowsEachCommandUnderItsParentProbedOrNot) {
  const std::string target = TargetPath("stacks.gcc-O2");
  folder_.Write("Makefile", "all:\n\tsleep 0.3\n\tsh -c '" + target + " both; true'\n");
  RecordStacks({"-m", "stacks.gcc-O2"}, {"make"});
  std::map<std::string, Json> rows;
  const Json report = JsonOutput({"report", "--view=process-tree"});
  for (const Json& row : report["process_tree"]) rows[row["name"]] = row;
  Json& stacks = rows["stacks.gcc-O2"];
  EXPECT_EQ(rows["make"]["command"], Json({"make"}));
  EXPECT_EQ(rows["sleep"]["parent_pid"], rows["make"]["pid"]);
  EXPECT_GE(rows["sleep"]["wall_ns"], 300 * kMillisecond);
  EXPECT_LT(rows["sleep"]["cpu_ns"], 150 * kMillisecond);
  EXPECT_EQ(stacks["command"], Json({target, "both"}));
  EXPECT_EQ(stacks["parent_pid"], rows["sh"]["pid"]);
  EXPECT_GE(stacks["cpu_ns"], 380 * kMillisecond);
  EXPECT_GT(rows["make"]["cpu_inclusive_ns"], stacks["cpu_ns"]);
  EXPECT_THAT(Output({"report", "--view=process-tree"}), ContainsRegex(" make\n.*├ sleep 0.3\n"));
  EXPECT_EQ(
      JsonOutput({"report", "--view=process-tree", "--comm=sh"})["process_tree"].back()["name"],
      "stacks.gcc-O2");
  EXPECT_THAT(Output({"report", "--view=process-tree", "--comm=sh"}), Not(HasSubstr("sleep")));
}

}  // namespace
}  // namespace tracer::test
