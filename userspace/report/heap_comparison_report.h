#pragma once

#include <string>

#include "analysis/heap_comparison.h"
#include "base/json.h"
#include "report/table.h"

namespace tracer {

std::string HeapComparisonAsText(const HeapComparison& comparison, const TextStyle& style);
Json HeapComparisonAsJson(const HeapComparison& comparison);

}  // namespace tracer
