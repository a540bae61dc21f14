#pragma once

#include <string>
#include <vector>

#include "report/rows.h"

namespace tracer {

// By FunctionId, for each function that was ever called or sampled: the shortest form of its name
// that tells it from the others.
std::vector<std::string> ShortLabels(const ReportRows& report);

// For samples in code with no name.
constexpr absl::string_view kUnknownCode = "[unknown]";
inline absl::string_view LabelOf(const std::vector<std::string>& labels, FunctionId id) {
  return id == kNoFunction ? kUnknownCode : labels[id];
}

// What was traced.
std::string TitleOf(const RunInfo& run);
// Its duration, and how much ran.
std::string DescribeRun(const ReportRows& report);

// The sign before a figure that is not exact.
absl::string_view MarkOf(Quality quality);
std::string MarkedTime(const Time& time);

// "file.c:12", without folders; empty if the line is not known.
std::string ShortSource(absl::string_view file, uint32_t line);

}  // namespace tracer
