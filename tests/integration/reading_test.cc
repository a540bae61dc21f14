// The commands that print, as scripts and people see them.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using testing::Not;

json Named(const json& rows, const std::string& name) {
  for (const json& row : rows) {
    if (row.at("name") == name) return row;
  }
  ADD_FAILURE() << "no row is named " << name;
  return {};
}

class ReadingTest : public TracingTest {
 protected:
  // With no privileges, in the test's folder.
  Outcome Tracer(const Words& words) {
    if (!Exists(folder_ / "tracer")) folder_.Copy(TracerPath(), "tracer");
    return RunProgram(AsNobody(Words{folder_ / "tracer"} + words), folder_.path());
  }

  json Json(const Words& words) {
    const Outcome outcome = Tracer(words + Words{"--format", "json"});
    EXPECT_EQ(outcome.exit_code, 0) << outcome.err;
    return json::parse(outcome.out);
  }

  const std::string app_ = folder_.Copy(TargetPath("nested.gcc-O2"), "app");
};

TEST_F(ReadingTest, JsonReportHasTheDocumentedMembers) {
  Trace({}, {app_});
  const json report = Json({"report"});
  EXPECT_EQ(report["schema"], 1);
  EXPECT_EQ(report["run"]["command"], json({app_}));
  EXPECT_THAT(report["run"]["started"].get<std::string>(),
              testing::MatchesRegex("[0-9-]{10}T[0-9:]{8}\\.[0-9]{3}Z"));
  EXPECT_EQ(report["run"]["exit_code"], 0);
  EXPECT_EQ(report["run"]["complete"], true);
  EXPECT_EQ(report["run"]["pids"].size(), 1);
  EXPECT_EQ(report["lost"]["total"], 0);
  EXPECT_EQ(report["skipped"], json::array());

  const json leaf = Named(report["functions"], "leaf");
  EXPECT_EQ(leaf["symbol"], "leaf");
  EXPECT_EQ(leaf["module"], app_);
  EXPECT_EQ(leaf["state"], "exact");
  for (const char* figure : {"calls", "inclusive", "exclusive", "self", "percentiles"})
    EXPECT_EQ(leaf["quality"].at(figure), "exact") << figure;
  EXPECT_EQ(leaf["calls"], 150);
  EXPECT_EQ(leaf["timed_calls"], 150);
  EXPECT_EQ(leaf["raw_inclusive_ns"], leaf["raw_exclusive_ns"]);
  EXPECT_EQ(leaf["inclusive_ns"], leaf["exclusive_ns"]);
  EXPECT_TRUE(leaf.at("cpu_self_ns").is_number());
  EXPECT_THAT(RunProgram({"readelf", "--notes", app_}).out,
              HasSubstr(leaf["build_id"].get<std::string>()));
  EXPECT_THAT(RunProgram({"objdump", "--disassemble=leaf", "--file-offsets", app_}).out,
              HasSubstr(absl::StrCat("<leaf> (File Offset: 0x",
                                     absl::Hex(leaf["offset"].get<int>()), ")")));
  EXPECT_THAT(report["edges"],
              testing::Contains(json({{"caller_id", Named(report["functions"], "middle")["id"]},
                                      {"callee_id", leaf["id"]},
                                      {"calls", 150},
                                      {"inclusive_ns", leaf["inclusive_ns"]},
                                      {"quality", "exact"},
                                      {"calls_quality", "exact"}})));
}

TEST_F(ReadingTest, DumpAddsUpToTheReport) {
  Trace({}, {app_});
  const json leaf = Named(Json({"report"})["functions"], "leaf");
  std::vector<uint64_t> durations;
  for (const auto line :
       absl::StrSplit(Tracer({"dump", "-f", "leaf"}).out, '\n', absl::SkipEmpty())) {
    const json call = json::parse(line);
    EXPECT_EQ(call["id"], leaf["id"]);
    EXPECT_EQ(call["depth"], 4);
    EXPECT_EQ(call["pid"], call["tid"]);
    durations.push_back(call["duration_ns"]);
  }
  ASSERT_EQ(durations.size(), 150);
  std::ranges::sort(durations);
  EXPECT_EQ(leaf["raw_inclusive_ns"],
            std::accumulate(durations.begin(), durations.end(), uint64_t{0}));
  // The dump is raw, and the report is less the cost of the leaf's own probes. No call is longer
  // than all together.
  const double cost = TraceContent(TracePath()).figures().costs[leaf["id"]].inside_ns;
  const auto net = [&](int rank) {
    return std::clamp(static_cast<double>(durations[rank - 1]) - cost, 0.0,
                      leaf["inclusive_ns"].get<double>());
  };
  EXPECT_EQ(leaf["min_ns"], net(1));
  EXPECT_EQ(leaf["max_ns"], net(150));
  for (const auto& [member, rank] : {std::pair{"p50_ns", 75}, {"p90_ns", 135}, {"p99_ns", 149}}) {
    EXPECT_NEAR(leaf[member].get<double>(), net(rank),
                0.02 * static_cast<double>(durations[rank - 1]));
  }
}

TEST_F(ReadingTest, ViewsSortLimitAndFilter) {
  Trace({}, {app_});
  const json busiest = Json({"report", "--sort", "calls", "--limit", "2"})["functions"];
  ASSERT_EQ(busiest.size(), 2);
  EXPECT_EQ(busiest[0]["name"], "leaf");
  EXPECT_EQ(busiest[1]["name"], "middle");
  EXPECT_EQ(Json({"report", "-f", "[n]ever*"})["functions"][0]["calls"], 0);

  const json tree = Json({"report", "--view", "tree", "-f", "middle"})["tree"];
  ASSERT_EQ(tree.size(), 3);
  EXPECT_EQ(Named(tree, "middle")["parent_id"], Named(tree, "outer")["id"]);
  EXPECT_EQ(Json({"report", "--view", "threads"})["threads"][0]["calls"], 213);
  ExpectError(Tracer({"report", "-f", "laef"}), 2, {"did you mean leaf?"});
}

TEST_F(ReadingTest, TextFitsTheTerminalAndHasColourOnlyThere) {
  UseUtf8();
  Trace({}, {TargetPath("names.gcc-O0")});
  EXPECT_THAT(traced_.err, Not(HasSubstr("\033")));
  for (const std::string view : {"flat", "tree", "threads"}) {
    const std::string shell = "stty cols 50; " + TracerPath() + " report --view " + view;
    const std::string screen = RunProgram({"env", "-u", "NO_COLOR", "-u", "COLUMNS", "TERM=xterm",
                                           "script", "-qc", shell, "/dev/null"},
                                          folder_.path())
                                   .out;
    EXPECT_THAT(screen, HasSubstr("\033[1m"));
    const std::string plain =
        absl::StrReplaceAll(screen, {{"\033[1m", ""}, {"\033[33m", ""}, {"\033[0m", ""}});
    for (const auto line : absl::StrSplit(plain, "\r\n")) EXPECT_LE(DisplayWidth(line), 50) << line;
  }
}

TEST_F(ReadingTest, ListShowsWhatWouldBeProbedAndWhatNot) {
  const json listing = Json({"list", folder_.Copy(TargetPath("odd_code"), "odd")});
  const json endbr = Named(listing["functions"], "starts_with_endbr");
  EXPECT_EQ(endbr["entry_offset"], endbr["offset"].get<int>() + 4);
  EXPECT_THAT(Named(listing["skipped"], "jumps_into_instruction")["reason"].get<std::string>(),
              HasSubstr("decoded safely"));
  EXPECT_THAT(Tracer({"list", "-f", "getenv", "app"}).out, HasSubstr("libc.so.6"));
  ExpectError(Tracer({"list", "-f", "midle", "app"}), 2, {"did you mean middle"});
  ExpectError(Tracer({"list", folder_.Write("script", "#!/bin/sh\n")}), 2, {"is a script"});

  const Process running({TargetPath("many_functions")});
  EXPECT_THAT(RunProgram({TracerPath(), "list", "-p", std::to_string(running.pid())}).out,
              HasSubstr("5,002 functions to probe"));
}

TEST_F(ReadingTest, DoctorSaysWhatIsMissing) {
  const Outcome as_root = RunProgram({TracerPath(), "doctor", "--format", "json"});
  EXPECT_EQ(as_root.exit_code, 0);
  EXPECT_EQ(Named(json::parse(as_root.out)["checks"], "programs")["status"], "ok");
  const Outcome as_nobody = Tracer({"doctor"});
  EXPECT_EQ(as_nobody.exit_code, 1);
  EXPECT_THAT(as_nobody.out, HasSubstr("run it with sudo"));
}

}  // namespace
}  // namespace tracer::test
