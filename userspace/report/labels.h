#pragma once

#include <string>
#include <vector>

#include "report/rows.h"

namespace tracer {

// By FunctionId, for each function that was called or sampled: the shortest form of its name that
// tells it from the others.
std::vector<std::string> ShortLabels(const ReportRows& report);

// "file.c:12", without folders; empty if the line is not known.
std::string ShortSource(absl::string_view file, uint32_t line);

}  // namespace tracer
