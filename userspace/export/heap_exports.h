// A heap in the formats of other tools. Each is made beside the same format of a profile.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "report/heap_report.h"

namespace tracer {

std::string HeapAsHtml(const HeapReport& report);
// Weighted by the figure to sort by.
std::string HeapAsFolded(const HeapReport& report);
// With the sample types of Go's heap profiles.
absl::StatusOr<std::string> HeapAsPprof(const HeapReport& report);

}  // namespace tracer
