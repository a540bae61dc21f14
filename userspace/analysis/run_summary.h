// What a comparison needs of one run, whether that comes from a trace or from a JSON report.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/json.h"
#include "profile/profile.h"
#include "profile/stack_tree.h"

namespace tracer {

// Its times leave out that in which a thread was runnable, which says nothing of the code.
struct FunctionSummary {
  std::string name;
  std::string module;
  std::string build_id;
  std::string source_file;
  uint32_t source_line = 0;
  bool unprobed = false;
  bool throttled = false;  // Or sparse: most of its calls were not timed.
  std::optional<uint64_t> calls;
  bool calls_are_whole = true;  // Otherwise there were at least that many.
  uint64_t exclusive_ns = 0;
  bool exclusive_is_whole = true;  // Otherwise it is a bound.
  uint64_t raw_exclusive_ns = 0;
  uint64_t self_ns = 0;
  uint64_t cpu_ns = 0;  // From clock samples.
  uint64_t waiting_ns = 0;
  uint64_t total_cpu_ns = 0;
  std::map<std::string, uint64_t> cpu_ns_by_caller;  // See DivideAmongCallers.
  std::vector<size_t> callers;  // Indexes of functions, the one with the most time in it first.
};

struct RunSummary {
  RunInfo run;
  uint64_t sample_period_ns = 0;           // 0 without clock samples.
  std::vector<FunctionSummary> functions;  // Those that were called or sampled.
  StackTree stacks;  // With indexes of those, in place of ids. A JSON report has none.
  // Of the functions that are only in `stacks`. Their indexes follow those of `functions`.
  std::vector<std::string> other_names;
  bool is_partial = false;  // A limit or a filter left functions out.

  uint64_t TotalNs() const;
};

RunSummary Summarise(const Profile& profile);

// Of what `tracer report --format json` prints. A function needs only its name, module and
// exclusive_ns.
absl::StatusOr<RunSummary> SummariseReport(const Json& report);

}  // namespace tracer
