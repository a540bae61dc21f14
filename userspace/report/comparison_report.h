// A comparison for people, for programs, for a pull request, and for a CI server.
#pragma once

#include <string>
#include <vector>

#include "analysis/comparison.h"
#include "base/json.h"
#include "report/table.h"

namespace tracer {

std::string ComparisonAsText(const Comparison& comparison, const TextStyle& style);
std::string ComparisonAsMarkdown(const Comparison& comparison);
std::string ComparisonAsJunit(const Comparison& comparison);
Json ComparisonAsJson(const Comparison& comparison);

// The verdict as a sentence.
std::string DescribeVerdict(const Comparison& comparison);

// "1,200", ">1,200", or "-".
std::string FormatCalls(const CallCount& count);
// The function's source line, or else its module.
std::string WhereIs(const Change& change);
Json QualityOf(const CallCount& count);

}  // namespace tracer
