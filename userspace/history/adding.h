// Which files may enter the history, and what their user should be told.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "history/history.h"

namespace tracer {

struct Addition {
  bool is_trend = false;
  std::set<std::string> warnings;
};

// `files` are traces, or one saved trend. If a trace is incomplete, none is stored.
absl::StatusOr<Addition> AddToHistory(const History& history, const std::string& workload,
                                      const Revision& revision,
                                      const std::vector<std::string>& files);

}  // namespace tracer
