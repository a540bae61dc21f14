#include "analysis/comparison.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "analysis/methods.h"
#include "analysis/statistics.h"
#include "tests/support/runs.h"

namespace tracer::test {
namespace {

using Milliseconds = std::map<std::string, double>;
using Runs = std::vector<RunSummary>;

const Milliseconds kFiveStages = {{"a", 200}, {"b", 200}, {"c", 200}, {"d", 200}, {"e", 200}};

Milliseconds With(Milliseconds times, const Milliseconds& changes) {
  for (const auto& [name, time] : changes) times[name] = time;
  std::erase_if(times, [](const auto& entry) { return entry.second == 0; });
  return times;
}

class ComparisonTest : public testing::Test {
 protected:
  // The machine's speed varies from run to run, and each function's time on top of that.
  Runs Noisy(const Milliseconds& times, double of_machine = 0.01, double of_function = 0.01) {
    Runs runs;
    for (int run = 0; run < 8; ++run) {
      const double speed = std::exp(of_machine * normal_(random_));
      Milliseconds varied = times;
      for (auto& [name, time] : varied) time *= speed * std::exp(of_function * normal_(random_));
      runs.push_back(RunWith(varied));
    }
    return runs;
  }

  static Comparison Of(const Runs& base, const Runs& target,
                       const ComparisonOptions& options = {}) {
    return Compare(base, target, options).value();
  }

  static Change Row(const Comparison& comparison, const std::string& name) {
    const auto found = std::ranges::find(comparison.changes, name, &Change::name);
    EXPECT_NE(found, comparison.changes.end()) << name;
    return found == comparison.changes.end() ? Change() : *found;
  }

  std::mt19937 random_{7};  // NOLINT(cert-msc51-cpp): the same noise each time.
  std::normal_distribution<double> normal_;
};

TEST_F(ComparisonTest, AFunctionThatOneSideDidNotSelectIsNotTakenToBeGone) {
  Runs base = {RunWith(kFiveStages)};
  Runs target = {RunWith(With(kFiveStages, {{"a", 0}, {"main", 200}}))};
  base[0].run.command = {"./old", "10"};
  target[0].run.command = {"./new", "20"};
  target[0].run.options = {"--exclude=a"};
  const Comparison comparison = Of(base, target);
  EXPECT_EQ(std::ranges::count(comparison.changes, "a", &Change::name), 0);
  EXPECT_THAT(comparison.warnings,
              testing::IsSupersetOf(
                  {testing::HasSubstr("clock samples in some run: a;"),
                   testing::HasSubstr("arguments: the base with 10, the target with 20")}));
}

// The figures are from a table of Student's t, and worked by hand.
TEST(StatisticsTest, IntervalsAreThoseOfTheTextbook) {
  const Estimate plain = TrimmedMean({1, 2, 3, 4, 5});
  EXPECT_EQ(plain.value, 3);
  EXPECT_NEAR(plain.Margin(0.05), 2.776 * std::sqrt(2.5 / 5), 0.001);
  const Estimate trimmed = TrimmedMean({-90, 1, 2, 3, 4, 1000});
  EXPECT_EQ(trimmed.value, 2.5);
  EXPECT_NEAR(trimmed.variance, 9.5 / (4 * 3), 1e-9);
  EXPECT_NEAR(Difference({0, 1, 4}, {0, 3, 9}).freedom, 16 / (1 / 4.0 + 9 / 9.0), 1e-9);
  EXPECT_EQ(Quantile({40, 10, 20, 30}, 0.25), 17.5);
}

TEST(OutlierTest, TheFirstTestThatFiresGivesTheLabel) {
  // The median is 0, the MAD 2, the quartiles -1.5 and 2, and the deviation of the rest 2.02.
  std::vector<Delta> deltas = {{11}, {-11}, {8}, {-7}, {5}, {3, true}};
  for (const double ns : {-2, -2, -2, -1, -1, 0, 0, 0, 0, 1, 1, 2, 2}) deltas.push_back({ns});
  std::vector<Label> expected = {Label::kSevereDegradation, Label::kSevereOptimization,
                                 Label::kDegradation,       Label::kOptimization,
                                 Label::kMaybeDegradation,  Label::kNotInBaseline};
  expected.resize(deltas.size(), Label::kNoChange);
  EXPECT_EQ(LabelOutliers(deltas), expected);
  EXPECT_THAT(LabelOutliers({{0}, {0}, {0}, {1}}),
              testing::ElementsAre(Label::kNoChange, Label::kNoChange, Label::kNoChange,
                                   Label::kSevereDegradation));
}

TEST_F(ComparisonTest, SingleRunsGetTotalsAndHideWhatIsUnderTheCutoff) {
  const Comparison result = Of({RunWith(With(kFiveStages, {{"gone", 30}}))},
                               {RunWith(With(kFiveStages, {{"a", 300}, {"b", 201}}))});
  EXPECT_EQ(result.verdict, Verdict::kRegression);
  std::vector<std::pair<std::string, Label>> rows;
  for (const Change& change : result.changes) rows.emplace_back(change.name, change.label);
  EXPECT_THAT(rows, testing::ElementsAre(std::pair("a", Label::kSevereDegradation),
                                         std::pair("gone", Label::kNotInTarget),
                                         std::pair("app", Label::kTotalDegradation)));
  EXPECT_EQ(result.changes[0].shift.delta_ns, 100e6);
  EXPECT_EQ(result.changes[0].cause, Cause::kSlowerPerCall);
}

TEST_F(ComparisonTest, SeesThroughTheMachinesChangingSpeed) {
  int alarms = 0;
  int found = 0;
  for (int trial = 0; trial < 200; ++trial) {
    const ComparisonOptions options{.alternated = trial % 2 == 0};
    const Runs base = Noisy(kFiveStages, 0.1, 0.02);
    alarms += Of(base, Noisy(kFiveStages, 0.1, 0.02), options).verdict == Verdict::kRegression;
    const Comparison slower = Of(base, Noisy(With(kFiveStages, {{"c", 230}}), 0.1, 0.02), options);
    found += slower.verdict == Verdict::kRegression && slower.changes[0].name == "c";
  }
  EXPECT_LE(alarms, 4);
  EXPECT_GE(found, 190);
}

TEST_F(ComparisonTest, SaysWhenNoiseHidesTheAnswer) {
  const Comparison result = Of(Noisy(kFiveStages, 0, 0.3), Noisy(kFiveStages, 0, 0.3));
  EXPECT_EQ(result.verdict, Verdict::kTooNoisy);
  EXPECT_EQ(Of(Noisy(kFiveStages), Noisy(kFiveStages)).verdict, Verdict::kNoRegression);
}

TEST_F(ComparisonTest, AllSlowerAlikeIsTheBuildsFaultOnlyInAlternationOrIfGross) {
  const auto scaled = [this](double factor) {
    Milliseconds times = kFiveStages;
    for (auto& [name, time] : times) time *= factor;
    return Noisy(times);
  };
  EXPECT_EQ(Of(scaled(1), scaled(1.2), {.alternated = true}).verdict, Verdict::kRegression);
  EXPECT_EQ(Of(scaled(1), scaled(1.2)).verdict, Verdict::kTooNoisy);
  EXPECT_EQ(Of({scaled(1)[0]}, {scaled(1.2)[0]}).verdict, Verdict::kTooNoisy);
  EXPECT_EQ(Of(scaled(1), scaled(2)).verdict, Verdict::kRegression);
  EXPECT_EQ(Of(scaled(2), scaled(1)).verdict, Verdict::kNoRegression);
}

TEST_F(ComparisonTest, AnOptimisationOfTheLargestFunctionBlamesNoOther) {
  const Comparison result = Of(Noisy(With(kFiveStages, {{"a", 4000}}), 0.05),
                               Noisy(With(kFiveStages, {{"a", 2000}}), 0.05), {.alternated = true});
  EXPECT_EQ(result.verdict, Verdict::kNoRegression);
  EXPECT_EQ(Row(result, "a").label, Label::kOptimization);
}

TEST_F(ComparisonTest, FloorsPassSmallChanges) {
  const Runs base = Noisy(kFiveStages);
  const Runs target = Noisy(With(kFiveStages, {{"a", 230}}));
  EXPECT_EQ(Of(base, target).verdict, Verdict::kRegression);
  for (const ComparisonOptions& options :
       {ComparisonOptions{.cutoff = 0.05}, {.threshold = 0.2}, {.min_delta_ns = 50'000'000}}) {
    EXPECT_EQ(Of(base, target, options).verdict, Verdict::kNoRegression);
  }
}

TEST_F(ComparisonTest, InliningAndRenamingOnlyMoveTime) {
  const Runs base = Noisy(kFiveStages);
  for (const char* heir : {"main", "renamed"}) {
    const Runs target = Noisy(With(kFiveStages, {{"e", 0}, {heir, 200}}));
    for (const Comparison& result : {Of(base, target), Of({base[0]}, {target[0]})}) {
      EXPECT_EQ(result.verdict, Verdict::kNoRegression) << heir;
      EXPECT_EQ(Row(result, heir).cause, Cause::kMoved);
    }
    EXPECT_EQ(Of(base, Noisy(With(kFiveStages, {{"e", 0}, {heir, 300}}))).verdict,
              Verdict::kRegression);
  }
}

TEST_F(ComparisonTest, ThrottledOnOneSideIsComparedBySamplesAndStillCalledMore) {
  Runs base = Noisy(With(kFiveStages, {{"init", 0.001}}));
  Runs target = Noisy(With(kFiveStages, {{"init", 80}}));
  for (RunSummary& run : base) run.sample_period_ns = 1'000'000;
  for (RunSummary& run : target) {
    run.sample_period_ns = 1'000'000;
    FunctionSummary& init = run.functions.back();
    init.throttled = true;
    init.calls = 500;
    init.calls_are_whole = false;
    run.functions[0].exclusive_ns += std::exchange(init.exclusive_ns, 1000);
  }
  const Comparison result = Of(base, target);
  ASSERT_EQ(std::ranges::count(result.changes, true, &Change::fails), 1)
      << "its caller is no slower";
  EXPECT_EQ(result.changes[0].name, "init");
  EXPECT_EQ(result.changes[0].cause, Cause::kCalledMore);
  EXPECT_NEAR(result.changes[0].shift.delta_ns, 80e6, 3e6);

  for (RunSummary& run : target) run.sample_period_ns = 0;
  EXPECT_THAT(Of(base, target).warnings, testing::Contains(testing::HasSubstr("not compared")));
}

TEST_F(ComparisonTest, StraySampleIsNoRemovedFunction) {
  RunSummary base = RunWith({{"a", 10}, {"hit_once", 2}, {"removed", 100}});
  RunSummary target = RunWith({{"a", 10}});
  base.sample_period_ns = target.sample_period_ns = 2'000'000;
  for (const size_t index : {2, 3}) {
    base.functions[index].unprobed = true;
    base.functions[index].exclusive_is_whole = false;
  }
  for (const size_t runs : {1, 4}) {
    const Comparison result = Of(Runs(runs, base), Runs(runs, target));
    EXPECT_EQ(std::ranges::count(result.changes, "removed", &Change::name), 1);
    EXPECT_EQ(std::ranges::count(result.changes, "hit_once", &Change::name), 0);
  }
}

TEST_F(ComparisonTest, MatchesAcrossPathsVersionsAndClones) {
  const RunSummary base = RunWith(
      {{"f.isra.0", 5}, {"g(int) [clone .constprop.1]", 6}, {"h@@V1", 7}}, "/old/libx.so.1.2");
  for (const char* module : {"/new/libx.so.1.2", "/new/libx-2.0.so", "/new/other-name"}) {
    const MatchedRuns matched = MatchRuns(
        {base}, {RunWith({{"f", 2}, {"f.part.3", 3}, {"g(int)", 6}, {"h@@V2", 7}}, module)});
    ASSERT_EQ(matched.functions.size(), 4) << module;
    for (const MatchedFunction& function : matched.functions) {
      EXPECT_EQ(function.sides[kBase].busy_ns, function.sides[kTarget].busy_ns) << function.name;
      EXPECT_EQ(function.sides[kBase].calls, function.sides[kTarget].calls) << function.name;
    }
  }
  EXPECT_EQ(StableName("main.part.Method"), "main.part.Method");
}

TEST_F(ComparisonTest, WarnsOfOtherSettingsButNotOfOtherOutputs) {
  RunSummary base = RunWith(kFiveStages);
  RunSummary target = base;
  base.run.options = {"--output=a", "--depth=3"};
  target.run.options = {"--depth=3", "--output=b"};
  EXPECT_THAT(Of({base}, {target}).warnings, testing::IsEmpty());
  target.run.options = {"--every=10"};
  EXPECT_THAT(Of({base}, {target}).warnings,
              testing::ElementsAre(testing::HasSubstr("--depth=3, the target with --every=10")));
}

}  // namespace
}  // namespace tracer::test
