// What `tracer heap` prints.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "profile/heap_figures.h"
#include "report/table.h"

namespace tracer {

struct HeapReport {
  const Profile& profile;
  const HeapFigures& figures;
  std::optional<HeapFigure> sort;  // By default the text has one list by peak, and one by count.
  std::optional<size_t> limit;     // Of each list.
};

std::string HeapAsText(const HeapReport& report, const TextStyle& style);
Json HeapAsJson(const HeapReport& report);

// How the figures were measured, and what they lack.
std::vector<std::string> NotesOnHeap(const Profile& profile, const HeapFigures& figures);
// One sentence with the totals.
std::string DescribeHeap(const HeapFigures& figures);
// The innermost function first, without the layers of the runtime and the standard library.
std::string DescribeHeapStack(HeapStack stack, const std::vector<std::string>& labels);
// What happened, and then a line for each place that has a part in it.
std::vector<std::string> DescribeHeapError(const FoundHeapError& error,
                                           const std::vector<std::string>& labels);
// "12 KiB", or "1,200".
std::string FormatHeapFigure(const HeapFigure& figure, uint64_t value);
// By FunctionId.
std::vector<std::string> BriefNames(const Profile& profile);

}  // namespace tracer
