// Arguments, and the views that explain single calls.
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/json.h"
#include "base/units.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class ArgumentsTest : public EveryBuildTest {
 protected:
  Json FirstCallOf(const std::string& name) const {
    const std::string lines = Output({"dump", "-f", name});
    return Json::parse(lines.substr(0, lines.find('\n')));
  }
};

TEST_P(ArgumentsTest, ValuesAreTypedFromDwarf) {
  Trace({"--args"}, {Target("arguments")});
  EXPECT_EQ(FirstCallOf("numbers")["args"],
            Json({-3, 65535, -70000, uint64_t{1} << 63, true, "kRed"}));
  EXPECT_EQ(FirstCallOf("numbers")["result"], -140000);
  EXPECT_EQ(FirstCallOf("texts")["args"],
            Json({"<\"\033[2J\ufffd", nullptr, "0x0", "0x1234", std::string(78, 'x') + "…"}));
  EXPECT_EQ(FirstCallOf("texts")["result"], "\"\033[2J\ufffd");
  EXPECT_EQ(FirstCallOf("shifted")["args"], Json({nullptr, 99}));
  EXPECT_EQ(FirstCallOf("shifted")["result"], nullptr);
  EXPECT_THAT(Output({"report", "--view=values", "-f", "texts"}), HasSubstr(R"("<\"\x1b[2J\xff")"));
}

INSTANTIATE_TEST_SUITE_P(, ArgumentsTest, testing::ValuesIn(EveryBuild()), TestName);

class ViewsTest : public TracingTest {
 protected:
  const std::string app_ = TargetPath("arguments.gcc-O2");
};

TEST_F(ViewsTest, WithoutDwarfValuesAreRegisters) {
  RunProgram({"strip", "--strip-debug", "-o", folder_ / "app", app_});
  Trace({"--args", "-f", "handle", "--every=10"}, {folder_ / "app"});
  EXPECT_THAT(Output({"dump"}), ContainsRegex("\"args\":\\[\"0x14\",[^\n]*\"result\":\"0xc8\""));
}

TEST_F(ViewsTest, SlowestCallIsExplained) {
  const absl::Time before = absl::Now();
  Trace({"--args"}, {app_});
  const Json slowest =
      JsonOutput({"report", "--view=slowest", "-f", "handle", "--limit=3"})["slowest"];
  ASSERT_EQ(slowest.size(), 3);
  const Json& first = slowest[0];
  EXPECT_EQ(first["args"], Json({13, "/b"}));
  EXPECT_EQ(first["result"], 404);
  EXPECT_EQ(first["callers"], Json({"serve", "main"}));
  EXPECT_GT(first["waiting_ns"], 90 * kMillisecond);
  EXPECT_EQ(first["duration_ns"], JsonOutput({"report", "-f", "handle"})["functions"][0]["max_ns"]);
  ASSERT_EQ(first["beneath"].size(), 2);
  EXPECT_EQ(first["beneath"][0]["name"], "wait_for_disk");
  EXPECT_EQ(first["beneath"][1]["calls"], 2);
  absl::Time time;
  ASSERT_TRUE(
      absl::ParseTime(absl::RFC3339_full, first["time"].get<std::string>(), &time, nullptr));
  EXPECT_TRUE(before < time && time < absl::Now()) << time;
  EXPECT_THAT(Output({"report", "--view=slowest"}),
              HasSubstr("ms in handle(request=13, path=\"/b\") = 404"));
  EXPECT_THAT(Output({"report", "--view=slowest", "--format=csv"}),
              ContainsRegex("\nhandle,[0-9]+,"));
}

TEST_F(ViewsTest, FrequentValuesHistogramsAndGraphAddUp) {
  Trace({"--args"}, {app_});
  EXPECT_THAT(
      Output({"report", "--view=values", "-f", "handle", "--format=csv", "--limit=1"}),
      ContainsRegex("\nhandle,request,0,1,[0-9]+,exact,exact\nhandle,path,/a,30,[0-9]+,exact,exact"
                    "\nhandle,return,200,30,[0-9]+,exact,exact\n$"));
  const Json buckets = JsonOutput({"report", "--view=histogram", "-f", "handle"})["histograms"];
  uint64_t calls = 0;
  for (const Json& bucket : buckets) calls += bucket["calls"].get<uint64_t>();
  EXPECT_EQ(calls, 40);
  EXPECT_GE(buckets.back()["below_ns"], 100 * kMillisecond);
  EXPECT_THAT(Output({"report", "--view=graph", "-f", "handle"}),
              ContainsRegex(" 40/40 +serve\n\\[1][^\n]* 40  handle\n[^\n]* 1/1 "
                            "+wait_for_disk\n[^\n]* 80/80 +look_up\n"));
}

TEST_F(ViewsTest, WhatIsMadeFromSingleCallsSaysIfSomeWereNotStored) {
  Trace({"--args", "--min-duration=50ms"}, {app_});
  EXPECT_THAT(Output({"report", "--view=values"}), HasSubstr("shorter calls are left out"));
  EXPECT_THAT(Tracer({"export", "-o", "calls.json"}).err, HasSubstr("shorter calls are left out"));
}

// The exclusive times in this trace are bounds that overlap, and add up to more than the run.
TEST_F(ViewsTest, SharesAreOfTheRootsTime) {
  const std::string trace = SOURCE_FOLDER "/tests/released/v2/sparse.trace";
  for (const char* view : {"--view=tree", "--view=graph"})
    EXPECT_THAT(Output({"report", view, trace}), ContainsRegex(" 99\\.9% [^\n]* main\n")) << view;
}

TEST_F(ViewsTest, GraphCountsRecursionApart) {
  const TraceContent trace = Trace({}, {TargetPath("recursion.gcc-O0")});
  const std::string graph = Output({"report", "--view=graph"});
  size_t recursive = 0;
  for (const Figures& function : trace.figures().functions) {
    if (function.recursive_calls == 0) continue;
    ++recursive;
    EXPECT_THAT(graph,
                HasSubstr(absl::StrCat(" ", FormatCount(function.calls - function.recursive_calls),
                                       "+", FormatCount(function.recursive_calls), " ")));
  }
  EXPECT_GT(recursive, 0);
}

}  // namespace
}  // namespace tracer::test
