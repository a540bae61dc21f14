// How a cost grows with the size of the input, after Goldsmith, Aiken and Wilkerson.
#pragma once

#include <optional>
#include <vector>

namespace tracer {

// From the slowest growth to the fastest.
enum class GrowthModel {
  kConstant,
  kLogarithmic,
  kLinear,
  kLinearithmic,
  kQuadratic,
  kCubic,
  kExponential
};

const char* NameOf(GrowthModel model);

struct CostAt {
  double size = 0;
  double cost = 0;
};

// A count repeats exactly, so the least departure from a model tells against it.
enum class CostKind { kCount, kTime };

struct GrowthFit {
  std::vector<CostAt> points;  // By size.
  double sample_cost = 0;      // What one clock sample adds to a point; 0 if none is sampled.

  // cost = coefficient * size ^ exponent, as a line in log-log space.
  double coefficient = 0;
  double exponent = 0;
  double margin = 0;  // Of the exponent, at 95%.
  double r2 = 0;
  double mean_relative_error = 0;

  // cost = constant + factor * the model's term, or for an exponential constant * e ^ (factor *
  // size).
  GrowthModel model = GrowthModel::kConstant;
  double constant = 0;
  double factor = 0;
  double model_error = 0;  // Mean, and relative.

  double PowerLawAt(double size) const;
  double ModelAt(double size) const;
  bool IsPoor() const;
};

constexpr size_t kFewestSizes = 3;

// Nothing unless that many different sizes have a cost above zero.
std::optional<GrowthFit> FitGrowth(std::vector<CostAt> points, CostKind kind,
                                   double sample_cost = 0);

}  // namespace tracer
