// Reading runs from traces, JSON reports, and folders of them.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "analysis/trend.h"

namespace tracer {

// A file is itself. A folder gives its *.trace files, or without any its *.json files, in order.
absl::StatusOr<std::vector<std::string>> FilesOfRuns(const std::string& path);
absl::StatusOr<std::vector<std::string>> FilesOfAllRuns(const std::vector<std::string>& paths);

// Nothing if the file contains no trend at all.
absl::StatusOr<std::optional<Trend>> ReadTrendFile(const std::string& path);

absl::StatusOr<RunSummary> ReadRun(const std::string& path);
absl::StatusOr<std::vector<RunSummary>> ReadRuns(const std::string& path);

// Merged. Nothing unless the path is a trace of the heap, or a folder of those.
std::optional<Profile> ReadHeapOfRuns(const std::string& path);

}  // namespace tracer
