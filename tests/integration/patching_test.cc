// Launched programs with patches, mostly with the default options.
#include <csignal>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "target/proc.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using testing::HasSubstr;

class PatchingTest : public TracingTest {
 protected:
  PatchingTest() { exact_ = false; }

  static Json RowOf(const Json& report, const std::string& name) {
    for (const Json& row : report["functions"]) {
      if (row["name"] == name) return row;
    }
    ADD_FAILURE() << name << " is not in the report";
    return {};
  }
  Json Reported(const std::string& name) const { return RowOf(JsonOutput({"report"}), name); }

  void ExpectCounted(const std::string& name, uint64_t calls) const {
    const Json row = Reported(name);
    EXPECT_EQ(row["probe"], "patch") << name;
    EXPECT_EQ(row["calls"], calls) << name;
    EXPECT_EQ(row["quality"]["calls"], "exact") << name;
  }

  // Its `tiny` is called that often for each line of input.
  std::unique_ptr<Process> StartServer(const Words& options, const char* mode, uint64_t calls) {
    auto tracer =
        std::make_unique<Process>(RecordCommand(options, {app_, mode, absl::StrCat(calls)}));
    Order(*tracer, "first");
    server_ = ChildOf(tracer->pid());
    return tracer;
  }

  const std::string app_ = TargetPath("patched");
  pid_t server_ = 0;
};

TEST_F(PatchingTest, HazardsRunAsUntracedAndCountAsUnderKernelProbes) {
  exact_ = true;
  const Counts truth = Trace({"--probes=kernel"}, {app_, "hazards"}).Calls();
  EXPECT_EQ(Trace({}, {app_, "hazards"}).Calls(), truth);
  const Json report = JsonOutput({"report"});
  for (const char* name :
       {"flags_outlive_the_first_instruction", "returns_a_flag", "passes_a_flag_through",
        "trusts_its_callees", "keeps_data_in_the_red_zone", "jumps_through_the_red_zone",
        "leaves_if_odd", "has_a_short_exit"}) {
    EXPECT_EQ(RowOf(report, name)["probe"], "patch") << name;
  }
  EXPECT_EQ(RowOf(report, "loops_to_its_start")["probe"], "kernel");
}

TEST_F(PatchingTest, ListSaysWhichGetKernelProbesAndWhy) {
  const Json listed = JsonOutput({"list", app_});
  EXPECT_EQ(RowOf(listed, "tiny")["probe"], "patch");
  EXPECT_EQ(RowOf(listed, "loops_to_its_start")["why_kernel"], "a loop leads back to its start");
  EXPECT_THAT(Output({"list", TargetPath("nested.patchable")}),
              HasSubstr("built to patch its own code"));
  EXPECT_EQ(RowOf(JsonOutput({"list", "--probes=kernel", app_}), "tiny")["probe"], "kernel");
}

TEST_F(PatchingTest, HotFunctionKeepsItsCountAndSomeTimedCalls) {
  for (const std::string& app : {app_, TargetPath("patched.static")}) {
    const TraceContent trace = TraceOnce({"-f", "*tiny", "-f", "rare"}, {app, "tiny", "20000000"});
    ExpectCounted("tiny", 20'000'000);
    const Json tiny = Reported("tiny");
    EXPECT_EQ(tiny["state"], "sampled");
    EXPECT_LT(tiny["timed_calls"], 1'000'000);
    EXPECT_EQ(tiny["quality"]["percentiles"], "estimate");
    EXPECT_EQ(trace.Edges().at("call_tiny>tiny"), 20'000'000);
    EXPECT_EQ(Reported("rare")["state"], "exact");
    EXPECT_THAT(traced_.err, HasSubstr("Timed only some calls of tiny"));
  }
}

TEST_F(PatchingTest, TotalOfASparseFunctionIsEstimatedFromItsTimedCalls) {
  Record({"-f", "medium", "-f", "main", "--budget=1%"}, {app_, "medium", "250000"});
  ExpectCounted("medium", 250'000);
  const Json medium = Reported("medium");
  EXPECT_LT(medium["timed_calls"], 200'000);
  EXPECT_EQ(medium["quality"]["inclusive"], "estimate");
  EXPECT_GT(medium["inclusive_ns"], 4500 * kMillisecond);
  EXPECT_LE(medium["inclusive_ns"], Reported("main")["inclusive_ns"]);
}

TEST_F(PatchingTest, OutermostCallOfAHotRecursionIsTimedWhole) {
  const TraceContent trace = TraceOnce({"--count-all"}, {app_, "fibonacci", "32"});
  ExpectCounted("fibonacci", 7'049'155);
  for (const Call& call : trace.calls()) ASSERT_EQ(call.flags, 0) << trace.NameOf(call);
  EXPECT_EQ(Reported("fibonacci")["recursive_calls"], 7'049'154);
}

TEST_F(PatchingTest, ThreadsLoseNoCallAndTheirSharesAreMarked) {
  TraceOnce({"--count-all"}, {app_, "threads", "5000000"});
  ExpectCounted("tiny", 20'000'000);
  ExpectCounted("rare", 4);
  const Json report = JsonOutput({"report", "--view=threads", "-f", "tiny"});
  for (const Json& thread : report["threads"]) {
    for (const Json& row : thread["functions"]) EXPECT_EQ(row["quality"]["calls"], "estimate");
  }
  EXPECT_FALSE(report["threads"].empty());
}

TEST_F(PatchingTest, ForksNeedNoArming) {
  EXPECT_EQ(TraceOnce({"-f", "tiny"}, {app_, "forks", "1000"}).profile().gaps.total(), 0);
  ExpectCounted("tiny", 10'000);
  EXPECT_EQ(
      TraceOnce({"-f", "tiny", "--count-all"}, {app_, "workers", "100000"}).profile().gaps.total(),
      0);
  ExpectCounted("tiny", 5'000'000);
}

TEST_F(PatchingTest, LibrariesAndLaterProgramsArePatchedToo) {
  TraceOnce({"--probes=patch", "-f", "work", "-f", "library_helper"},
            {"env", TargetPath("puppet"), "work", TargetPath("libsample.so"), "call", "unload",
             TargetPath("libsample.so"), "call", "exec", "work"});
  EXPECT_THAT(traced_.err, testing::Not(HasSubstr("warning")));
  ExpectCounted("work", 200);
  ExpectCounted("library_helper", 14);
}

TEST_F(PatchingTest, StubsThatOutliveTheirLibraryAreNotTakenForThoseOfItsSuccessor) {
  const std::string library = TargetPath("libsample.so");
  for (const char* way : {"work", "apart"}) {
    Words command = {TargetPath("puppet"), "exit"};
    command.insert(command.end() - 1, {library, "call", "unload-beside-a-thread", library, way});
    for (int i = 0; i < 3; ++i)
      command.insert(command.end() - 1, {library, "call", "unload-beside-a-thread"});
    EXPECT_EQ(TraceOnce({"-f", "library_helper"}, command).Of("library_helper").calls, 28) << way;
  }
}

TEST_F(PatchingTest, StubsStayWhileMovedCodeLeadsToThem) {
  const TraceContent trace = TraceOnce(
      {}, {TargetPath("moves_code.one_segment"), "work", "remap-from-headers", "load", "work"});
  EXPECT_GE(trace.Of("moves").calls, 100);
}

TEST_F(PatchingTest, CallersAreKnownAfterUnwindingBecameTooDearToWatch) {
  const TraceContent trace = TraceOnce({"--budget=1%"}, {TargetPath("many_exceptions")});
  EXPECT_THAT(traced_.err, HasSubstr("Unwinding and stack switches cost too much"));
  EXPECT_THAT(trace.Edges(), testing::Contains(testing::Pair("Job>Nap", 5)));
}

// Patches come out while the links of throttled kernel probes on the same pages are closing.
TEST_F(PatchingTest, InterpreterSurvivesLosingItsHottestPatches) {
  const TraceContent trace =
      TraceOnce({}, {kPython, "-c", "print(sum(len(str(i * i)) for i in range(3000000)))"});
  EXPECT_TRUE(std::ranges::any_of(trace.profile().functions, [](const FunctionInfo& function) {
    return function.patched && function.throttled_at_ns;
  }));
}

TEST_F(PatchingTest, ScriptDoesNotUseUpWhatItsProgramNeeds) {
  TraceOnce(
      {}, {"sh", "-c",
           "for i in $(seq 60); do echo a | sed s/a/b/ | grep -c b; done; \"$0\" tiny 1000", app_});
  EXPECT_EQ(Reported("tiny")["calls"], 1000);
  EXPECT_EQ(Reported("tiny")["probe"], "patch");
}

TEST_F(PatchingTest, FunctionWhoseCountingCostsTooMuchLosesItsPatch) {
  const auto tracer = StartServer({"-f", "tiny"}, "serve", 50'000'000);
  EXPECT_TRUE(Eventually([&] {
    Order(*tracer, "more");
    return CountBreakpoints(server_) == 0;
  }));
  tracer->CloseInput();
  traced_ = tracer->Wait();
  EXPECT_EQ(traced_.exit_code, 0);
  EXPECT_EQ(Reported("tiny")["state"], "throttled");
  EXPECT_EQ(Reported("tiny")["quality"]["calls"], "lower_bound");
  EXPECT_THAT(traced_.err, HasSubstr("--count-all"));
}

TEST_F(PatchingTest, PatchStaysWhereThreadsMayBeRunningIt) {
  const auto tracer = StartServer({"-f", "tiny"}, "serve-on-thread", 50'000'000);
  EXPECT_TRUE(Eventually([&] {
    Order(*tracer, "more");
    // The file has no row until its first update.
    const Json rows = JsonOutput({"report", "-f", "tiny"})["functions"];
    return !rows.empty() && rows[0]["state"] == "throttled";
  }));
  EXPECT_EQ(Reported("tiny")["state"], "throttled");
  Order(*tracer, "last");
  EXPECT_GT(CountBreakpoints(server_), 0);
  tracer->CloseInput();
  EXPECT_EQ(tracer->Wait().exit_code, 0);
}

TEST_F(PatchingTest, DepthAndNoFollowKeepTheirMeaning) {
  EXPECT_EQ(TraceOnce({"--depth=2"}, {app_, "tiny", "2000000"}).Calls().count("tiny"), 0);
  EXPECT_EQ(
      TraceOnce({"--no-follow", "--probes=patch"}, {app_, "workers", "1000"}).Calls().count("tiny"),
      0);
}

TEST_F(PatchingTest, ProgramGoesOnWithItsPatchesAfterTheTracerIsKilled) {
  const auto tracer = StartServer({"--exact"}, "serve", 1000);
  kill(tracer->pid(), SIGKILL);
  ASSERT_TRUE(Eventually([&] { return !FindLiveThread(tracer->pid()); }));
  for (int i = 0; i < 3; ++i) Order(*tracer, "more");
  EXPECT_GT(CountBreakpoints(server_), 0);
  tracer->CloseInput();
  EXPECT_TRUE(Eventually([&] { return !FindLiveThread(server_); }));
}

TEST_F(PatchingTest, SecondTracerSkipsWhatIsPatched) {
  const auto first = StartServer({"-f", "tiny", "-o", folder_ / "first.trace"}, "serve", 10);
  const auto second = Attach(PidOption(server_));
  Order(*first, "more");
  const TraceContent trace = Stop(*second);
  EXPECT_EQ(trace.Of("rare").calls, 1);
  EXPECT_THAT(traced_.err, HasSubstr("Skipped tiny"));
  Order(*first, "last");
  first->CloseInput();
  EXPECT_EQ(first->Wait().exit_code, 0);
  EXPECT_EQ(TraceContent(folder_ / "first.trace").Of("tiny").calls, 30);
}

TEST_F(PatchingTest, CodeWithAnotherTracersBreakpointsGetsKernelProbes) {
  const std::string copy = folder_.Copy(app_, "copy");
  const auto other = Attach({"-a", "-m", copy, "-o", folder_ / "other.trace"});
  EXPECT_EQ(TraceOnce({"--probes=patch"}, {copy, "tiny", "10"}).Of("tiny").calls, 10);
  EXPECT_THAT(traced_.err, HasSubstr("has been changed in memory"));
  EXPECT_EQ(Reported("tiny")["probe"], "kernel");
  Stop(*other);
}

TEST_F(PatchingTest, TargetKeepsItsDescriptorsAndSignalMask) {
  TraceOnce({}, {app_, "surroundings"});
  ExpectCounted("main", 1);
  TraceOnce({}, {app_, "block", app_, "surroundings"});
  ExpectCounted("main", 2);
}

// Starting a thread locks the memory map, and the kernel then cannot say what file a sample is in.
TEST_F(PatchingTest, TimeInStubsIsNotTakenForUnnamedCodeWhileThreadsComeAndGo) {
  ASSERT_EQ(Record({"--exact"}, {TargetPath("busy.gcc-O0"), "1000", "1000"}).exit_code, 0);
  const Json report = JsonOutput({"report"});
  uint64_t named_ns = 0;
  for (const Json& row : report["functions"]) named_ns += row["cpu_ns"].get<uint64_t>();
  EXPECT_LT(report["samples"]["unattributed_ns"], named_ns / 2);
}

TEST_F(PatchingTest, WorksWithoutWritableCode) {
  TraceOnce({"-f", "tiny"}, {app_, "mdwe", app_, "tiny", "10"});
  ExpectCounted("tiny", 10);
}

TEST_F(PatchingTest, LimitsOnMemoryAndDescriptorsMeanKernelProbes) {
  for (const char* limit : {"--as=500000000", "--nofile=3"}) {
    TraceOnce({"-f", "tiny", "--probes=patch"},
              {"prlimit", limit, TargetPath("patched.static"), "tiny", "10"});
    EXPECT_EQ(Reported("tiny")["calls"], 10) << limit;
    EXPECT_EQ(Reported("tiny")["probe"], "kernel") << limit;
    EXPECT_THAT(traced_.err, HasSubstr("gets kernel probes, since")) << limit;
  }
}

TEST_F(PatchingTest, StrayWriteToTheCountersAddsNoCalls) {
  EXPECT_LE(TraceOnce({"-f", "tiny"}, {app_, "scribble", "3000000"}).Of("tiny").calls, 3'000'000);
}

TEST_F(PatchingTest, PatchedFunctionsDoNotCountTowardsTheCapOnProbes) {
  const TraceContent trace =
      TraceOnce({"--links=perf", "--max-sites=4", "-f", "*tiny", "-f", "rare", "-f", "main"},
                {app_, "tiny", "10"});
  EXPECT_THAT(trace.profile().skipped, testing::IsEmpty());
  ExpectCounted("tiny", 10);
}

TEST_F(PatchingTest, RunningProcessIsNeverPatched) {
  const auto puppet = StartPuppet();
  ExpectError(Record(PidOption(puppet->pid()) + Words{"--probes=patch"}, {}), 125,
              {"never patched"});
  ExpectError(Record({"--probes=patch", "--paths", "-f", "main"}, {app_}), 125, {"--paths"});
}

}  // namespace
}  // namespace tracer::test
