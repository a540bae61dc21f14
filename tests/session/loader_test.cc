#include "session/loader.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_replace.h"
#include "cli/command.h"
#include "session/session_report.h"

namespace tracer::test {
namespace {

absl::StatusOr<Session> Load(const std::string& text,
                             const std::vector<std::string>& settings = {}) {
  const auto commands = AllCommands();
  return LoadSession(text, "jobs/s.toml", settings, [&](const std::string& name) {
    return FindCommand(commands, name)->Options();
  });
}

constexpr const char* kMatrixSession = R"(
[vars]
size = 5
input = "in-{size}.txt"
[record]
budget = "10 %"
[[step]]
name = "job"
record = ["./app", "{input}", "{n}"]
matrix = { n = [1, 2] }
function = ["f", "g"]
exact = false
[[step]]
name = "table"
report = "job"
output = "{n}.txt"
)";

TEST(SessionLoaderTest, StepsThatReadTracesFollowTheMatrix) {
  EXPECT_EQ(
      PlanAsText(Load(kMatrixSession, {"n=8", "size=a b", "job.depth=3", "budget=2"}).value()),
      "In jobs/.:\njob [n=8]\n"
      "    tracer record --function=f --function=g --budget=2 --depth=3 --quiet -o "
      "tracer-out/job-n=8.trace -- ./app 'in-a b.txt' 8\n"
      "table [n=8]\n    tracer report --output=8.txt -- tracer-out/job-n=8.trace\n");
  EXPECT_EQ(Load(kMatrixSession).value().steps.size(), 4);
}

TEST(SessionLoaderTest, CommasThatMayGroupThousandsAreNamed) {
  for (const char* setting : {"n=1,000", "job.n=1,500,2,500"}) {
    EXPECT_THAT(std::string(Load(kMatrixSession, {setting}).status().message()),
                testing::HasSubstr("is ambiguous"));
  }
  EXPECT_THAT(Load(kMatrixSession, {"n=1,500"}).value().warnings,
              testing::ElementsAre(testing::HasSubstr("write 1500")));
  EXPECT_EQ(Load(kMatrixSession, {"n=100,200,400"}).value().steps.size(), 6);
}

TEST(SessionLoaderTest, UnitsAreReadAsInOptions) {
  const Session session = Load(R"(
timeout = "2min"
[[step]]
record = "app"
duration = "10sec"
buffer-size = "1.5M"
sample-rate = "2 kHz"
)")
                              .value();
  EXPECT_EQ(session.steps.at(0).timeout_ns, 120'000'000'000);
}

TEST(SessionLoaderTest, PlanShowsAllThatCanRunCode) {
  const std::string plan = PlanAsText(Load(R"(
env = { LD_PRELOAD = "a b.so" }
[[step]]
name = "server"
start = ["/bin/sh", "script", "word"]
ready = { command = "ping" }
[[step]]
attach = "server"
load = "client"
[[step]]
record = "app"
)")
                                          .value());
  for (const char* part :
       {"start ['LD_PRELOAD=a b.so'] /bin/sh script word,", "wait for ['LD_PRELOAD=a b.so'] ping",
        "during ['LD_PRELOAD=a b.so'] client", "record '--env=LD_PRELOAD=a b.so'"}) {
    EXPECT_THAT(plan, testing::HasSubstr(part));
  }
}

TEST(SessionLoaderTest, FilesMayComeFromWindows) {
  const std::string text = "\xef\xbb\xbf" + absl::StrReplaceAll(kMatrixSession, {{"\n", "\r\n"}});
  EXPECT_EQ(PlanAsText(Load(text).value()), PlanAsText(Load(kMatrixSession).value()));
}

TEST(SessionLoaderTest, TheFilesMatrixRestartsServices) {
  std::vector<std::string> titles;
  const Session session =
      Load("[matrix]\nt = [1, 2]\n[[step]]\nname = 's'\nstart = 'serve {t}'").value();
  for (const Step& step : session.steps) titles.push_back(step.title);
  EXPECT_THAT(titles, testing::ElementsAre("s [t=1]", "stop-s [t=1]", "s [t=2]", "stop-s [t=2]"));
}

TEST(SessionLoaderTest, EveryRecordingOptionIsAKey) {
  for (const Option& option : MakeRecordCommand()->Options()) {
    const std::string key = option.LongName().substr(2);
    const absl::Status status = Load("[[step]]\nrecord = 'a'\n" + key + " = '1'").status();
    EXPECT_THAT(std::string(status.message()), testing::Not(testing::HasSubstr("no key"))) << key;
  }
}

TEST(SessionLoaderTest, MistakesComeWithTheirLineAndARemedy) {
  const std::string job = "[[step]]\nname = 'job'\nrecord = './app'\n";
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"", ":1: there are no steps"},
           {"[step]\nrun = 'a'", ":1: there are no steps; begin each with a line \\[\\[step]]"},
           {"[[steps]]", ":1: 'steps' is no key here; did you mean step"},
           {"[[step]]\nrecrod = 'a'", ":2: .*did you mean record"},
           {job + "timeout = 10s", ":4: .*text goes in quotes"},
           {job + "timeout = 10", ":4: timeout: '10' is not a duration"},
           {job + "min_duration = '1ms'", ":4: .*did you mean min-duration"},
           {job + "budget = 'lots'", ":4: budget: 'lots' is not a percentage"},
           {job + "exact = 'yes'", ":4: exact: 'yes' is neither"},
           {job + "function = [\n'a',\n'{b}']", ":6: function: \\{b} is not defined"},
           {job + "run = 'b'", "a step does one thing"},
           {job + "pid = 1", ":4: 'pid' needs a step with attach"},
           {job + "matrix = { n = [] }", ":4: 'n' has no values"},
           {job + "matrix = { n = [1, 2] }\noutput = 'x'", ":5: x would be written twice"},
           {job + job, ":5: an earlier step is named 'job'"},
           {job + "[record]\nfuntion = 'f'", ":5: .*did you mean function"},
           {job + "[[step]]\nreport = 'jbo'", ":5: no earlier step.*did you mean job"},
           {job + "[[step]]\nreport = 'job'\nformat = 'xls'", ":6: format: 'xls' is not known"},
           {job + "[[step]]\ndiff = 'job'", ":4: this step needs 'base'"},
           {job + "[[step]]\nexpect = 'job'\nfunction = 'f'", ":4: this step expects nothing"},
           {job + "[[step]]\nexpect = 'job'\nfunction = 'f'\np99 = '< 5'", ":7: p99: .*duration"},
           {job + "[[step]]\nattach = 'job'\nload = 'a'", ":5: no service named 'job'"},
           {"[[step]]\nname = 's'\nstart = 'a'\n[[step]]\nattach = 's'",
            ":4: this step needs 'load'"},
           {"[[step]]\nstart = 'a'\nready = { prot = 1 }", ":3: .*did you mean port"},
       }) {
    EXPECT_THAT(std::string(Load(text).status().message()), testing::ContainsRegex(message))
        << text;
  }
  EXPECT_THAT(std::string(Load(kMatrixSession, {"sise=1"}).status().message()),
              testing::HasSubstr("--set sise=1: the session has no 'sise'; did you mean size?"));
}

}  // namespace
}  // namespace tracer::test
