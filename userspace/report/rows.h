// Which rows a report has, and in what order. The same for every format.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "profile/call_tree.h"
#include "profile/figures.h"
#include "profile/profile.h"
#include "profile/stack_tree.h"

namespace tracer {

enum class View {
  kFlat,
  kTree,
  kLines,
  kGraph,
  kSlowest,
  kValues,
  kHistogram,
  kThreads,
  kProcesses,
  kCommands
};
enum class SortKey { kSelf, kCpu, kExclusive, kInclusive, kCalls, kName, kP50, kP99, kMax };

struct ReportOptions {
  View view = View::kFlat;
  std::optional<SortKey>
      sort;  // By default inclusive time in the tree and the graph, otherwise self time.
  std::optional<size_t> limit;  // In a view of threads, for each group of them.
  std::vector<std::string> patterns;
  bool with_uncalled = false;

  bool splits_by_thread() const { return view >= View::kThreads; }
};

// Of the calls whose end was seen.
struct Latencies {
  uint64_t min_ns = 0;
  uint64_t p50_ns = 0;
  uint64_t p90_ns = 0;
  uint64_t p99_ns = 0;
  uint64_t max_ns = 0;
};

// As JSON and CSV name them.
constexpr std::array<std::pair<const char*, uint64_t Latencies::*>, 5> kLatencyFields = {{
    {"min_ns", &Latencies::min_ns},
    {"p50_ns", &Latencies::p50_ns},
    {"p90_ns", &Latencies::p90_ns},
    {"p99_ns", &Latencies::p99_ns},
    {"max_ns", &Latencies::max_ns},
}};

// How it was probed.
inline const char* StateOf(const FunctionInfo& function) {
  if (function.unprobed) return "unprobed";
  if (function.throttled_at_ns) return "throttled";
  return function.every > 1 ? "sampled" : "exact";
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
  const ProfileFigures& raw_figures() const { return raw_figures_; }
  const SelfTime& SelfTimeOf(FunctionId id) const { return self_times_[id]; }
  uint64_t total_self_ns() const { return total_self_ns_; }
  uint64_t unattributed_ns() const { return unattributed_ns_; }
  bool WasSeen(FunctionId id) const;
  bool IsWanted(FunctionId id) const { return wanted_[id]; }
  // What is left after subtracting is within the error of the probes' cost.
  bool IsTooShortToTime(FunctionId id) const;
  // What the sampler found in other functions under a context, the most first.
  const std::vector<ContextSamples>& SampledUnder(ContextId context) const;
  const std::optional<Latencies>& LatenciesOf(FunctionId id) const { return latencies_[id]; }

  // In other views than the flat one this is every function, so that their ids resolve.
  Listing<FunctionId> Functions() const;
  // Those that the patterns ask for, with no limit.
  std::vector<FunctionId> WantedFunctions() const;
  Listing<TreeRow> Tree() const;
  StackTree Stacks() const { return BuildStackTree(profile_, figures_, self_times_); }
  Listing<LineSamples> Lines() const;
  std::vector<ThreadListing> Threads() const;

 private:
  bool ComesFirst(FunctionId a, const Figures& of_a, FunctionId b, const Figures& of_b) const;

  const Profile& profile_;
  ReportOptions options_;
  ProfileFigures figures_;
  ProfileFigures raw_figures_;
  std::vector<SelfTime> self_times_;
  uint64_t unattributed_ns_ = 0;
  uint64_t total_self_ns_ = 0;
  absl::flat_hash_map<ContextId, std::vector<ContextSamples>> sampled_under_;
  std::vector<std::optional<Latencies>> latencies_;
  std::vector<bool> wanted_;
};

}  // namespace tracer
