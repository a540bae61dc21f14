#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using testing::HasSubstr;

class TrendTest : public TracingTest {
 protected:
  Json Fitted(const Words& words) const {
    return Json::parse(Output(Words{"trend", "-q", "--format=json"} + words));
  }

  static Json Row(const Json& trend, const std::string& name) {
    for (const Json& function : trend["functions"]) {
      if (function["name"] == name) return function;
    }
    ADD_FAILURE() << "no row is named " << name << " in " << trend;
    return {};
  }

  const std::string app_ = TargetPath("growth");
};

TEST_F(TrendTest, CountsAreExactEvenOfHotFunctions) {
  const Json trend = Fitted({"--runs=1", "--vary=n=8..64:x2", app_, "{n}"});
  for (const auto& [name, model, exponent] : {std::tuple{"constant", "constant", 0.0},
                                              {"linear", "n", 1.0},
                                              {"linearithmic", "n log n", 1.332},
                                              {"quadratic", "n^2", 2.0},
                                              {"cubic", "n^3", 3.0}}) {
    Json calls = Row(trend, name)["calls"];
    EXPECT_EQ(calls["model"], model);
    EXPECT_NEAR(calls["exponent"], exponent, 0.001) << name;
  }
  EXPECT_EQ(Row(trend, "cubic")["calls"]["points"][3]["cost"], 64 * 64 * 64);
  EXPECT_EQ(Row(trend, "cubic")["superlinear"], true);
}

TEST_F(TrendTest, ThrottledCountIsNeverFitted) {
  const Words words = {"--runs=1", "--count-time=0s", "--vary=n=16..64:x2", app_, "{n}"};
  EXPECT_EQ(Row(Fitted(words), "cubic")["calls"]["points"][2]["cost"], 64 * 64 * 64) << "by stubs";
  const Json trend = Fitted(Words{"--probes=kernel"} + words);
  EXPECT_EQ(Row(trend, "cubic")["calls"], nullptr);
  EXPECT_THAT(trend["notes"].dump(), HasSubstr("not counted from n=16 up"));
}

TEST_F(TrendTest, InlinedCulpritIsNamedAtSizesFromFiles) {
  for (const size_t bytes : {32, 64, 128})
    folder_.Write(absl::StrCat("it's ", bytes, ".txt"), std::string(bytes, 'x'));
  Json scan = Row(Fitted({"--vary=f=*.txt", "sh", "-c", app_ + " {f} inlined"}), "scan_all");
  EXPECT_EQ(scan["inlined_in"], "hides_a_scan");
  EXPECT_EQ(scan["time"]["points"][2]["size"], 128);
  EXPECT_GT(scan["time"]["exponent"], 1);
}

TEST_F(TrendTest, BlocksNameTheLineOfTheQuadraticLoop) {
  const Json loops =
      Row(Fitted({"--blocks", "--runs=1", "--vary=n=50..400:x2", app_, "{n}", "pairs"}),
          "compares_pairs")["loops"];
  ASSERT_EQ(loops.size(), 2);
  const Words lines = absl::StrSplit(ContentOf(loops[0]["source_file"]), '\n');
  EXPECT_THAT(lines.at(loops[0]["source_line"].get<size_t>() - 1), HasSubstr("j < i"));
  EXPECT_EQ(loops[0]["rounds"]["model"], "n^2");
  EXPECT_EQ(loops[0]["rounds"]["points"][3]["cost"], 400 * 399 / 2);
  EXPECT_NEAR(loops[1]["rounds"]["exponent"], 1, 0.02);
}

TEST_F(TrendTest, ArgumentServesAsSize) {
  for (const std::string argument : {"count", "2"}) {
    Json time = Row(Fitted({"--size-arg=sort_items=" + argument, app_, "60", "sorts"}),
                    "sort_items")["time"];
    EXPECT_GT(time["points"].size(), 8);
    EXPECT_GT(time["exponent"], 1);
  }
  ExpectError(Tracer({"trend", "--size-arg=sort_items=n", app_, "3", "sorts"}), 2,
              {"(title, count)"});
  ExpectError(Tracer({"trend", "--size-arg=sort_items=title", app_, "9", "sorts"}), 2,
              {"at least 3"});
}

TEST_F(TrendTest, TroubleIsSaidPlainly) {
  ExpectError(Tracer({"trend", "--vary=n=1,2", app_, "{n}"}), 2, {"at least 3"});
  ExpectError(Tracer({"trend", "--vary=n=1,2,3", app_}), 2, {"no {n}"});
  ExpectError(Tracer({"trend", "-q", "--vary=n=1,2,3", "sh", "-c", app_ + " 1; test {n} != 2"}), 2,
              {"n=2", "status 1"});
}

TEST_F(TrendTest, LinearCodeTurningQuadraticFailsASessionAndTheHistory) {
  const Outcome session = Tracer({"run", "--set=app=" + app_, folder_.Write("s.toml", R"(
[vars]
app = ""
[[step]]
name = "old"
trend = "{app} {n} fine"
vary = "n=8..32:x2"
runs = 1
[[step]]
name = "new"
trend = ["{app}", "{n}", "careless"]
vary = "n=8..32:x2"
runs = 1
[[step]]
diff = "new"
base = "old"
method = "order"
)")});
  EXPECT_EQ(session.exit_code, 1) << session.err;
  EXPECT_THAT(session.out, HasSubstr("look_up grows as n^2 in the target, and grew as n"));
  EXPECT_EQ(Tracer({"diff", "tracer-out/old.json", "tracer-out/old.json"}).exit_code, 0);
  const Outcome history = RunProgram({"sh", "-ec", R"(
      git init -q
      for trend in old new; do
        git -c user.name=test -c user.email=test@localhost commit -q --allow-empty -m $trend
        "$0" history add tracer-out/$trend.json
      done
      "$0" history log -f look_up
      "$0" history check)",
                                      TracerPath()},
                                     folder_.path());
  EXPECT_EQ(history.exit_code, 1) << history.err;
  EXPECT_THAT(history.out,
              testing::ContainsRegex(" 256 +new\n.* 32 +old\n.*look_up grows as n\\^2"));
}

}  // namespace
}  // namespace tracer::test
