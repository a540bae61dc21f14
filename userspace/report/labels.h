#pragma once

#include <set>
#include <string>
#include <vector>

#include "report/rows.h"

namespace tracer {

// By FunctionId, for each function that was ever called or sampled: the shortest form of its name
// that tells it from the others.
std::vector<std::string> ShortLabels(const ReportRows& report);

// "strlen (from parse)", with brief names. `caller` may be empty.
std::string NameWithCaller(const std::string& name, const std::string& caller);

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
absl::string_view MarkOf(const Time& time);
std::string MarkedTime(const Time& time);

// Marks figures, and remembers which signs need explaining.
class Marks {
 public:
  std::string Show(const Time& time);
  std::string ShowCount(uint64_t count, Quality quality);
  // One line; empty if all was exact.
  std::string Legend() const;

 private:
  std::set<absl::string_view> used_;
};

// "file.c:12", without folders; empty if the line is not known.
std::string ShortSource(absl::string_view file, uint32_t line);

}  // namespace tracer
