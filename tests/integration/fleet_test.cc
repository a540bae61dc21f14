// Long runs and many hosts: rotation, merging and metrics.
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "analysis/run_files.h"
#include "base/json.h"
#include "tests/support/server.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

using FleetTest = TracingTest;

TEST_F(FleetTest, RotatedFilesOpenAloneAndMergeIntoTheWhole) {
  for (const std::string limit : {"time=100ms", "size=1K"}) {
    std::filesystem::create_directory(folder_ / limit);
    Output({"record", "--exact", "--rotate-" + limit, "-o", limit + "/svc.trace", "--",
            TargetPath("workload"), "periodic"});
    const Words files = FilesOfRuns(folder_ / limit).value();
    ASSERT_GT(files.size(), 2) << limit;
    uint64_t end_ns = 0;
    Words qualities_of_main;
    for (const std::string& file : files) {
      // It counts where it begins and where it ends, which an empty file may still follow.
      const Json main = JsonOutput({"report", "-f", "main", file})["functions"][0];
      if (main["calls"] == 1) qualities_of_main.push_back(main["quality"]["inclusive"]);
      const RunInfo run = TraceContent(file).profile().run;
      EXPECT_TRUE(run.complete);
      EXPECT_EQ(std::exchange(end_ns, run.offset_ns + run.duration_ns), run.offset_ns);
    }
    EXPECT_THAT(Output({"report", "--view=tree", files[1]}), ContainsRegex(" main\n.*└ periodic"));
    EXPECT_EQ(qualities_of_main, (Words{"lower_bound", "upper_bound"}));
    ExpectError(Tracer({"report", limit}), 2, {"is a folder", "tracer merge"});
    Output({"merge", limit, "-o", "tracer.trace"});
    const TraceContent whole(TracePath());
    EXPECT_EQ(whole.Of("periodic").calls, 1600);
    EXPECT_EQ(whole.profile().threads.size(), 1);
    whole.ExpectExactTimes();
  }
}

TEST_F(FleetTest, OnlyTheNewestRotatedFilesAreKept) {
  const Words others = {folder_.Write("svc-notes.trace", ""),
                        folder_.Write("svc2-20200101T000000.000Z.trace", "")};
  const std::string old = folder_.Write("svc-20200101T000000.000Z.trace", "");
  Output({"--rotate-time=100ms", "--rotate-keep=2", "-o", "svc.trace", TargetPath("workload"),
          "periodic"});
  EXPECT_FALSE(Exists(old));
  ExpectError(Tracer({"--rotate-time=1s", "-o", "/dev/null", TargetPath("workload")}), 125,
              {"cannot be rotated"});
  EXPECT_THAT(FilesOfRuns(folder_.path()).value(),
              testing::AllOf(testing::SizeIs(4), testing::IsSupersetOf(others)));
}

TEST_F(FleetTest, MergeAddsUpHostsThatHaveTheProgramElsewhere) {
  for (const std::string host : {"one", "two"}) {
    const std::string app = folder_.Copy(TargetPath("arguments.gcc-O2"), "app-" + host);
    // In a PID namespace each, so that their pids are the same.
    EXPECT_EQ(
        RunProgram({"unshare", "--uts", "--pid", "--fork", "--mount-proc", "sh", "-c",
                    R"(echo $1 > /proc/sys/kernel/hostname; exec "$0" --exact --args -o $1 $2)",
                    TracerPath(), host, app},
                   folder_.path())
            .exit_code,
        0);
  }
  Output({"merge", "one", "two", "-o", "tracer.trace"});
  const TraceContent merged(TracePath());
  EXPECT_EQ(merged.Edges()["handle>look_up"], 160);
  EXPECT_EQ(merged.InclusiveNs("serve"), TraceContent(folder_ / "one").InclusiveNs("serve") +
                                             TraceContent(folder_ / "two").InclusiveNs("serve"));
  merged.ExpectExactTimes();
  EXPECT_THAT(Output({"report", "--view=processes"}),
              testing::AllOf(HasSubstr("(app-one) on one"), HasSubstr("(app-two) on two")));
  const Json slowest = JsonOutput({"report", "--view=slowest", "-f", "handle"})["slowest"];
  EXPECT_NE(slowest[0]["host"], slowest[1]["host"]);
  EXPECT_EQ(slowest[1]["args"][0], 13);
  ExpectError(Tracer({"merge", "one", "one", "-o", "twice"}), 2, {"count twice"});
  ExpectError(Tracer({"merge", "one", "two", "-o", "one"}), 2, {"being read"});
}

TEST_F(FleetTest, NodeExporterServesTheMetricsWhileItRecords) {
  const std::string port = FreePort();
  const Process exporter({kPackages + "/prometheus-node-exporter/usr/bin/prometheus-node-exporter",
                          "--web.listen-address=127.0.0.1:" + port, "--collector.disable-defaults",
                          "--collector.textfile",
                          "--collector.textfile.directory=" + folder_.path()});
  ASSERT_TRUE(StartsListening(port));
  const auto scrape = [&port] {
    return RunProgram({"curl", "--silent", "--noproxy", "*", "127.0.0.1:" + port + "/metrics"}).out;
  };
  const auto puppet = StartPuppet({folder_.Copy(TargetPath("puppet"), "a\"b\\c\n\xff")});
  const auto tracer =
      Attach(PidOption(puppet->pid()) +
             Words{"-f", "work", "--prometheus", folder_ / "svc.prom", "--rotate-time=300ms"});
  for (const char* calls : {"100", "200"}) {
    Order(*puppet, "work");
    EXPECT_TRUE(Eventually([&] {
      return testing::Value(
          scrape(),
          ContainsRegex(absl::StrCat(
              "tracer_function_duration_seconds_count\\{function=\"work\"[^\n]* ", calls, "\n")));
    })) << scrape();
  }
  EXPECT_THAT(
      scrape(),
      testing::AllOf(HasSubstr("node_textfile_scrape_error 0"),
                     HasSubstr("tracer_recording{recording=\"svc\"} 1"),
                     ContainsRegex("tracer_function_calls_total\\{function=\"work\"[^\n]* 200\n")));
  const Outcome checked = RunProgram(
      {"sh", "-c", "\"$0\" check metrics < svc.prom", kPackages + "/promtool/usr/bin/promtool"},
      folder_.path());
  EXPECT_EQ(checked.exit_code, 0) << checked.out << checked.err;
}

TEST_F(FleetTest, MetricsHaveBoundedLabelsAndLoseNoCall) {
  const TraceContent trace = Trace({"--prometheus=m.prom", "--prometheus-functions=2"},
                                   {TargetPath("stages"), "0", "3", "50000"});
  uint64_t calls = 0;
  size_t series = 0;
  for (const absl::string_view line : absl::StrSplit(ContentOf(folder_ / "m.prom"), '\n')) {
    if (!absl::StartsWith(line, "tracer_function_calls_total")) continue;
    ++series;
    calls += std::stoull(std::string(line.substr(line.rfind(' '))));
  }
  EXPECT_EQ(series, 3);
  ExpectError(Tracer({"--prometheus=:9100", TargetPath("stages")}), 125, {"opens no port"});
  EXPECT_EQ(calls, trace.calls().size());
}

}  // namespace
}  // namespace tracer::test
