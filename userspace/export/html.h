// Results other than a profile, each as one page that needs nothing else.
#pragma once

#include <string>

#include "analysis/commit_series.h"
#include "analysis/comparison.h"
#include "analysis/trend.h"

namespace tracer {

std::string ComparisonAsHtml(const Comparison& comparison);
std::string CommitsAsHtml(const CommitSeries& series);
std::string TrendAsHtml(const Trend& trend, size_t limit);

}  // namespace tracer
