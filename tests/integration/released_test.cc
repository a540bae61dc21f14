// What users stored with a release, or wrote against it, works with this build. The files under
// tests/released never change; a release that needs others adds a folder.
#include "absl/strings/str_split.h"
#include "cli/command.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

// Members may be added, and sentences reworded.
void ExpectNothingLost(const Json& released, const Json& now,
                       const Json& corrected = Json::object()) {
  const Json members = now.flatten();
  const Json released_members = released.flatten();
  ASSERT_GT(released_members.size(), 5);
  for (const auto& [pointer, value] : released_members.items()) {
    if (pointer.starts_with("/notes")) continue;
    ASSERT_TRUE(members.contains(pointer)) << pointer;
    EXPECT_EQ(members[pointer], corrected.value(pointer, value)) << pointer;
  }
}

// The release let `hot` wait five times as long as it took, and left figures unmarked that had lost
// up to 92% of their raw time to the cost of probes.
Json CorrectionsToThrottled() {
  Json corrected = {{"/functions/0/inclusive_waiting_ns", 1'039'836'690},
                    {"/functions/1/inclusive_waiting_ns", 1'039'836'690},
                    {"/functions/3/inclusive_waiting_ns", 27'591'833},
                    {"/functions/4/inclusive_waiting_ns", 19'313'796},
                    {"/functions/4/waiting_ns", 19'313'796}};
  for (const char* row :
       {"/functions/0", "/functions/1", "/functions/3", "/tree/0", "/tree/1", "/tree/3"})
    corrected[std::string(row) + "/quality/inclusive"] = "estimate";
  for (const char* quality :
       {"/functions/3/quality/exclusive", "/functions/3/quality/self", "/tree/3/quality/exclusive"})
    corrected[quality] = "estimate";
  // It agrees with its function's now.
  corrected["/tree/4/quality/exclusive"] = "lower_bound";
  return corrected;
}

// A file that a release printed, and the command that printed it.
struct StoredOutput {
  std::string file;
  Words arguments;  // The last is a trace in the same folder.
  Json corrected = Json::object();
};

std::vector<StoredOutput> OutputsOf(const std::string& release) {
  const bool is_first = release == "v1";
  std::vector<StoredOutput> outputs = {{"calls.json", {"report", "--view=tree", "calls.trace"}},
                                       {"calls.jsonl", {"dump", "calls.trace"}},
                                       {"throttled.json",
                                        {"report", "--view=tree", "throttled.trace"},
                                        is_first ? CorrectionsToThrottled() : Json::object()},
                                       {"paths.json", {"paths", "--trace", "paths.trace"}}};
  if (is_first) return outputs;
  outputs.insert(outputs.end(), {{"sparse.json", {"report", "--view=tree", "sparse.trace"}},
                                 {"waits.json", {"report", "--view=waits", "waits.trace"}},
                                 {"events.json", {"report", "--view=slowest", "events.trace"}},
                                 {"events.jsonl", {"dump", "events.trace"}},
                                 {"heap.json", {"heap", "--trace", "heap.trace"}}});
  return outputs;
}

class ReleasedTest : public TracingTest, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {}  // Nothing here traces.

  static std::string Stored(const std::string& name) {
    return SOURCE_FOLDER "/tests/released/" + GetParam() + "/" + name;
  }
  static Json StoredJson(const std::string& name) { return Json::parse(ContentOf(Stored(name))); }
  static Words Lines(const std::string& text) {
    return absl::StrSplit(text, '\n', absl::SkipEmpty());
  }
};

TEST_P(ReleasedTest, TracesOpenWhole) {
  for (auto [file, arguments, corrected] : OutputsOf(GetParam())) {
    SCOPED_TRACE(file);
    arguments.back() = Stored(arguments.back());
    const bool has_lines = file.ends_with(".jsonl");
    if (!has_lines) arguments.emplace_back("--format=json");
    const Outcome outcome = RunProgram(Words{TracerPath()} + arguments);
    // The stored heap has leaks.
    ASSERT_EQ(outcome.exit_code, file == "heap.json" ? 1 : 0) << outcome.err;
    const Words released =
        has_lines ? Lines(ContentOf(Stored(file))) : Words{ContentOf(Stored(file))};
    const Words now = has_lines ? Lines(outcome.out) : Words{outcome.out};
    ASSERT_EQ(now.size(), released.size());
    for (size_t i = 0; i < now.size(); ++i)
      ExpectNothingLost(Json::parse(released[i]), Json::parse(now[i]), corrected);
  }
}

TEST_P(ReleasedTest, ReportsAndTrendsCanBeCompared) {
  const Json comparison = JsonOutput({"diff", Stored("calls.json"), Stored("calls.trace")});
  EXPECT_GT(comparison["total"]["base_ns"], 0);
  EXPECT_EQ(comparison["total"]["delta_ns"], 0);
  EXPECT_EQ(JsonOutput({"diff", Stored("trend.json"), Stored("trend.json")})["method"], "order");
}

TEST_P(ReleasedTest, SessionLoads) {
  const Json plan = JsonOutput({"run", "--dry-run", Stored("session.toml")});
  Words names;
  for (const Json& step : plan["steps"]) names.push_back(step["title"]);
  EXPECT_THAT(names, testing::IsSupersetOf(
                         {"server [mode=fast]", "batch [mode=safe,n=2]", "store [mode=safe]"}));
}

TEST_P(ReleasedTest, HistoryIsTheBaseOfLaterCommits) {
  ASSERT_EQ(RunProgram({"sh", "-ec", R"(git init -q; git fetch -qu "$0" 'refs/*:refs/*'
      git checkout -q main; git -c user.name=test -c user.email=test@localhost commit -qm next --allow-empty)",
                        Stored("history.bundle")},
                       folder_.path())
                .exit_code,
            0);
  ExpectNothingLost(StoredJson("history.json"), JsonOutput({"history", "log", "-w", "a job"}));
  Json later = StoredJson("calls.json");
  later.erase("run");
  const Json total = JsonOutput(
      {"history", "check", "-w", "a job", folder_.Write("later.json", later.dump())})["total"];
  EXPECT_GT(total["base_ns"], 0);
  EXPECT_EQ(total["base_ns"], total["target_ns"]);
  EXPECT_EQ(JsonOutput({"history", "check", "-w", "growth", Stored("trend.json")})["method"],
            "order");
  EXPECT_THAT(Output({"list", "--from-history", "a job", TargetPath("arguments.gcc-O2")}),
              testing::HasSubstr("main"));
}

TEST_P(ReleasedTest, CommandsKeepTheirOptions) {
  const auto commands = AllCommands();
  for (const std::string& line : Lines(ContentOf(Stored("options.txt")))) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(line, ':');
    Command* command = FindCommand(commands, parts.first);
    ASSERT_NE(command, nullptr) << parts.first;
    Words names;
    for (const Option& option : command->Options())
      names = names + absl::StrSplit(option.names, ',');
    const Words released = absl::StrSplit(parts.second, ' ', absl::SkipEmpty());
    EXPECT_THAT(names, testing::IsSupersetOf(released)) << parts.first;
  }
}

INSTANTIATE_TEST_SUITE_P(, ReleasedTest, testing::Values("v1", "v2"), TestName);

}  // namespace
}  // namespace tracer::test
