#pragma once

#include <string>

#include "analysis/trend.h"
#include "report/table.h"

namespace tracer {

std::string TrendAsText(const Trend& trend, size_t limit, const TextStyle& style);

}  // namespace tracer
