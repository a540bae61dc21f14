// USDT probes, the spans between them, and snapshots of slow calls.
#include <csignal>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

constexpr const char* kSpan = "shop:request__start..shop:request__done";

class UsdtTest : public TracingTest {
 protected:
  Outcome Serve(const Words& options, const std::string& requests) const {
    Process tracer(RecordCommand(options, {app_}), folder_.path());
    tracer.Type(requests);
    tracer.CloseInput();
    return tracer.Wait();
  }

  std::unique_ptr<Process> StartServer() const {
    auto server = std::make_unique<Process>(Words{app_});
    EXPECT_TRUE(Eventually([&] { return server->OutputSoFar() == "ready\n"; }));
    return server;
  }

  static std::string Ask(const Process& server, const std::string& request) {
    const size_t before = server.OutputSoFar().size();
    server.Type(request + "\n");
    EXPECT_TRUE(Eventually([&] { return server.OutputSoFar().size() > before; }));
    return server.OutputSoFar().substr(before);
  }

  Json Dumped(const std::string& name, const char* member) const {
    Json values = Json::array();
    for (const absl::string_view line :
         absl::StrSplit(Output({"dump", "-f", name}), '\n', absl::SkipEmpty()))
      values.push_back(Json::parse(line)[member]);
    return values;
  }

  std::string app_ = TargetPath("requests.gcc-O2");
};

class UsdtInEveryBuildTest : public UsdtTest, public testing::WithParamInterface<std::string> {};

TEST_P(UsdtInEveryBuildTest, HitsHaveTheirArguments) {
  app_ = TargetPath("requests." + GetParam());
  const Outcome outcome =
      Serve({"--usdt=shop:*", "--arg=shop:request__start:1=str", "--arg=shop:operands:5=double"},
            "a\nb\n");
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  EXPECT_EQ(Dumped("shop:request__start", "args"), Json::parse(R"([["a", 0], ["b", 1]])"));
  EXPECT_EQ(Dumped("operands", "args"), Json::parse("[[7, -3, 11, 1, 0.5], [7, -3, -12, 2, 1.0]]"));
  Counts hits;
  const Json report = JsonOutput({"report"});
  for (const Json& event : report["events"]) hits[event["name"]] = event["count"];
  EXPECT_EQ(hits, Counts({{"shop:operands", 2},
                          {"shop:request__done", 2},
                          {"shop:request__start", 2},
                          {"shop:tick", 0}}));
  EXPECT_EQ(TraceContent(TracePath()).Of("serve").calls, 2);
}

INSTANTIATE_TEST_SUITE_P(, UsdtInEveryBuildTest, testing::ValuesIn(EveryBuild({"lld", "no-pie"})),
                         TestName);

TEST_F(UsdtTest, ListAgreesWithReadelf) {
  const std::string notes = RunProgram({"readelf", "-n", app_}).out;
  const Json probes = JsonOutput({"list", app_})["usdt"];
  ASSERT_EQ(probes.size(), 4);
  for (const Json& probe : probes) {
    EXPECT_THAT(notes, HasSubstr("Name: " + probe["probe"].get<std::string>() + "\n"));
    EXPECT_EQ(probe["semaphore"], true);
  }
  EXPECT_THAT(Output({"list", "--probes=none", app_}),
              ContainsRegex("shop:request__start +uint64, int32\n"));
}

TEST_F(UsdtTest, SemaphoreIsRaisedOnlyWhileTracerLives) {
  const std::unique_ptr<Process> server = StartServer();
  for (const int signal : {SIGINT, SIGKILL}) {
    const auto tracer =
        Attach(PidOption(server->pid()) + Words{"--probes=none", "--usdt=request-start"});
    EXPECT_THAT(Ask(*server, "flag"), testing::StartsWith("1 "));
    kill(tracer->pid(), signal);
    tracer->Wait();
    EXPECT_TRUE(Eventually([&] { return Ask(*server, "flag").starts_with("0 "); }));
    std::filesystem::remove(folder_ / "ready");
  }
}

TEST_F(UsdtTest, SemaphoreIsRaisedByPerfEventsToo) {
  EXPECT_THAT(Serve({"--links=perf", "--probes=none", "--usdt=request-start"}, "flag\n").out,
              HasSubstr("1 done"));
}

TEST_F(UsdtTest, SpanIsACallThatNoTotalCountsTwice) {
  const Outcome outcome = Serve({"--span", kSpan, "--arg=shop:request__start:1=str",
                                 "--usdt=operands", "--prometheus=shop.prom"},
                                "a\nfail\nslow\nb\n");
  EXPECT_THAT(outcome.err, HasSubstr("1 start of"));
  EXPECT_EQ(Dumped(kSpan, "args"), Json::parse(R"([["a", 0], ["slow", 2], ["b", 3]])"));
  const Json span = JsonOutput({"report", "-f", kSpan})["functions"].at(0);
  EXPECT_EQ(span["kind"], "span");
  EXPECT_EQ(span["calls"], 3);
  EXPECT_GE(span["max_ns"], 90 * kMillisecond);
  EXPECT_EQ(span["self_ns"], 0);
  const Json slowest = JsonOutput({"report", "--view=slowest", "-f", kSpan})["slowest"].at(0);
  EXPECT_EQ(slowest["result"], 200);
  EXPECT_GE(slowest["blocked_ns"], 90 * kMillisecond);
  EXPECT_EQ(slowest["events"].size(), 1);
  EXPECT_EQ(slowest["beneath"].at(0)["name"], "fetch");
  const std::string metrics = ContentOf(folder_ / "shop.prom");
  EXPECT_THAT(metrics, ContainsRegex("events_total.*event=\"shop:operands\"} 4\n"));
  EXPECT_THAT(metrics, ContainsRegex("duration_seconds_count[^\n]*request__done[^\n]* 3\n"));
  EXPECT_THAT(metrics, ContainsRegex("wait_seconds_total[^\n]*kind=\"sleep\"} 0\\.[0-9]*[1-9]"));
  EXPECT_THAT(Output({"export", "--format=chrome"}),
              HasSubstr(R"("cat":"event","name":"shop:operands")"));
}

TEST_F(UsdtTest, SpanThatIsOpenAtTheEndIsUnfinished) {
  const std::unique_ptr<Process> server = StartServer();
  const auto tracer = Attach(PidOption(server->pid()) + Words{"--probes=none", "--span", kSpan});
  server->Type("hang\n");
  ASSERT_TRUE(Eventually([&] {
    return ContentOf(absl::StrCat("/proc/", server->pid(), "/syscall")).starts_with("34 ");
  }));
  EXPECT_EQ(Stop(*tracer).Of(kSpan).unfinished_calls, 1);
  EXPECT_THAT(Output({"report", "--view=slowest"}), HasSubstr("pause, still at the end"));
}

TEST_F(UsdtTest, EndWithoutAStartIsNoted) {
  EXPECT_THAT(Serve({"--span=shop:tick..shop:request__done"}, "a\nb\n").err,
              HasSubstr("Not counted: 2 ends"));
}

TEST_F(UsdtTest, HotProbeIsDetachedOnlyWithAWarning) {
  exact_ = false;
  const Outcome outcome = Serve({"-q", "--probes=none", "--usdt=shop:ti*"}, "many\n");
  EXPECT_THAT(outcome.err, HasSubstr("shop:tick is hit too often for the budget"));
  EXPECT_EQ(JsonOutput({"report"})["events"].at(0)["quality"], "lower_bound");
}

TEST_F(UsdtTest, WhatDoesNotExistIsAnError) {
  ExpectError(Serve({"--strict", "--usdt=shop:tock"}, ""), 125,
              {"no USDT probe", "did you mean shop:tick?"});
  ExpectError(Serve({"--strict", "--span=shop:tick..shop:request__don"}, ""), 125,
              {"did you mean shop:request__done"});
  ExpectError(Serve({"--span=shop:tick"}, ""), 125, {"START..END"});
  ExpectError(Serve({"--usdt=tick", "--arg=tick:2=int"}, ""), 125,
              {"shop:tick has only 1 argument"});
  ExpectError(Serve({"--strict", "--arg=shop:tick:1=int"}, ""), 125, {"name it with --usdt"});
  ExpectError(Serve({"--snapshot-over=serve"}, ""), 125, {"GLOB=TIME"});
  ExpectError(Serve({"--snapshot-over=serve=1s", "--rotate-time=1h"}, ""), 125, {"--rotate"});
  ExpectError(Serve({"--snapshot-over=serve=1s", "--no-events"}, ""), 125,
              {"leave out --no-events"});
  ExpectError(Serve({"--snapshot-over=a..b=1s", "--span", kSpan}, ""), 125, {"matches no span"});
  ExpectError(Serve({"--strict", "--arg=tick:1=int"}, ""), 125, {"but a USDT probe"});
  ExpectError(Serve({"--usdt=tick", "--arg=tick:1=str"}, ""), 125,
              {"no pointer as its argument 1"});
  EXPECT_EQ(Serve({"--usdt=shop:tock"}, "").exit_code, 125);
}

class SnapshotTest : public UsdtTest {
 protected:
  Words Snapshots() const {
    Words paths;
    for (const auto& entry : std::filesystem::directory_iterator(folder_.path())) {
      if (entry.path().filename().string().starts_with("tracer-")) paths.push_back(entry.path());
    }
    std::ranges::sort(paths);
    return paths;
  }
};

TEST_F(SnapshotTest, SlowCallIsSavedWithWhatLedUpToIt) {
  const std::unique_ptr<Process> server = StartServer();
  const auto tracer =
      Attach(PidOption(server->pid()) + Words{"-f", "main", "--snapshot-over=serve=80ms",
                                              "--arg=serve:1=str", "--usdt=operands"});
  Ask(*server, "before");
  Ask(*server, "slow");
  ASSERT_TRUE(tracer->Reports("; saved "));
  Ask(*server, "after");
  const TraceContent totals = Stop(*tracer);
  EXPECT_EQ(totals.Of("serve").calls, 3);
  EXPECT_TRUE(totals.calls().empty());
  ASSERT_EQ(Snapshots().size(), 1);
  EXPECT_THAT(Snapshots()[0], ContainsRegex("/tracer-[0-9]{8}T[0-9.]+Z.trace$"));
  const Json report = JsonOutput({"report", Snapshots()[0], "--view=slowest"});
  EXPECT_EQ(report["run"]["complete"], true);
  ASSERT_EQ(report["slowest"].size(), 2);
  EXPECT_EQ(report["slowest"][0]["args"], Json({"slow"}));
  EXPECT_EQ(report["slowest"][0]["events"].size(), 1);
  EXPECT_THAT(report["slowest"][0]["waits"].dump(), HasSubstr("fetch"));
  EXPECT_EQ(report["slowest"][1]["args"], Json({"before"}));
}

TEST_F(SnapshotTest, SlowCallsWithinTheGapShareTheNextSnapshot) {
  const std::unique_ptr<Process> server = StartServer();
  const auto tracer =
      Attach(PidOption(server->pid()) + Words{"--probes=none", "--span", kSpan, "--snapshot-gap=1h",
                                              absl::StrCat("--snapshot-over=", kSpan, "=80ms")});
  Ask(*server, "slow");
  ASSERT_TRUE(tracer->Reports("; saved "));
  for (int i = 0; i < 12; ++i) Ask(*server, "slow");
  EXPECT_EQ(Snapshots().size(), 1);
  Stop(*tracer);
  ASSERT_EQ(Snapshots().size(), 2);
  EXPECT_THAT(Output({"report", Snapshots()[1]}), HasSubstr("longest of 12 slow calls"));
}

TEST_F(SnapshotTest, CallThatLeavesByAJumpIsTimedToItsEnd) {
  Serve({"-f", "main", "--snapshot-over=jump_to_fetch=80ms"}, "jump\n");
  ASSERT_EQ(Snapshots().size(), 1);
  EXPECT_THAT(Output({"report", Snapshots()[0]}), HasSubstr("because jump_to_fetch took"));
}

TEST_F(SnapshotTest, OnlyTheNewestAreKept) {
  const std::unique_ptr<Process> server = StartServer();
  const auto tracer =
      Attach(PidOption(server->pid()) +
             Words{"--snapshot-over=fetch=1ms", "--snapshot-gap=100ms", "--snapshot-keep=2"});
  while (!absl::StrContains(tracer->ErrorsSoFar(), "and removed")) Ask(*server, "slow");
  Stop(*tracer);
  EXPECT_EQ(Snapshots().size(), 2);
}

TEST_F(SnapshotTest, NamedFunctionIsNeverThinnedAndQuickCallsSaveNothing) {
  EXPECT_THAT(Serve({"--snapshot-over=begin_request=1min", "--projection=0"}, "a\nb\n").err,
              HasSubstr("No call was slow enough"));
  EXPECT_EQ(TraceContent(TracePath()).Of("begin_request").timed_calls, 2);
  EXPECT_THAT(Snapshots(), testing::IsEmpty());
}

}  // namespace
}  // namespace tracer::test
