#include "analysis/growth.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "absl/strings/str_join.h"
#include "analysis/order_method.h"
#include "experiment/sizes.h"

namespace tracer::test {
namespace {

std::vector<CostAt> PointsOf(const std::function<double(double)>& cost, double first = 100) {
  std::vector<CostAt> points;
  for (int doublings = 0; doublings <= 6; ++doublings)
    points.push_back({first * (1 << doublings), cost(first * (1 << doublings))});
  return points;
}

TEST(GrowthTest, NamesTheModelOfExactCountsAndOfNoisyTimes) {
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp): the same noise each time.
  std::normal_distribution<double> noise(1, 0.04);
  for (const auto& [name, cost] :
       std::vector<std::pair<std::string, std::function<double(double)>>>{
           {"constant", [](double) { return 7; }},
           {"log n", [](double n) { return std::log2(n) - 3; }},
           {"n", [](double n) { return 3 * n + 500; }},
           {"n log n", [](double n) { return n * std::log2(n) - n; }},
           {"n^2", [](double n) { return n * (n - 1) / 2; }},
           {"n^3", [](double n) { return n * n * n / 6 + n; }},
           {"exponential", [](double n) { return std::pow(1.005, n); }}}) {
    EXPECT_EQ(NameOf(FitGrowth(PointsOf(cost), CostKind::kCount)->model), name);
    int right = 0;
    for (int trial = 0; trial < 100; ++trial) {
      const auto noisy = [&, &cost = cost](double n) { return cost(n) * noise(random); };
      right += NameOf(FitGrowth(PointsOf(noisy), CostKind::kTime)->model) == name ? 1 : 0;
    }
    EXPECT_GE(right, 90) << name;
  }
}

// The figures are those of Python's statistics.linear_regression and correlation, on the
// logarithms.
TEST(GrowthTest, PowerLawIsTheLeastSquaresLine) {
  const GrowthFit fit = FitGrowth({{1, 2}, {2, 9}, {4, 30}, {8, 140}}, CostKind::kTime).value();
  EXPECT_NEAR(fit.exponent, 2.0125, 1e-4);
  EXPECT_NEAR(fit.r2, 0.99789, 1e-5);
  EXPECT_NEAR(fit.margin, 0.282, 1e-3);
  EXPECT_FALSE(fit.IsPoor());
  EXPECT_TRUE(FitGrowth({{1, 50}, {2, 1}, {4, 90}, {8, 3}}, CostKind::kTime)->IsPoor());
  EXPECT_FALSE(FitGrowth({{1, 0}, {2, 1}, {2, 1}, {4, 2}}, CostKind::kCount));
}

// The figures are Python's again, with the points repeated 30, 75, 135 and 148 times.
TEST(GrowthTest, PointsOfFewSamplesWeighLessAlsoAfterSaving) {
  Trend trend{.largest_size = 8, .predicted_size = 80};
  trend.functions.push_back(
      {.name = "f",
       .time = FitGrowth({{1, 25e3}, {2, 100e3}, {4, 900e3}, {8, 7400e3}}, CostKind::kTime, 1e3)});
  for (const Trend& each : {trend, ReadTrend(TrendAsJson(trend)).value()}) {
    EXPECT_NEAR(each.functions[0].time->exponent, 2.9071, 1e-4);
    EXPECT_NEAR(each.functions[0].time->r2, 0.99339, 1e-5);
  }
}

TEST(GrowthTest, FitThatMissesTheLargestSizeIsPoor) {
  const auto bends_at_the_end = [](double n) { return n < 6400 ? n : 3 * n; };
  EXPECT_TRUE(FitGrowth(PointsOf(bends_at_the_end), CostKind::kTime)->IsPoor());
}

TEST(GrowthTest, NoiseInShortTimesDoesNotHideTheCulprit) {
  Trend trend{.largest_size = 4000, .predicted_size = 40000};
  const auto add = [&trend](const std::string& name, const std::vector<CostAt>& points) {
    trend.functions.push_back({.name = name,
                               .time = FitGrowth(points, CostKind::kTime),
                               .largest_ns = points.back().cost});
  };
  add("one slow run", {{250, 3e6}, {500, 3.1e6}, {1000, 2.9e6}, {2000, 3.2e6}, {4000, 9e6}});
  add("three short times", {{1000, 21e3}, {2000, 35e3}, {4000, 105e3}});
  add("culprit", {{250, 2e6}, {500, 9e6}, {1000, 30e6}, {2000, 130e6}, {4000, 490e6}});
  RankByPrediction(trend);
  EXPECT_EQ(trend.functions[0].name, "culprit");
  for (const FunctionTrend& function : trend.functions)
    EXPECT_EQ(function.is_superlinear, function.name == "culprit") << function.name;
}

TEST(GrowthTest, OrderAndAreaDecideAComparison) {
  const auto trend_with = [](const std::function<double(double)>& time_ns, double speed = 1) {
    Trend trend{.largest_size = 6400, .predicted_size = 64000};
    for (const std::string name : {"a", "b", "c", "d"}) {
      const auto scaled = [&](double n) { return speed * (name == "a" ? time_ns(n) : 1e5 * n); };
      trend.functions.push_back({.name = name,
                                 .time = FitGrowth(PointsOf(scaled), CostKind::kTime),
                                 .largest_ns = scaled(6400)});
    }
    RankByPrediction(trend);
    return ReadTrend(TrendAsJson(trend)).value();
  };
  const auto linear = [](double factor) { return [factor](double n) { return factor * 1e5 * n; }; };
  const auto label_of_a = [&](const Trend& target, Verdict verdict) {
    const Comparison result = CompareOrders(trend_with(linear(1)), target, {}).value();
    EXPECT_EQ(result.verdict, verdict);
    return std::ranges::find(result.changes, "a", &Change::name)->label;
  };
  // It is no slower yet at any size that was measured.
  EXPECT_EQ(label_of_a(trend_with([](double n) { return 10 * n * n; }), Verdict::kRegression),
            Label::kSevereDegradation);
  EXPECT_EQ(label_of_a(trend_with(linear(1.3)), Verdict::kRegression), Label::kDegradation);
  EXPECT_EQ(label_of_a(trend_with(linear(1.15)), Verdict::kNoRegression), Label::kMaybeDegradation);
  EXPECT_EQ(label_of_a(trend_with(linear(0.5)), Verdict::kNoRegression), Label::kOptimization);
  EXPECT_EQ(label_of_a(trend_with(linear(1), 1.4), Verdict::kNoRegression), Label::kNoChange);
}

TEST(GrowthTest, SteadyCallsDoNotNameTheOrderOfATimeThatFitsPoorly) {
  Trend trend{.largest_size = 4000, .predicted_size = 40000};
  trend.functions.push_back(
      {.name = "f",
       .calls = FitGrowth(PointsOf([](double /*n*/) { return 1; }), CostKind::kCount),
       .time = FitGrowth({{250, 2e6}, {500, 20e6}, {1000, 20e6}, {2000, 250e6}, {4000, 490e6}},
                         CostKind::kTime)});
  ASSERT_TRUE(trend.functions[0].time->IsPoor());
  EXPECT_EQ(CompareOrders(trend, trend, {}).value().changes.at(0).orders[1], "");
}

TEST(GrowthTest, SizesComeFromRangesAndLists) {
  const auto values_of = [](const std::string& text) {
    const absl::StatusOr<Variation> variation = ParseVariation(text);
    if (!variation.ok()) return std::string(variation.status().message());
    return absl::StrJoin(variation->inputs, " ",
                         [](std::string* out, const SizedInput& input) { *out += input.value; });
  };
  EXPECT_EQ(values_of("n=1000..8000:x2"), "1000 2000 4000 8000");
  EXPECT_EQ(values_of("n=10..35:+10"), "10 20 30");
  EXPECT_EQ(values_of("n=4..9:x1.5"), "4 6 9");
  EXPECT_EQ(values_of("n=50, 1..2,2"), "1 2 50");
  EXPECT_THAT(values_of("n=5,5,6"), testing::HasSubstr("at least 3 different sizes"));
  EXPECT_THAT(values_of("n=1..9:x1"), testing::HasSubstr("makes them grow"));
  EXPECT_THAT(values_of("n=1..999999:+1"), testing::HasSubstr("over 200"));
  EXPECT_EQ(values_of("n=1k,1.5k,2M"), "1000 1500 2000000");
  EXPECT_EQ(values_of("n=1k..3k:+1k"), "1000 2000 3000");
  EXPECT_THAT(values_of("n=1q,2q,4q"), testing::HasSubstr("'1q' is neither"));
  EXPECT_THAT(values_of("n=1,500"), testing::HasSubstr("is ambiguous"));
  EXPECT_THAT(values_of("n=1,500,2,500"), testing::HasSubstr("is ambiguous"));
  EXPECT_THAT(values_of("1..8"), testing::HasSubstr("a name and ="));
}

}  // namespace
}  // namespace tracer::test
