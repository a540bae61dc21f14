// The history of functions, for people and for programs.
#pragma once

#include <string>

#include "analysis/commit_series.h"
#include "base/json.h"
#include "report/table.h"

namespace tracer {

// A table for each of the functions, or else one for the whole run.
std::string CommitsAsText(const CommitSeries& series, bool by_function, const TextStyle& style);
Json CommitsAsJson(const CommitSeries& series);

}  // namespace tracer
