// `diff` and `compare`, as users run them.
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/json.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using testing::HasSubstr;

class DiffTest : public TracingTest {
 protected:
  void WriteReport(const std::string& path, const std::string& first_name, int first_ms) const {
    Json functions = {{{"name", first_name}, {"module", "app"}, {"exclusive_ns", first_ms * 1e6}}};
    for (const char* name : {"b", "c", "d", "e"}) {
      functions.push_back({{"name", name}, {"module", "app"}, {"exclusive_ns", 100'000'000}});
    }
    folder_.Write(path, "\xef\xbb\xbf" + JsonDocument({{"functions", functions}}));
  }
};

TEST_F(DiffTest, DirectionDecidesTheExitStatusInEveryFormat) {
  const std::string name = "<a>&\"|`@x\033[2J";
  WriteReport("old.json", name, 100);
  WriteReport("new.json", name, 150);
  std::map<std::string, std::string> outputs;
  for (const char* format : {"text", "json", "markdown", "junit"}) {
    const Outcome slower = Tracer({"diff", "old.json", "new.json", "--format", format});
    EXPECT_EQ(slower.exit_code, 1) << slower.err;
    EXPECT_THAT(outputs[format] = slower.out, testing::Not(HasSubstr("\033")));
    EXPECT_EQ(Tracer({"diff", "new.json", "old.json", "--format", format}).exit_code, 0);
  }
  EXPECT_THAT(outputs["text"],
              testing::ContainsRegex("SevereDegradation +50.0 ms slower +\\+50.0%"));
  EXPECT_THAT(outputs["markdown"], HasSubstr("| `` <a>&\"\\|`@x\\x1b[2J `` |"));
  const Json change = Json::parse(outputs["json"])["changes"][0];
  EXPECT_EQ(change["name"], name);
  EXPECT_EQ(change["delta_ns"], 50'000'000);
  EXPECT_EQ(change["base_calls"], nullptr);
  const Outcome read = RunProgram({kPython, "-c", R"(
import sys, xml.etree.ElementTree as tree
suite = tree.parse(sys.argv[1]).find('testsuite')
print(suite.get('failures'), suite.find('testcase[failure]').get('name')))",
                                   folder_.Write("junit.xml", outputs["junit"])});
  EXPECT_EQ(read.out, "1 <a>&\"|`@x\\x1b[2J\n") << read.err;
}

TEST_F(DiffTest, FoldersHoldRepeatedRunsAndNoiseIsStatusThree) {
  for (const char* side : {"old", "new"}) {
    std::filesystem::create_directory(folder_ / side);
    for (const int ms : {50, 100, 200}) WriteReport(absl::StrCat(side, "/", ms, ".json"), "a", ms);
  }
  const Outcome outcome = Tracer({"diff", "old", "new", "--format=json", "-o", "result"});
  EXPECT_EQ(outcome.exit_code, 3);
  EXPECT_THAT(outcome.out, HasSubstr("a slowdown could hide in a."));
  EXPECT_EQ(Json::parse(ContentOf(folder_ / "result"))["method"], "interval");
}

TEST_F(DiffTest, BadInputIsNamed) {
  WriteReport("good", "a", 1);
  const auto against = [this](const std::string& content) {
    return Tracer({"diff", "good", folder_.Write("bad", content)});
  };
  ExpectError(against("{\"functions\": ["), 2, {"bad is not JSON", "line 1"});
  ExpectError(against("[]"), 2, {"not a JSON object"});
  ExpectError(against(R"({"functions": [{"name": "a", "module": "m"}]})"), 2,
              {"'exclusive_ns' is missing"});
  ExpectError(against(R"({"functions": [{"name": "a", "module": "m", "exclusive_ns": -1}]})"), 2,
              {"function 1", "negative"});
  ExpectError(against(R"({"functions": []})"), 2, {"no function in common"});
  ExpectError(Tracer({"diff", "good", "good", "--method=interval"}), 2, {"two runs"});
  ExpectError(Tracer({"diff", "good", "missing"}), 2, {"missing"});
  ExpectError(Tracer({"compare", "--base", TargetPath("stages") + " 0 1; echo oh >&2; exit 4", "-q",
                      "--target", "true"}),
              2, {"--base", "status 4 (oh)"});
  ExpectError(Tracer({"compare", "--base=./missing", "--target=true", "-q"}), 2,
              {"it failed (", "./missing: not found"});
  ExpectError(Tracer({"compare", "--base=sleep 100", "--target=true", "--timeout=1s", "-q"}), 2,
              {"timed out"});
}

TEST_F(DiffTest, CommandCannotSpeakForTheRecording) {
  const std::string script =
      TargetPath("stages") + " 0 1; echo \"tracer: [$TRACER_RESULT_FD]\" >&2; exit 4";
  ExpectError(Tracer({"compare", "--base", script, "--target=true", "-q"}), 2,
              {"status 4 (tracer: [])"});
}

TEST_F(DiffTest, ATraceAndItsReportAreTheSameRun) {
  Trace({}, {TargetPath("stages"), "0", "5", "50000"});
  Tracer({"report", "--format=json", "-o", "report.json"});
  const Outcome outcome =
      Tracer({"diff", "tracer.trace", "report.json", "--cutoff=0", "--format=json"});
  EXPECT_EQ(outcome.exit_code, 0);
  EXPECT_EQ(outcome.err, "");
  const Json changes = Json::parse(outcome.out)["changes"];
  EXPECT_GE(changes.size(), 8);
  for (const Json& change : changes) EXPECT_EQ(change["delta_ns"], 0) << change;
}

TEST_F(DiffTest, CompareFindsAForgottenFlagWithNoHint) {
  const auto compare = [this](const char* target, const Words& options) {
    return Tracer(Words{"compare", "--format=json", "--base", TargetPath("stages") + " 0 20",
                        "--target", TargetPath(target) + " 0 20; echo noise"} +
                  options);
  };
  const Outcome faulty = compare("stages.forgetful", {"--save=runs", "--cutoff=20%"});
  EXPECT_EQ(faulty.exit_code, 1) << faulty.err;
  const Json first = Json::parse(faulty.out)["changes"][0];
  EXPECT_EQ(first["name"], "fill_formats");
  EXPECT_EQ(first["cause"], "called more");
  EXPECT_EQ(first["base_calls"], 1);
  EXPECT_GT(first["target_calls"], 100);
  const Profile timed = TraceContent(folder_ / "runs/target/run-008.trace").profile();
  EXPECT_EQ(
      std::ranges::find(timed.functions, "fill_formats", &FunctionInfo::name)->sparse_since_ns, 0);

  const Outcome fixed = compare("stages", {"--cutoff=50%", "--threshold=50%"});
  EXPECT_EQ(fixed.exit_code, 0) << fixed.out;
}

}  // namespace
}  // namespace tracer::test
