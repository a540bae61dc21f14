#include <set>

#include "absl/strings/str_split.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

using PathsByName = std::map<std::string, Json>;

class PathsTest : public TracingTest {
 protected:
  PathsByName Count(const Words& words) const {
    const Json result = Json::parse(Output(Words{"paths", "--format=json"} + words));
    PathsByName functions;
    for (const Json& function : result["functions"]) functions[function["name"]] = function;
    return functions;
  }

  static std::multiset<uint64_t> CountsOf(const Json& list) {
    std::multiset<uint64_t> counts;
    for (const Json& entry : list) counts.insert(entry["count"].get<uint64_t>());
    return counts;
  }

  // Each block is entered as often as its edges say, and as often as the paths through it ran.
  static void ExpectFlowIsKept(const Json& function) {
    std::map<int64_t, uint64_t> by_edges = {{0, function["calls"]}};
    std::map<int64_t, uint64_t> by_paths;
    for (const Json& edge : function["edges"])
      by_edges[edge["to"]] += edge["count"].get<uint64_t>();
    for (const Json& path : function["paths"]) {
      for (const Json& offset : path["blocks"]) by_paths[offset] += path["count"].get<uint64_t>();
    }
    for (const Json& block : function["blocks"]) {
      EXPECT_EQ(block["count"], by_edges[block["offset"]]) << function["name"] << block;
      if (function["too_many_paths"]) continue;
      EXPECT_EQ(block["count"], by_paths[block["offset"]]) << function["name"] << block;
    }
    EXPECT_EQ(function["cut_short"], 0) << function["name"];
    EXPECT_EQ(function["lost_branches"], 0) << function["name"];
  }

  // By line.
  std::map<uint32_t, uint64_t> CountWithGcov() const {
    const Outcome outcome = RunProgram(
        {"sh", "-ec",
         R"(gcc --coverage -fprofile-update=atomic -pthread -o app "$0"; ./app >out; gcov -t app-branches)",
         SOURCE_FOLDER "/tests/targets/branches.c"},
        folder_.path());
    std::map<uint32_t, uint64_t> counts;
    for (const absl::string_view row : absl::StrSplit(outcome.out, '\n')) {
      const Words fields = absl::StrSplit(row, absl::ByAnyChar(":*"), absl::SkipEmpty());
      if (fields.size() > 2 && !fields[0].ends_with('-'))
        counts[std::stoul(fields[1])] = fields[0].ends_with('#') ? 0 : std::stoull(fields[0]);
    }
    return counts;
  }

  // It counts each instruction of the very same binary, by simulation.
  void ExpectCountsOfCallgrind(const PathsByName& functions, const std::string& module,
                               const Words& command) const {
    // This valgrind cannot read the DWARF of clang.
    const Outcome simulated = RunProgram(Words{"sh", "-ec", R"(
        strip -g "$0"; (nm "$0"; nm -D "$0") >symbols
        valgrind -q --tool=callgrind --dump-instr=yes --dump-line=no --compress-pos=no \
          --compress-strings=no --skip-plt=no --trace-children=yes --callgrind-out-file=counts "$@"
        awk -v file="ob=$0" '/^ob=/ { own = $0 == file } own && /^0x/ && !call { print }
                             { call = /^calls=/ }' counts >rows)",
                                               module} +
                                             command,
                                         folder_.path());
    ASSERT_EQ(simulated.exit_code, 0) << simulated.err;
    std::map<uint64_t, uint64_t> expected;
    for (const absl::string_view row :
         absl::StrSplit(ContentOf(folder_ / "rows"), '\n', absl::SkipEmpty())) {
      const Words fields = absl::StrSplit(row, ' ');
      expected[std::stoull(fields[0], nullptr, 16)] += std::stoull(fields[1]);
    }
    const std::string symbols = ContentOf(folder_ / "symbols");
    for (const auto& [name, function] : functions) {
      constexpr size_t kBeforeName = 18;
      const uint64_t start = std::stoull(
          name.starts_with("sub_")
              ? name.substr(4)
              : symbols.substr(symbols.find(" " + name + "\n") - kBeforeName, kBeforeName),
          nullptr, 16);
      for (const Json& block : function["blocks"])
        EXPECT_EQ(block["count"], expected[start + block["offset"].get<int64_t>()])
            << name << block;
      ExpectFlowIsKept(function);
    }
  }

  const Words plain_ = {"-f", "six_ways", "-f", "loops",     "-f", "table", "-f", "interprets",
                        "-f", "recurses", "-f", "sorts_out", "-f", "work"};
};

TEST_F(PathsTest, LineCountsAreThoseOfGcov) {
  const std::map<uint32_t, uint64_t> expected = CountWithGcov();
  for (const char* build : {"branches.gcc-O0", "branches.clang-O0"}) {
    size_t compared = 0;
    for (const auto& [name, function] : Count(plain_ + Words{TargetPath(build)})) {
      // All its gotos become one jump, on one of their lines. Callgrind checks that function.
      if (name == "interprets") continue;
      for (const Json& line : function["lines"]) {
        const auto found = expected.find(line["source_line"]);
        if (found == expected.end()) continue;
        ++compared;
        EXPECT_EQ(line["count"], found->second) << build << line;
      }
    }
    EXPECT_GT(compared, 50);
  }
}

TEST_F(PathsTest, BlockCountsOfOptimisedCodeAreThoseOfCallgrind) {
  for (const char* build : {"gcc-O2", "clang-O2", "cet", "no-pie"}) {
    SCOPED_TRACE(build);
    const std::string app = folder_.Copy(TargetPath(std::string("branches.") + build), build);
    const PathsByName functions = Count(plain_ + Words{app});
    ASSERT_EQ(functions.size(), 7);
    ExpectCountsOfCallgrind(functions, app, {app});
  }
}

TEST_F(PathsTest, SoAreThoseOfEveryFunctionOfSqlite) {
  const std::string library =
      folder_.Copy("/usr/lib/x86_64-linux-gnu/libsqlite3.so.0", "libsqlite3.so.0");
  const std::string queries =
      "create table t as select hex(value * 7919) v from generate_series(1, 50);"
      "select count(*) from t a join t b using (v) where v like '%3%' group by substr(v, 1, 2)";
  const Words command = {"env", "LD_LIBRARY_PATH=" + folder_.path(),
                         folder_.Copy("/usr/bin/sqlite3", "sqlite3"), ":memory:", queries};
  PathsByName functions = Count(Words{"-m", library, "-f", "*"} + command);
  EXPECT_GT(functions.size(), 500);
  ExpectCountsOfCallgrind(functions, library, command);
}

TEST_F(PathsTest, LineThatCallsInlinedCodeHasItsCount) {
  EXPECT_THAT(Output({"paths", "-f", "wordcount::Find", "--source", SOURCE_FOLDER,
                      std::string(BUILD_FOLDER) + "/examples/wordcount", "10"}),
              ContainsRegex("\n *[0-9,]+ +[0-9]+ +if \\(entry.word == word\\)"));
}

TEST_F(PathsTest, EachWayThroughAFunctionIsAPathOfItsOwn) {
  for (const std::string& build : EveryBuild()) {
    PathsByName functions = Count(plain_ + Words{TargetPath("branches." + build)});
    // Way N of eight runs N + 1 times on three threads, and two pairs of ways are alike.
    EXPECT_THAT(CountsOf(functions["six_ways"]["paths"]),
                testing::ElementsAre(6, 12, 12, 18, 24, 36))
        << build;
    for (const auto& [name, function] : functions) ExpectFlowIsKept(function);
  }
}

TEST_F(PathsTest, BranchThatLaterOnesGiveAwayHasNoProbe) {
  const Json function = Count({"-f", "sorts_out", TargetPath("branches.gcc-O0")})["sorts_out"];
  EXPECT_EQ(function["blocks"][0]["probes"], 0);
  EXPECT_THAT(CountsOf(function["paths"]), testing::ElementsAre(3, 6, 6, 9));
}

TEST_F(PathsTest, TooManyPathsLeaveTheEdgesExact) {
  const Outcome outcome =
      Tracer({"paths", "--format=json", "-f", "many_ways", TargetPath("branches.gcc-O0"), "many"});
  EXPECT_THAT(outcome.err, HasSubstr("too many different paths"));
  const Json function = Json::parse(outcome.out)["functions"][0];
  EXPECT_EQ(function["paths"], Json::array());
  EXPECT_EQ(CountsOf(function["blocks"]).count(1 << 14), 15);
  ExpectFlowIsKept(function);
}

TEST_F(PathsTest, UnwindingAndExitsCutPathsShortAndSaySo) {
  for (const std::string& build : EveryBuild()) {
    PathsByName functions =
        Count({"-f", "Work", "-f", "Outer", "-f", "Inner", TargetPath("exceptions." + build)});
    functions.merge(Count({"-f", "retries", TargetPath("branches." + build)}));
    functions.merge(Count({"-f", "serves", TargetPath("branches." + build), "exits"}));
    for (const auto& [name, cut_short, count] : {std::tuple{"Work(int)", 3000, 3000},
                                                 {"Inner(int)", 3000, 6000},
                                                 {"Outer(int)", 6000, 3000},
                                                 {"retries", 3, 3},
                                                 {"serves", 1, 7}}) {
      EXPECT_EQ(functions[name]["cut_short"], cut_short) << build << name;
      EXPECT_EQ(functions[name]["lost_branches"], 0) << build << name;
      EXPECT_THAT(CountsOf(functions[name]["blocks"]), testing::Contains(count)) << build << name;
    }
  }
}

TEST_F(PathsTest, CleaningUpAfterAThrowDoesNotCountItsLineAgain) {
  for (const std::string& build : EveryBuild()) {
    const Json lines =
        Count({"-f", "Outer", TargetPath("exceptions." + build)})["Outer(int)"]["lines"];
    ASSERT_FALSE(lines.empty()) << build;
    EXPECT_EQ(*CountsOf(lines).rbegin(), 9000) << build << lines;
  }
}

TEST_F(PathsTest, GoroutinesKeepTheirPathsAsTheirStacksMove) {
  const Json function = Count({"-f", "main.descend", TargetPath("goroutines")})["main.descend"];
  EXPECT_THAT(CountsOf(function["paths"]), testing::ElementsAre(16 * 5, 16 * 5 * 99));
  ExpectFlowIsKept(function);
}

TEST_F(PathsTest, RecordingIsShownAsSourceAssemblyAndGraph) {
  Trace({"--paths", "-f", "loops", "-f", "table"}, {TargetPath("branches.gcc-O2")});
  const Words read = {"paths", "--trace=tracer.trace", "-f", "loops"};
  EXPECT_THAT(Output(read), testing::AllOf(ContainsRegex("^loops, branches.c:[0-9]+: 36 calls"),
                                           ContainsRegex("\n +[0-9]+ +[0-9]+ +note\\(j\\);\n"),
                                           ContainsRegex("% +loop +loop ")));
  EXPECT_THAT(Output(read + Words{"--view=assembly"}),
              ContainsRegex("call note\n.*\\* j[a-z]+ \\+[0-9]+"));
  Output(read + Words{"--format=dot", "-o", "graph.dot"});
  const Outcome drawn =
      RunProgram({"sh", "-c", "dot -Tplain graph.dot | grep -c ^node"}, folder_.path());
  EXPECT_EQ(drawn.err, "");
  EXPECT_EQ(std::stoul(drawn.out), JsonOutput(read)["functions"][0]["blocks"].size());
}

TEST_F(PathsTest, MistakesAreNamed) {
  const std::string app = TargetPath("branches.gcc-O2");
  ExpectError(Tracer({"paths", app}), 2, {"with -f"});
  ExpectError(Tracer({"paths", "-f", "lops", app}), 2, {"did you mean loops"});
  ExpectError(Tracer({"paths", "-f", "serves", app}), 2, {"no selected function ran"});
  ExpectError(Tracer({"paths", "-f", "loops", "--depth=2", app}), 2, {"no option"});
  ExpectError(Tracer({"record", "--paths", "-f", "loops", "--depth=2", app}), 125, {"leave out"});
  Trace({}, {app});
  ExpectError(Tracer({"paths", "--trace=tracer.trace"}), 2, {"holds no paths"});
  ExpectError(Tracer({"paths", "-f", "loops", "tracer.trace"}), 2, {"put --trace before"});
  ExpectError(Tracer({"paths", "--trace=tracer.trace", "--save=copy"}), 2, {"leave out --save"});
  ExpectError(Tracer({"paths", "-f", "loops", "--source=gone", app}), 2, {"gone is no folder"});
}

}  // namespace
}  // namespace tracer::test
