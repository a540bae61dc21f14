// Lining up the functions of two builds, each on one measure that all runs share.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "analysis/run_summary.h"

namespace tracer {

// Indexes of what comes in pairs.
enum Side : size_t { kBase, kTarget };

// The name that all builds give a function: demangled, without symbol version or clone suffix.
std::string StableName(absl::string_view name);

// One function in the runs of one side.
struct Series {
  std::vector<double> busy_ns;  // By run. Only this part depends on the machine's speed.
  std::vector<double> waiting_ns;
  std::vector<double> calls;  // Empty unless every run counted them.
  bool calls_are_whole = true;
  bool seen = false;
  double total_cpu_ns = 0;  // The mean, with all beneath it.

  std::vector<double> TimesNs() const;
  void AddTimes(const Series& other);
};

enum class Measure {
  kExclusive,
  kSamples,  // Its own clock samples, and its waiting.
  kNone,     // It was throttled, and there are no samples.
};

struct MatchedFunction {
  std::string name;
  std::string module;
  std::string source_file;
  uint32_t source_line = 0;
  Measure measure = Measure::kExclusive;
  bool is_probed = false;
  // If it has no probes: by how much its mean CPU time under each caller grew.
  std::map<std::string, double> growth_ns_by_caller;
  std::array<Series, 2> sides;
  // For a function of one side only: its nearest caller that both have. Inlining and renaming only
  // move time among the functions of one host.
  std::optional<size_t> host;

  bool IsOnBothSides() const { return sides[kBase].seen && sides[kTarget].seen; }
};

struct MatchedRuns {
  std::vector<MatchedFunction> functions;
  std::array<Series, 2> whole;
  double sample_period_ns = 0;
};

// Leaves in each run only the functions that every partial one lists. The others may have been left
// out, rather than be absent.
void KeepCommonFunctions(absl::Span<RunSummary> runs);

MatchedRuns MatchRuns(absl::Span<const RunSummary> base, absl::Span<const RunSummary> target);

}  // namespace tracer
