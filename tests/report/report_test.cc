#include "report/report.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_split.h"
#include "base/json.h"
#include "base/text.h"
#include "report/dump.h"
#include "report/notes.h"
#include "tests/support/profiles.h"

namespace tracer::test {
namespace {

constexpr auto kViews = {View::kFlat,    View::kTree,      View::kLines,
                         View::kThreads, View::kProcesses, View::kCommands};
constexpr const char* kHostileName = "=cmd|\"a,b\"\033[2J\n\xff";

class ReportTest : public testing::Test {
 protected:
  ReportTest() {
    UseUtf8();
    profile_.run.command = profile_.run.notes = {kHostileName};
    profile_.run.scope = profile_.threads[0].name = profile_.threads[0].command = kHostileName;
    profile_.skipped.push_back({kHostileName, 0, kHostileName});
    const ContextId root = AddCallee(profile_, kRootContext, "main", Timed(1, 9000, 1000));
    AddCallee(profile_, root, kHostileName, Timed(4, 5000, 5000));
    AddCallee(profile_, root,
              "std::vector<std::pair<int, long> >::" + std::string(90, 'x') + "(int)",
              Timed(2000, 3000, 3000));
    profile_.functions[0].source_file = kHostileName;
    profile_.functions[0].source_line = 1;
    profile_.samples = {.period_ns = 100,
                        .by_context = {{0, 2, 1}},
                        .by_line = {{2, kHostileName, 1, kHostileName, 1}}};
  }

  Profile profile_ = EmptyProfile();
};

TEST_F(ReportTest, CommonestReasonForSkippingComesFirst) {
  for (const char* reason : {"a", "b", "c", "d", "e", "z", "z"})
    profile_.skipped.push_back({"f", 0, reason});
  EXPECT_EQ(NotesOnSkipped(profile_).front(), "Skipped f, f: z.");
}

TEST_F(ReportTest, NoFormatPassesOnControlCharacters) {
  std::vector<std::string> outputs = {CallDumper({}, {}).Format(profile_, {{.context = 1}})};
  for (const View view : kViews) {
    const ReportRows rows(profile_, {.view = view});
    outputs.insert(outputs.end(), {TextReport(rows, {}), CsvReport(rows), JsonReport(rows)});
  }
  for (const std::string& output : outputs) {
    EXPECT_THAT(output, testing::HasSubstr("cmd|"));
    for (const absl::string_view line : absl::StrSplit(output, '\n')) {
      EXPECT_EQ(Printable(line), line);
    }
  }
}

TEST_F(ReportTest, CsvQuotesTextAndStartsNoFormula) {
  EXPECT_THAT(CsvReport(ReportRows(profile_, {})),
              testing::HasSubstr("\n\"'=cmd|\"\"a,b\"\"\\x1b[2J\\x0a\\xff\",/srv/app,1,4,4,5000,"));
}

TEST_F(ReportTest, PercentilesLoseTheSameProbeCostAsTotals) {
  Profile profile = EmptyProfile();
  AddCallee(profile, kRootContext, "leaf", Timed(2, 3000, 3000));
  // Its probes cost more in the run than when they were calibrated.
  profile.functions[0].cost = {.total_ns = 2000, .inside_ns = 1000};
  profile.functions[0].trivial = true;
  for (const uint64_t ns : {1000, 2000}) profile.measured.durations[0].Add(ns);
  const ReportRows rows(profile, {});
  EXPECT_EQ(rows.Of(0).correction.own_cost_ns, 1500);
  EXPECT_EQ(rows.LatenciesOf(0)->max.ns, 0) << "no call outlasts all of them together";
}

TEST_F(ReportTest, MarksWhatIsTooShortToTime) {
  profile_.functions[2].cost = {.total_ns = 20, .inside_ns = 10, .entry_ns = 10};
  const ReportRows rows(profile_, {});
  EXPECT_TRUE(rows.Of(2).inclusive.too_short);
  EXPECT_FALSE(rows.Of(1).inclusive.too_short);
  EXPECT_THAT(TextReport(rows, {}), testing::HasSubstr("? too short to time"));
}

TEST_F(ReportTest, JsonKeepsTheName) {
  const Json report = Json::parse(JsonReport(ReportRows(profile_, {})));
  EXPECT_EQ(report["functions"][0]["name"], "=cmd|\"a,b\"\033[2J\n\uFFFD");
}

TEST_F(ReportTest, TextFitsAnyWidthAndShortensTemplates) {
  for (const View view : kViews) {
    const ReportRows rows(profile_, {.view = view});
    EXPECT_THAT(TextReport(rows, {}), testing::HasSubstr("std::vector<…>::xxx"));
    for (int width = 40; width < 140; ++width) {
      for (const absl::string_view line : absl::StrSplit(TextReport(rows, {width}), '\n')) {
        ASSERT_LE(DisplayWidth(line), width) << line;
      }
    }
  }
}

}  // namespace
}  // namespace tracer::test
