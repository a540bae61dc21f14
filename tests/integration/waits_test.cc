// What a call waited for, where, and who woke it.

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using testing::Contains;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::IsSupersetOf;

class WaitsTest : public TracingTest {
 protected:
  Json SlowestCallOf(const std::string& function, const Words& more = {}) const {
    return JsonOutput(Words{"report", "--view=slowest", "-f", function} + more)["slowest"].at(0);
  }
  // The longest that is not for a CPU, which a busy machine may add at any time.
  static Json LongestWaitOf(const Json& waits) {
    for (const Json& wait : waits) {
      if (wait["kind"] != "runnable") return wait;
    }
    ADD_FAILURE() << "no wait among " << waits;
    return Json::object();
  }

  const std::string app_ = TargetPath("waits.gcc-O2");
};

struct WaitCase {
  const char* name;
  const char* kind;
  const char* object;  // A regular expression, or empty for what the target prints.
};

class WaitKindTest : public WaitsTest, public testing::WithParamInterface<WaitCase> {
 protected:
  void ExpectWaitIsExplained(const Words& options) {
    const Outcome outcome = Record(options + Words{"-f", "handle"}, {app_, GetParam().name});
    ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
    const Json call = SlowestCallOf("handle");
    const Json wait = LongestWaitOf(call["waits"]);
    EXPECT_EQ(wait["kind"], GetParam().kind);
    EXPECT_THAT(wait["object"].get<std::string>(),
                ContainsRegex(*GetParam().object == '\0' ? outcome.out : GetParam().object));
    EXPECT_LE(wait["duration_ns"], call["blocked_ns"]);
    EXPECT_THAT(wait["stack"].get<Words>(), IsSupersetOf({"main", "handle", "block"}));
    const Json& waker = wait["waker"];
    EXPECT_EQ(waker["thread"], "holder");
    EXPECT_EQ(waker["pid"], call["pid"]);
    EXPECT_NE(waker["tid"], call["tid"]);
    EXPECT_THAT(waker["stack"].get<Words>(), IsSupersetOf({"holder", "release"}));
  }
};

TEST_P(WaitKindTest, HasItsObjectStackAndWaker) { ExpectWaitIsExplained({}); }
TEST_P(WaitKindTest, IsTheSameWhereOnlySystemCallsShowItsEnd) {
  ExpectWaitIsExplained({"--links=multi"});
}

INSTANTIATE_TEST_SUITE_P(, WaitKindTest,
                         testing::Values(WaitCase{"futex", "futex", "^table_lock$"},
                                         WaitCase{"pipe", "read", "^pipe:\\[[0-9]+]$"},
                                         WaitCase{"poll", "poll", "^pipe:\\[[0-9]+]$"},
                                         WaitCase{"tcp", "read", ""}, WaitCase{"epoll", "poll", ""},
                                         WaitCase{"unix", "read", "^unix:door$"},
                                         WaitCase{"flock", "flock", "^/.*/lock file$"}),
                         [](const auto& row) { return row.param.name; });

TEST_F(WaitsTest, SleepIsEndedByATimer) {
  Trace({}, {app_, "sleep"});
  const Json wait = LongestWaitOf(SlowestCallOf("handle")["waits"]);
  EXPECT_EQ(wait["kind"], "sleep");
  EXPECT_GE(wait["duration_ns"], 90 * kMillisecond);
  EXPECT_EQ(wait["waker"]["kind"], "timer");
  EXPECT_EQ(wait["waker"]["pid"], nullptr);
  EXPECT_THAT(Output({"report", "--view=waits"}), HasSubstr("Woken by a timer"));
}

TEST_F(WaitsTest, StackIsOneFieldOfCsv) {
  Record({"-f", "handle"}, {app_, "futex"});
  const std::string csv =
      folder_.Write("waits.csv", Output({"report", "--view=waits", "--format=csv"}));
  EXPECT_EQ(
      RunProgram({kPython, "-c",
                  "import csv, sys; print({len(row) for row in csv.reader(open(sys.argv[1]))})",
                  csv})
          .out,
      "{9}\n");
}

TEST_F(WaitsTest, ChildThatExitsIsTheWaker) {
  Trace({}, {app_, "child"});
  const Json call = SlowestCallOf("handle");
  const Json wait = LongestWaitOf(call["waits"]);
  EXPECT_EQ(wait["kind"], "wait4");
  EXPECT_NE(wait["waker"]["pid"], call["pid"]);
  EXPECT_EQ(wait["waker"]["traced"], true);
}

TEST_F(WaitsTest, WakerOutsideTheScopeIsNamedButNotSampled) {
  Process tracer(WithReadyFile({}, {app_, "input"}), folder_.path());
  const pid_t target = ChildOf(tracer.pid(), "waits");
  ASSERT_TRUE(Eventually(
      [&] { return ContentOf(absl::StrCat("/proc/", target, "/syscall")).starts_with("0 0x0 "); }));
  absl::SleepFor(absl::Milliseconds(50));
  tracer.Type("x");
  ASSERT_EQ(tracer.Wait().exit_code, 0);
  const Json waker = LongestWaitOf(SlowestCallOf("handle")["waits"])["waker"];
  EXPECT_EQ(waker["pid"], getpid());
  EXPECT_EQ(waker["traced"], false);
  EXPECT_EQ(waker["stack"], Json::array());
}

TEST_F(WaitsTest, WaitThatOutlastsTheRecordingHasItsStack) {
  Process tracer(RecordCommand({"-d", "1s"}, {app_, "input"}), folder_.path());
  ASSERT_TRUE(tracer.Reports("waiting for the command"));
  tracer.Type("x");
  ASSERT_EQ(tracer.Wait().exit_code, 0);
  const Json wait = LongestWaitOf(SlowestCallOf("handle")["waits"]);
  EXPECT_EQ(wait["unfinished"], true);
  EXPECT_EQ(wait["waker"], nullptr);
  EXPECT_THAT(wait["object"].get<std::string>(), HasSubstr("pipe:"));
  EXPECT_THAT(wait["stack"].get<Words>(), IsSupersetOf({"main", "handle", "block"}));
}

TEST_F(WaitsTest, BriefWaitsAreSummedAndTheirRecordsBounded) {
  exact_ = false;
  const TraceContent trace = TraceOnce({"-f", "handle"}, {app_, "many"});
  uint64_t slept_ns = 0;
  std::map<std::string, uint64_t> by_function_ns;
  const Json report = JsonOutput({"report", "--view=waits"});
  for (const Json& row : report["waits"]) {
    if (row["kind"] != "sleep") continue;
    slept_ns += row["duration_ns"].get<uint64_t>();
    for (const std::string name : row["stack"])
      by_function_ns[name] += row["duration_ns"].get<uint64_t>();
  }
  EXPECT_NEAR(slept_ns, trace.Of("handle").waits->blocked_ns, 0.01 * static_cast<double>(slept_ns));
  EXPECT_GT(by_function_ns["nap_briefly"], 0);
  EXPECT_GT(by_function_ns["nap_longer"], by_function_ns["nap_briefly"]);
  uint64_t sent = 0;
  for (const auto& [cause, tally] : trace.profile().samples.waits.by_cause)
    sent += tally.long_waits.count;
  // A burst, and then one in 4 ms.
  EXPECT_LT(sent, 2000 + trace.profile().run.duration_ns / (4 * kMillisecond));
  EXPECT_GT(SlowestCallOf("handle")["unlisted_waiting_ns"], 0);
}

TEST_F(WaitsTest, CallHasTheSamplesOfCalleesWithoutProbes) {
  Trace({"-f", "handle"}, {app_, "spin"});
  const Json sample = SlowestCallOf("handle")["samples"].at(0);
  EXPECT_THAT(sample["stack"].get<Words>(), IsSupersetOf({"main", "handle", "spin"}));
  EXPECT_GT(sample["cpu_ns"], 40 * kMillisecond);
  EXPECT_THAT(Output({"report", "--view=slowest"}), HasSubstr("in spin < handle"));
}

TEST_F(WaitsTest, ParkedGoroutineGetsNoWaitsOrSamplesOfOthers) {
  Trace({"-f", "main.receive"}, {TargetPath("parking")});
  const Json call = SlowestCallOf("main.receive");
  for (const Json& sample : call["samples"])
    EXPECT_THAT(sample["stack"].get<Words>(), testing::Not(Contains("main.compute")));
  EXPECT_EQ(LongestWaitOf(call["waits"])["kind"], "sleep");
  for (const Json& wait : call["waits"])
    EXPECT_THAT(wait["stack"].get<Words>(), Contains("main.receive"));
  EXPECT_THAT(Output({"report", "--view=slowest"}), HasSubstr("parked goroutine"));
}

TEST_F(WaitsTest, WaitsNeedNeitherProbesNorSamples) {
  ASSERT_EQ(Record({"--probes=none", "--sample-rate=0"}, {app_, "futex"}).exit_code, 0);
  const Json wait = LongestWaitOf(JsonOutput({"report", "--view=waits", "-f", "block"})["waits"]);
  EXPECT_EQ(wait["object"], "table_lock");
  EXPECT_THAT(wait["waker"]["stack"].get<Words>(), Contains("release"));
}

TEST_F(WaitsTest, StacksAndWaitsCanBeLeftOut) {
  Trace({"--no-stacks"}, {app_, "futex"});
  const Json wait = LongestWaitOf(SlowestCallOf("handle")["waits"]);
  EXPECT_EQ(wait["object"], "table_lock");
  EXPECT_EQ(wait["stack"], Json::array());
  EXPECT_EQ(wait["waker"]["thread"], "holder");
  Trace({"--no-waits"}, {app_, "futex"});
  EXPECT_EQ(SlowestCallOf("handle")["waits"], Json::array());
  EXPECT_GT(SlowestCallOf("handle")["blocked_ns"], 0);
  EXPECT_THAT(Output({"report", "--view=waits"}), HasSubstr("without --no-waits"));
  ExpectError(Tracer({"export", "--format=folded", "--weight=off-cpu"}), 2, {"--no-waits"});
}

TEST_F(WaitsTest, MergedAndNarrowedTracesKeepTheirWaits) {
  Trace({}, {app_, "sleep"});
  folder_.Copy(TracePath(), "first.trace");
  Trace({}, {app_, "futex"});
  const Json before = SlowestCallOf("block");
  folder_.Copy(TracePath(), "second.trace");
  Output({"merge", "first.trace", "second.trace", "-o", "tracer.trace"});
  const Words only_it = {"--tid", before["tid"].dump()};
  const Json wait = LongestWaitOf(SlowestCallOf("block", only_it)["waits"]);
  for (const char* member : {"object", "stack", "waker", "duration_ns"})
    EXPECT_EQ(wait[member], LongestWaitOf(before["waits"])[member]);
  EXPECT_EQ(LongestWaitOf(JsonOutput(Words{"report", "--view=waits"} + only_it)["waits"])["object"],
            "table_lock");
  EXPECT_THAT(Output({"report", "--view=waits", "--format=csv"}),
              ContainsRegex("\nfutex,futex,table_lock,[0-9]+,exact,1,"));
}

TEST_F(WaitsTest, ExportsShowTimeOffTheCpuAndWhoWokeWhom) {
  Trace({}, {app_, "futex"});
  const Json wait = LongestWaitOf(SlowestCallOf("handle")["waits"]);
  EXPECT_THAT(Output({"export", "--format=folded", "--weight=off-cpu"}),
              ContainsRegex("main;handle;block;[^\n]* [0-9]{7}"));
  EXPECT_THAT(Output({"export", "--format=flamegraph", "--weight=off-cpu"}),
              HasSubstr("ms off the CPU"));
  Output({"export", "-o", "waits.pprof", "--weight=off-cpu"});
  EXPECT_THAT(
      RunProgram({"go", "tool", "pprof", "-top", "-cum", "waits.pprof"}, folder_.path()).out,
      ContainsRegex("Type: off-cpu(.|\n)*%  block\n"));
}

}  // namespace
}  // namespace tracer::test
