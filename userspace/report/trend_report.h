#pragma once

#include <string>

#include "analysis/trend.h"
#include "report/table.h"

namespace tracer {

// "n^2", with "?" for a poor fit, and "2.01 ±0.05". Both are "-" without a fit.
std::string DescribeModel(const std::optional<GrowthFit>& fit);
std::string DescribeExponent(const std::optional<GrowthFit>& fit);
std::string TrendLabel(const FunctionTrend& function);
std::vector<FunctionTrend> TrendRowsForPeople(const Trend& trend);
constexpr size_t kLoopsForPeople = 3;  // Of each function.
std::string PlaceOf(const LoopTrend& loop);

// Empty if the whole run has no fit.
std::string DescribeWholeTrend(const Trend& trend);
// A sentence for each way in which some of the rows grow too fast.
std::vector<std::string> DescribeCulprits(absl::Span<const FunctionTrend> rows);
constexpr const char* kNoCulprit =
    "No function is seen to grow worse than n log n, or faster than the program.";

std::string TrendAsText(const Trend& trend, size_t limit, const TextStyle& style);

}  // namespace tracer
