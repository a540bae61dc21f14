#include "analysis/growth.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "analysis/statistics.h"

namespace tracer {
namespace {

struct Line {
  double intercept = 0;
  double slope = 0;
  double spread = 0;  // The weighted sum of squares of x about its mean.
};

// By least squares. `describe` gives a point's x, y and weight.
template <typename Describe>
Line FitLine(const std::vector<CostAt>& points, Describe describe) {
  double all = 0;
  double mean_x = 0;
  double mean_y = 0;
  for (const CostAt& point : points) {
    const auto [x, y, weight] = describe(point);
    all += weight;
    mean_x += (x - mean_x) * weight / all;
    mean_y += (y - mean_y) * weight / all;
  }
  Line line;
  for (const CostAt& point : points) {
    const auto [x, y, weight] = describe(point);
    line.spread += weight * (x - mean_x) * (x - mean_x);
    line.slope += weight * (x - mean_x) * (y - mean_y);
  }
  line.slope = line.spread > 0 ? line.slope / line.spread : 0;
  line.intercept = mean_y - line.slope * mean_x;
  return line;
}

double TermOf(GrowthModel model, double size) {
  const double log = std::log2(size);
  const std::array terms = {0.0, log, size, size * log, size * size, size * size * size};
  return terms[static_cast<size_t>(model)];
}

template <typename Predict>
double MeanRelativeError(const std::vector<CostAt>& points, Predict predict) {
  double sum = 0;
  for (const auto& [size, cost] : points) sum += std::abs(predict(size) / cost - 1);
  return sum / static_cast<double>(points.size());
}

void FitPowerLaw(GrowthFit& fit) {
  // Chance moves a count of n samples by 1/sqrt(n), which at 100 equals the usual timing noise.
  const auto weight_of = [&fit](double cost) { return 1 / (1 + 100 * fit.sample_cost / cost); };
  const Line line = FitLine(fit.points, [&weight_of](const CostAt& point) {
    return std::array{std::log(point.size), std::log(point.cost), weight_of(point.cost)};
  });
  fit.coefficient = std::exp(line.intercept);
  fit.exponent = line.slope;
  double unexplained = 0;
  for (const auto& [size, cost] : fit.points)
    unexplained += weight_of(cost) * std::pow(std::log(cost / fit.PowerLawAt(size)), 2);
  const double explained = line.slope * line.slope * line.spread;
  constexpr double kRoundingError = 1e-20;
  fit.r2 = unexplained < kRoundingError ? 1 : explained / (explained + unexplained);
  const auto freedom = static_cast<double>(fit.points.size() - 2);
  fit.margin = Estimate{line.slope, unexplained / freedom / line.spread, freedom}.Margin(0.05);
  fit.mean_relative_error =
      MeanRelativeError(fit.points, [&fit](double size) { return fit.PowerLawAt(size); });
}

// Weighted so that the errors are relative ones, as timing noise is.
void FitModel(GrowthModel model, bool with_constant, GrowthFit& fit) {
  fit.model = model;
  if (model == GrowthModel::kExponential) {
    const Line line = FitLine(fit.points, [](const CostAt& point) {
      return std::array{point.size, std::log(point.cost), 1.0};
    });
    std::tie(fit.constant, fit.factor) = std::pair(std::exp(line.intercept), line.slope);
  } else if (with_constant) {
    const Line line = FitLine(fit.points, [model](const CostAt& point) {
      return std::array{TermOf(model, point.size), point.cost, 1 / (point.cost * point.cost)};
    });
    std::tie(fit.constant, fit.factor) = std::pair(line.intercept, line.slope);
  } else {
    double ratios = 0;
    double squares = 0;
    for (const auto& [size, cost] : fit.points) {
      ratios += TermOf(model, size) / cost;
      squares += std::pow(TermOf(model, size) / cost, 2);
    }
    std::tie(fit.constant, fit.factor) = std::pair(0, ratios / squares);
  }
  fit.model_error =
      MeanRelativeError(fit.points, [&fit](double size) { return fit.ModelAt(size); });
}

// Schwarz's criterion, on relative errors; the lower the better. Infinite for a fit that makes no
// sense.
double ScoreOf(const GrowthFit& fit, bool with_constant, CostKind kind) {
  const bool is_time = kind == CostKind::kTime;
  const double least_error = is_time ? 0.03 : 0.0001;
  const double first = fit.ModelAt(fit.points.front().size);
  // A drift that noise could make is no growth, and a start-up cost is never negative.
  const double least_growth = is_time ? 1.5 : 1;
  if (fit.model != GrowthModel::kConstant &&
      (!(first > 0) || !(fit.ModelAt(fit.points.back().size) > least_growth * first) ||
       (is_time && fit.constant < 0 && fit.model != GrowthModel::kLogarithmic))) {
    return HUGE_VAL;
  }
  // One slow run at the largest size fits any steep curve, so a second point must bear it out.
  if (is_time && fit.model > GrowthModel::kLinearithmic &&
      !(fit.points[fit.points.size() - 2].cost > least_growth * first)) {
    return HUGE_VAL;
  }
  const auto count = static_cast<double>(fit.points.size());
  double squares = 0;
  for (const auto& [size, cost] : fit.points) squares += std::pow(fit.ModelAt(size) / cost - 1, 2);
  const int parameters = with_constant && fit.model != GrowthModel::kConstant ? 2 : 1;
  return count * std::log(squares / count + least_error * least_error) +
         2 * parameters * std::log(count);
}

}  // namespace

const char* NameOf(GrowthModel model) {
  constexpr std::array kNames = {"constant", "log n", "n", "n log n", "n^2", "n^3", "exponential"};
  return kNames[static_cast<size_t>(model)];
}

double GrowthFit::PowerLawAt(double size) const { return coefficient * std::pow(size, exponent); }

double GrowthFit::ModelAt(double size) const {
  return model == GrowthModel::kExponential ? constant * std::exp(factor * size)
                                            : constant + factor * TermOf(model, size);
}

bool GrowthFit::IsPoor() const {
  constexpr double kLargestError = 0.2;
  constexpr double kLargestMargin = 0.5;
  // Where even growth itself is in doubt, only a count can fit its model well enough.
  constexpr double kExactError = 0.001;
  // Predictions start from the largest size, and a mean hides one miss.
  const auto [size, cost] = points.back();
  const double last_error =
      std::min(std::abs(ModelAt(size) / cost - 1), std::abs(PowerLawAt(size) / cost - 1));
  return std::min(model_error, mean_relative_error) > kLargestError ||
         last_error > 2 * kLargestError ||
         (margin > kLargestMargin &&
          model_error > (margin > exponent ? kExactError : kLargestError / 10));
}

std::optional<GrowthFit> FitGrowth(std::vector<CostAt> points, CostKind kind, double sample_cost) {
  std::erase_if(points, [](const CostAt& point) { return !(point.size > 0 && point.cost > 0); });
  std::ranges::sort(points, {}, &CostAt::size);
  std::set<double> sizes;
  for (const CostAt& point : points) sizes.insert(point.size);
  if (sizes.size() < kFewestSizes) return std::nullopt;
  GrowthFit fit{std::move(points), sample_cost};
  FitPowerLaw(fit);
  GrowthFit best;
  double best_score = HUGE_VAL;
  for (int index = 0; index <= static_cast<int>(GrowthModel::kExponential); ++index) {
    const auto model = static_cast<GrowthModel>(index);
    for (const bool with_constant : {true, false}) {
      if (!with_constant && (model == GrowthModel::kConstant || model == GrowthModel::kExponential))
        continue;
      FitModel(model, with_constant, fit);
      const double score = ScoreOf(fit, with_constant, kind);
      if (score < best_score || best.points.empty())
        std::tie(best, best_score) = std::tie(fit, score);
    }
  }
  return best;
}

}  // namespace tracer
