// A trace in the formats of other tools.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "profile/stack_tree.h"
#include "report/rows.h"
#include "tracefile/stored_calls.h"

namespace tracer {

// What flame graphs, folded stacks and pprof show. An event is that of --sample-event.
enum class Weight { kTime, kEvent, kOffCpu };

struct ExportInput {
  const ReportRows& report;
  const StoredCalls& calls;
  std::string commit;  // For Perun.
  Weight weight = Weight::kTime;
  bool shows_waits = true;  // In timelines.
};

// Gets the output, piece by piece.
using Sink = std::function<absl::Status(absl::string_view)>;

// From the totals, with the cost of probes subtracted.
absl::Status ExportHtml(const ExportInput& input, const Sink& sink);
absl::Status ExportFlameGraph(const ExportInput& input, const Sink& sink);
absl::Status ExportFolded(const ExportInput& input, const Sink& sink);
absl::Status ExportPprof(const ExportInput& input, const Sink& sink);
absl::Status ExportCallgrind(const ExportInput& input, const Sink& sink);

// From single calls, with raw times.
absl::Status ExportPerfetto(const ExportInput& input, const Sink& sink);
absl::Status ExportChrome(const ExportInput& input, const Sink& sink);
absl::Status ExportPerun(const ExportInput& input, const Sink& sink);

}  // namespace tracer
