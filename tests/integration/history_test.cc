#include <filesystem>
#include <list>

#include "absl/strings/str_cat.h"
#include "base/json.h"
#include "tests/support/profiles.h"
#include "tests/support/tracing.h"
#include "tracefile/writer.h"

namespace tracer::test {
namespace {

using testing::HasSubstr;

class HistoryTest : public TracingTest {
 protected:
  HistoryTest() {
    std::filesystem::create_directory(repository_);
    Git({"init", "-q", "-b", "main"});
  }

  std::string Git(const Words& words) const {
    const Outcome outcome =
        RunProgram(Words{"git", "-c", "user.name=test", "-c", "user.email=test@localhost"} + words,
                   repository_);
    EXPECT_EQ(outcome.exit_code, 0) << outcome.err;
    return outcome.out.substr(0, outcome.out.size() - 1);
  }

  Outcome Tracer(const Words& words) const {
    return RunProgram(Words{TracerPath()} + words, repository_);
  }

  // A trace in which `parse` takes that long.
  std::string TraceWith(uint64_t milliseconds) const {
    Profile profile = EmptyProfile();
    for (const std::string name : {"parse", "b", "c", "d", "e"}) {
      const uint64_t ns = (name == "parse" ? milliseconds : 100) * kMillisecond;
      AddCallee(profile, kRootContext, name, Timed(7, ns, ns));
    }
    return folder_.Write(absl::StrCat(milliseconds, ".trace"), EncodeTotals(profile).value());
  }

  std::string Commit(const std::string& subject) const {
    Git({"add", "."});
    Git({"commit", "-q", "--allow-empty", "-m", subject});
    return Git({"rev-parse", "HEAD"});
  }

  void Add(uint64_t milliseconds, const Words& options = {}) const {
    EXPECT_EQ(Tracer(Words{"history", "add", TraceWith(milliseconds)} + options).exit_code, 0);
  }

  Json Log(const Words& options = {}) const {
    return Json::parse(Tracer(Words{"history", "log", "--format=json"} + options).out)["commits"];
  }

  std::string BaseOfCheck(const Words& options = {}) const {
    const Outcome outcome =
        Tracer(Words{"history", "check", "--format=json", TraceWith(100)} + options);
    return Json::parse(outcome.out)["base"]["title"];
  }

  std::string repository_ = folder_ / "repository";
};

TEST_F(HistoryTest, LogFollowsAFunctionAndCheckGatesOnIt) {
  ExpectError(Tracer({"history", "add", TraceWith(1)}), 2, {"names no commit"});
  Commit("first");
  Add(100);
  ExpectError(Tracer({"history", "check"}), 2, {"no earlier commit"});
  EXPECT_EQ(Tracer({"history", "check", "--allow-no-base"}).exit_code, 0);
  Commit("unmeasured");
  Commit("slow \033[2J");
  Add(150);
  EXPECT_THAT(
      Tracer({"history", "log", "-f", "parse"}).out,
      testing::ContainsRegex("150 ms +\\+50.0% +- +7 +slow .x1b.2J\n.* 100 ms .* first\n$"));
  const Outcome checked = Tracer({"history", "check"});
  EXPECT_EQ(checked.exit_code, 1);
  EXPECT_THAT(checked.out, HasSubstr("parse is 50.0 ms slower"));
  EXPECT_EQ(Tracer({"history", "check", TraceWith(100)}).exit_code, 0);
  ExpectError(Tracer({"history", "log", "-f", "prase"}), 2, {"did you mean parse?"});
  ExpectError(Tracer({"history", "log", "-w", "defualt"}), 2, {"did you mean default?"});
  ExpectError(RunProgram({TracerPath(), "history", "log"}, "/"), 2, {"repository"});
}

TEST_F(HistoryTest, BaseIsTheNearestCleanAncestorWithTheWorkloadAcrossMerges) {
  const Words odd = {"--workload", "../a b.lock/é~"};
  folder_.Write("repository/file", "clean");
  const std::string root = Commit("root");
  Add(100);
  Add(100, odd);
  Git({"checkout", "-q", "-b", "side"});
  const std::string side = Commit("side");
  Add(100);
  Git({"checkout", "-q", "main"});
  Commit("main");
  folder_.Write("repository/file", "changed");
  Add(100);
  EXPECT_EQ(Log()[0]["dirty"], true);
  Git({"checkout", "-q", "file"});
  Git({"merge", "-q", "--no-edit", "side"});
  EXPECT_TRUE(side.starts_with(BaseOfCheck()));
  EXPECT_TRUE(root.starts_with(BaseOfCheck(odd)));
  EXPECT_TRUE(root.starts_with(BaseOfCheck({"--base=main~1"})));
  Add(100);
  folder_.Write("repository/file", "changed again");
  EXPECT_TRUE(Git({"rev-parse", "HEAD"}).starts_with(BaseOfCheck())) << "changes are on top of it";
}

TEST_F(HistoryTest, WritersInManyProcessesAndClonesLoseNothing) {
  Commit("first");
  Git({"clone", "-q", "--bare", ".", "../origin"});
  Git({"clone", "-q", "../origin", "../other"});
  std::list<Process> writers;
  const Words traces = {TraceWith(1), TraceWith(2), TraceWith(3),
                        TraceWith(4), TraceWith(5), TraceWith(6)};
  for (int i = 0; i < 12; ++i) {
    writers.emplace_back(Words{TracerPath(), "history", "add", traces[i / 2]},
                         i < 8 ? repository_ : folder_ / "other");
  }
  for (Process& writer : writers) EXPECT_EQ(writer.Wait().exit_code, 0);
  const std::string refs = "refs/tracer/*:refs/tracer/*";
  Git({"push", "-q", "../origin", refs});
  Git({"-C", "../other", "push", "-q", "origin", refs});
  Git({"fetch", "-q", "../origin", refs});
  Git({"gc", "-q", "--prune=now"});
  Git({"fsck", "--strict"});
  EXPECT_EQ(Log()[0]["runs"], 6);
  EXPECT_EQ(Git({"rev-list", "--all", "--count"}), "1");
}

TEST_F(HistoryTest, BisectFindsTheCommitThoughBadOnesHaveRunsToo) {
  std::vector<std::string> commits;
  for (int i = 0; i < 8; ++i) {
    folder_.Copy(TraceWith(i < 3 ? 100 : 200), absl::StrCat("at-", i));
    folder_.Write("repository/number", absl::StrCat(i));
    commits.push_back(Commit("change"));
    if (i == 0 || i == 3) Add(i < 3 ? 100 : 200);
  }
  Git({"bisect", "start", "HEAD", commits[0]});
  EXPECT_EQ(Tracer({"history", "check", "missing"}).exit_code, 125);
  EXPECT_THAT(
      Git({"bisect", "run", "sh", "-c", "\"$0\" history check ../at-$(cat number)", TracerPath()}),
      HasSubstr(commits[3] + " is the first bad commit"));
}

TEST_F(HistoryTest, RecordingKnowsWhatChangedWithoutTheOldBuild) {
  const std::string app = folder_.Copy(TargetPath("evolving.pie"), "app");
  Commit("old");
  Trace({}, {app});
  EXPECT_EQ(Tracer({"history", "add", TracePath()}).err, "");
  std::filesystem::remove(app);
  folder_.Copy(TargetPath("evolved.pie"), "app");
  EXPECT_THAT(Tracer({"history", "add", "-w", "late", TracePath()}).err,
              HasSubstr("changed after the run"));
  Commit("new");
  ExpectError(Tracer({"history", "check", TracePath()}), 2, {"is the one stored at"});
  Words changed;
  const Json plan =
      Json::parse(Tracer({"list", "--from-history=default", "--format=json", app}).out);
  for (const Json& function : plan["functions"]) {
    if (function["why"] == "changed") changed.push_back(function["name"]);
  }
  EXPECT_THAT(changed,
              testing::UnorderedElementsAre("added", "new_branch", "new_callee", "new_constant",
                                            "new_fraction", "new_order", "new_text"));
}

TEST_F(HistoryTest, UnderSudoAllFilesAreTheUsers) {
  Commit("first");
  const std::string trace = TraceWith(100);
  RunProgram({"chown", "-R", "65534:65534", repository_});
  const Outcome added =
      RunProgram({"env", "SUDO_UID=65534", "SUDO_GID=65534", TracerPath(), "history", "add", trace},
                 repository_);
  EXPECT_EQ(added.exit_code, 0) << added.err;
  EXPECT_TRUE(Exists(repository_ + "/.git/refs/tracer"));
  EXPECT_EQ(RunProgram({"find", repository_, "!", "-uid", "65534"}).out, "");
}

}  // namespace
}  // namespace tracer::test
