// Which rows a report has, and in what order. The same for every format.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "profile/call_times.h"
#include "profile/call_tree.h"
#include "profile/figures.h"
#include "profile/profile.h"

namespace tracer {

enum class View {
  kFlat,
  kTree,
  kLines,
  kGraph,
  kSlowest,
  kValues,
  kHistogram,
  kCallers,
  kProcessTree,
  kWaits,
  kThreads,
  kProcesses,
  kCommands
};
enum class SortKey {
  kSelf,
  kCpu,
  kSamples,
  kExclusive,
  kInclusive,
  kInclusiveOrTotal,  // The second for a function without probes.
  kCalls,
  kName,
  kP50,
  kP99,
  kMax
};

struct ReportOptions {
  View view = View::kFlat;
  // By default CPU time in the flat view, inclusive time in the tree and the graph, else self time.
  std::optional<SortKey> sort;
  std::optional<size_t> limit;  // In a view of threads, for each group of them.
  std::vector<std::string> patterns;
  bool with_uncalled = false;

  bool splits_by_thread() const { return view >= View::kThreads; }
};

// How it was probed. "sampled" is the released name for timing only every Nth call.
inline const char* StateOf(const FunctionInfo& function) {
  if (function.unprobed) return "unprobed";
  if (function.throttled_at_ns) return "throttled";
  return function.every > 1 || function.sparse_since_ns ? "sampled" : "exact";
}

// Otherwise the times of its first few calls would only mislead a reader.
inline bool KeptItsProbes(const FunctionInfo& function) {
  return !function.unprobed && !function.throttled_at_ns;
}

template <typename Row>
struct Listing {
  std::vector<Row> rows;
  size_t beyond_limit = 0;
};

// One thread, one process, or all processes of one command.
struct ThreadListing {
  std::optional<uint32_t> pid;
  std::optional<uint32_t> tid;
  std::string name;  // The thread's, or else the command's.
  std::string command;
  std::string host;  // Only in a trace merged from several.
  Figures total;     // Over all its functions; only calls and exclusive time add up.
  Listing<ThreadFunction> functions;
  absl::flat_hash_map<FunctionId, Figures> raw;
};

// Those that the run began with, then those in which a probe was hit.
std::vector<uint32_t> PidsOf(const Profile& profile);

// Every spelling by which a pattern may name the function.
std::vector<std::string> SpellingsOf(const FunctionInfo& function);

class ReportRows {
 public:
  // `profile` must outlive this.
  ReportRows(const Profile& profile, ReportOptions options);

  const Profile& profile() const { return profile_; }
  const ReportOptions& options() const { return options_; }
  // With the cost of probes subtracted, and without.
  const ProfileFigures& figures() const { return figures_; }
  // Worked out at the first call, since most views need none.
  const ProfileFigures& raw_figures() const;
  const FunctionFigures& Of(FunctionId id) const { return figures_.functions[id]; }
  // The first is also true of one that samples found only as a caller.
  bool WasSeen(FunctionId id) const;
  bool HasOwnFigures(FunctionId id) const { return Of(id).calls > 0 || Of(id).self.ns > 0U; }
  // Its inclusive time, or what samples show of that where it has no probes.
  Time InclusiveOrTotal(FunctionId id) const;
  bool IsWanted(FunctionId id) const { return wanted_[id]; }
  // What the sampler found in other functions under a context, the most first.
  std::vector<SampledPart> SampledUnder(ContextId context) const;
  const std::optional<Latencies>& LatenciesOf(FunctionId id) const { return latencies_[id]; }

  // In other views than the flat one this is every function, so that their ids resolve.
  Listing<FunctionId> Functions() const;
  // Those that the patterns ask for, with no limit.
  std::vector<FunctionId> WantedFunctions() const;
  Listing<TreeRow> Tree() const;
  const StackTree& Stacks() const { return figures_.stacks; }
  // Between different functions, counted or else sampled. The most time first.
  std::vector<Edge> Edges() const;
  Listing<LineSamples> Lines() const;
  std::vector<ThreadListing> Threads() const;
  // Whether a limit or a filter left functions out of Functions().
  bool IsPartial() const;
  // The hits of each USDT probe that was recorded, by its name.
  std::map<std::string, std::pair<uint64_t, Quality>> EventCounts() const;
  bool ComesFirst(FunctionId a, const Figures& of_a, FunctionId b, const Figures& of_b) const;

 private:
  const Profile& profile_;
  ReportOptions options_;
  ProfileFigures figures_;
  mutable std::optional<ProfileFigures> raw_figures_;
  std::vector<std::optional<Latencies>> latencies_;
  std::vector<bool> wanted_;
};

}  // namespace tracer
