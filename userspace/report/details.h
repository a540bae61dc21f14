// The views of a report that are no single table.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/json.h"
#include "report/labels.h"
#include "report/rows.h"
#include "report/table.h"
#include "tracefile/stored_calls.h"

namespace tracer {

struct Details {
  std::string text;
  std::string legend;
  const char* json_member = nullptr;  // For the rows, unless the report has them anyway.
  Json rows = Json::array();
  std::vector<std::string> csv_columns;  // Members of the rows.
  Marks marks;                           // Those in the text.
};

absl::StatusOr<Details> SlowestCalls(const ReportRows& report, const StoredCalls& calls,
                                     const TextStyle& style);
absl::StatusOr<Details> FrequentValues(const ReportRows& report, const StoredCalls& calls,
                                       const TextStyle& style);
// People get only the first few rows, unless there is a limit.
Details RankedWaits(const ReportRows& report, const TextStyle& style, bool is_for_people);
Details Histograms(const ReportRows& report, const TextStyle& style);
Details CallTreeAsText(const ReportRows& report, const TextStyle& style);
Details CallersOfFunctions(const ReportRows& report, const TextStyle& style);
Details ProcessTree(const ReportRows& report, const TextStyle& style);
Details CallGraphBlocks(const ReportRows& report, const TextStyle& style);

struct Bucket {
  uint64_t from_ns = 0;
  uint64_t below_ns = 0;
  uint64_t calls = 0;
};

// In steps of 1, 2, 5, 10..., from the shortest call to the longest.
std::vector<Bucket> BucketsOf(const ReportRows& report, FunctionId function);

}  // namespace tracer
