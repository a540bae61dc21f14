#include <csignal>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/json.h"
#include "target/proc.h"
#include "tests/support/server.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using testing::HasSubstr;

class SessionTest : public TracingTest {
 protected:
  Words Command(const std::string& text, const Words& options = {}) const {
    return Words{TracerPath(), "run", folder_.Write("s.toml", text)} + options;
  }

  Outcome RunExample(const std::string& name, const Words& settings) const {
    Words command = {TracerPath(), "run", SOURCE_FOLDER "/examples/sessions/" + name};
    for (const std::string& setting : settings + Words{"output-folder=" + folder_.path()}) {
      command.push_back("--set=" + setting);
    }
    return RunProgram(command);
  }

  static Words Results(const Outcome& outcome) {
    Words results;
    const Json document = Json::parse(outcome.out);
    for (const Json& step : document["steps"]) results.push_back(step["result"]);
    return results;
  }

  // Each has written its pid into a file of that name.
  void ExpectEnded(const Words& names) const {
    for (const std::string& name : names) {
      EXPECT_FALSE(FindLiveThread(std::stoi(ContentOf(folder_ / name)))) << name;
    }
  }

  const std::string wordcount_ = BUILD_FOLDER "/examples/wordcount";
};

// A service with a child, and a daemon that left the session's groups.
constexpr const char* kStartsMuch = R"(
[[step]]
start = "sleep 600 & echo $! > child; echo $$ > service; echo listening; wait"
ready = { output = "listening", file = "service", command = "test -s child" }
[[step]]
run = "setsid sleep 600 & echo $! > daemon"
)";

TEST_F(SessionTest, BatchExample) {
  const Outcome outcome =
      RunExample("batch.toml", {"program=" + wordcount_, "tables=" + folder_.path()});
  EXPECT_EQ(outcome.exit_code, 0) << outcome.err;
  EXPECT_THAT(ContentOf(folder_ / "count-250.csv"),
              testing::ContainsRegex("wordcount::Find.*,4000,4000,"));
  EXPECT_THAT(outcome.out, HasSubstr("ok: fetches [words=1000]: calls of wordcount::Fetch is 16"));
}

TEST_F(SessionTest, RedisExample) {
  const std::string port = FreePort();
  const Outcome outcome = RunExample(
      "redis.toml",
      {"server=" + folder_.Copy("/usr/bin/redis-check-rdb", "redis-server"), "port=" + port});
  EXPECT_EQ(outcome.exit_code, 0) << outcome.out << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("calls of setCommand is 5,000"));
  EXPECT_THAT(ContentOf(folder_ / "server.log"), HasSubstr("SIGTERM"));
}

TEST_F(SessionTest, GateExample) {
  const Outcome outcome =
      RunExample("ci-gate.toml", {"old=" + wordcount_, "new=" + wordcount_, "new_words=2000",
                                  "results=" + folder_ / "junit.xml"});
  EXPECT_EQ(outcome.exit_code, 1) << outcome.out << outcome.err;
  EXPECT_THAT(ContentOf(folder_ / "junit.xml"),
              testing::ContainsRegex("wordcount::Find[^\n]*<failure"));
}

TEST_F(SessionTest, VariablesAreOnNoCommandLine) {
  folder_.Write("look.sh", R"(
echo "$TOKEN" >> tokens
env | grep TRACER_ENV >> command-lines
pid=$$
while [ $pid != $1 ]; do
  cat /proc/$pid/cmdline >> command-lines
  pid=$(sed 's/.*) . //; s/ .*//' /proc/$pid/stat)
done
exec $2)");
  const Outcome outcome = RunProgram(
      Command(R"(
[vars]
test = ""
app = ""
[env]
TOKEN = "s3cret"
[[step]]
run = "sh look.sh {test} {app}"
[[step]]
record = "sh look.sh {test} {app}"
env = { TOKEN = "s3cret=too" }
function = "main"
[[step]]
trend = "sh look.sh {test} {app} # {n}"
vary = "n=1,2,3"
function = "main"
)",
              {absl::StrCat("--set=test=", getpid()), "--set=app=" + TargetPath("nested.gcc-O2")}));
  EXPECT_EQ(outcome.exit_code, 0) << outcome.out << outcome.err;
  EXPECT_THAT(ContentOf(folder_ / "tokens"),
              testing::MatchesRegex("s3cret\ns3cret=too\n(s3cret\n){3,}"));
  const std::string command_lines = ContentOf(folder_ / "command-lines");
  EXPECT_THAT(command_lines, HasSubstr("--env=TOKEN"));
  EXPECT_THAT(command_lines, testing::Not(HasSubstr("s3cret")));
}

TEST_F(SessionTest, FailedChecksDoNotStopIt) {
  const Outcome outcome =
      RunProgram(Command(R"(
[vars]
app = ""
[[step]]
name = "job"
record = "echo output; test $WANTED = yes && {app} 0 3 1000"
env = { WANTED = "yes", TOKEN = "s3cret" }
runs = 2
[[step]]
expect = "job"
function = "parse"
calls = 4
[[step]]
expect = "job"
function = "no_such_function"
calls = 0
[[step]]
diff = "job"
base = "job"
min-delta = "1h"
)",
                         {"--set", "app=" + TargetPath("stages"), "--format=json"}));
  EXPECT_EQ(outcome.exit_code, 1) << outcome.err;
  EXPECT_EQ(Results(outcome), (Words{"passed", "failed", "failed", "passed"}));
  EXPECT_EQ(TraceContent(folder_ / "tracer-out/job/run-002.trace").Of("parse").calls, 3);
  EXPECT_THAT(
      RunProgram(
          {TracerPath(), "report", "--format=json", folder_ / "tracer-out/job/run-002.trace"})
          .out,
      testing::AllOf(testing::HasSubstr("$WANTED"), testing::Not(testing::HasSubstr("s3cret"))));
}

TEST_F(SessionTest, NothingRunsAfterAMistakeOrInADryRun) {
  const std::string first = "[[step]]\nrun = 'touch ran'\n";
  ExpectError(RunProgram(Command(first + "[[step]]\nrun = 'true'\ntimout = '1s'")), 2,
              {"s.toml:5", "timeout?"});
  EXPECT_THAT(RunProgram(Command(first, {"--dry-run"})).out, HasSubstr("touch ran"));
  EXPECT_FALSE(Exists(folder_ / "ran"));
}

TEST_F(SessionTest, AllIsStoppedAfterAFailureOrTimeout) {
  for (const auto& [step, message] : std::vector<std::pair<std::string, std::string>>{
           {"run = 'echo $$ > last; exit 7'", "status 7"},
           {"run = 'trap \"\" TERM; echo $$ > last; exec sleep 600'\ntimeout = '1s'", "timed out"},
           {"record = 'echo $$ > last; exec " + TargetPath("stages") +
                " 0 1000000'\ntimeout = '5s'",
            "timed out"},
           {"start = 'echo $$ > last; exec sleep 600'\nready = { file = 'x' }\ntimeout = '1s'",
            "not become ready"},
           {"start = 'echo $$ > last; echo no licence; exit 3'\nready = { file = 'x' }",
            "status 3 (no licence)"},
       }) {
    const Outcome outcome = RunProgram(
        Command(absl::StrCat(kStartsMuch, "[[step]]\n", step, "\n[[step]]\nrun = 'true'"),
                {"--format=json"}));
    EXPECT_EQ(outcome.exit_code, 2);
    EXPECT_THAT(outcome.err, HasSubstr(message));
    EXPECT_THAT(Results(outcome), testing::IsSupersetOf({"error", "not_run"}));
    ExpectEnded({"service", "child", "daemon", "last"});
    for (const char* name : {"service", "child", "daemon", "last"})
      std::filesystem::remove(folder_ / name);
  }
}

TEST_F(SessionTest, AllIsStoppedAfterCtrlC) {
  Process session(
      Command(absl::StrCat(kStartsMuch, "[[step]]\nrun = 'echo $$ > last; exec sleep 600'")));
  ASSERT_TRUE(Eventually([this] { return !ContentOf(folder_ / "last").empty(); }));
  kill(session.pid(), SIGINT);
  EXPECT_EQ(session.Wait().exit_code, 130);
  ExpectEnded({"service", "child", "daemon", "last"});
}

TEST_F(SessionTest, UnderSudoCommandsAndFilesAreTheUsers) {
  folder_.Copy(TargetPath("stages"), "app");
  const std::string tracer = folder_.Copy(TracerPath(), "tracer");
  folder_.Write("s.toml", R"(
[[step]]
start = "id -u > started; exec sleep 600"
ready = { command = "test -s started && id -u > checked" }
[[step]]
run = "id -u > ran"
[[step]]
name = "job"
record = "id -u > recorded; ./app 0 1 1000"
[[step]]
report = "job"
output = "new/report.txt"
)");
  RunProgram({"chown", "-R", "65534:65534", folder_.path()});
  const Outcome outcome =
      RunProgram({"env", "SUDO_UID=65534", "SUDO_GID=65534", tracer, "run", folder_ / "s.toml"});
  EXPECT_EQ(outcome.exit_code, 0) << outcome.err;
  for (const char* name : {"started", "checked", "ran", "recorded"}) {
    EXPECT_EQ(ContentOf(folder_ / name), "65534\n") << name;
  }
  EXPECT_THAT(ContentOf(folder_ / "new/report.txt"), HasSubstr("parse"));
  EXPECT_EQ(RunProgram({"find", folder_.path(), "!", "-uid", "65534"}).out, "");
}

}  // namespace
}  // namespace tracer::test
