#include "report/rows.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "absl/container/flat_hash_set.h"
#include "base/text.h"
#include "binary/demangle.h"
#include "profile/callers.h"

namespace tracer {
namespace {

template <typename Row>
Listing<Row> Limited(std::vector<Row> rows, std::optional<size_t> limit) {
  const size_t beyond = rows.size() - std::min(rows.size(), limit.value_or(rows.size()));
  rows.resize(rows.size() - beyond);
  return {std::move(rows), beyond};
}

uint64_t ValueOf(SortKey key, const Figures& figures, const std::optional<Latencies>& latencies) {
  // Threads have only exclusive times.
  const uint64_t exclusive_ns = figures.exclusive.ns.value_or(0);
  switch (key) {
    case SortKey::kCpu:
    case SortKey::kSamples:
      return figures.cpu.ns.value_or(exclusive_ns);
    case SortKey::kSelf:
      return figures.self.ns.value_or(exclusive_ns);
    case SortKey::kExclusive:
      return exclusive_ns;
    case SortKey::kInclusive:
    case SortKey::kInclusiveOrTotal:
      return figures.inclusive.ns.value_or(0);
    case SortKey::kCalls:
      return figures.calls;
    case SortKey::kP50:
      return latencies ? latencies->p50.ns.value_or(0) : 0;
    case SortKey::kP99:
      return latencies ? latencies->p99.ns.value_or(0) : 0;
    case SortKey::kMax:
      return latencies ? latencies->max.ns.value_or(0) : 0;
    case SortKey::kName:
      break;
  }
  return 0;
}

}  // namespace

std::vector<std::string> SpellingsOf(const FunctionInfo& function) {
  std::vector<std::string> spellings;
  for (const std::string& alias : function.aliases) {
    std::ranges::move(Spellings(alias), std::back_inserter(spellings));
  }
  std::ranges::move(Spellings(function.symbol), std::back_inserter(spellings));
  return spellings;
}

std::vector<uint32_t> PidsOf(const Profile& profile) {
  std::vector<uint32_t> pids = profile.run.pids;
  absl::flat_hash_set<uint32_t> seen(pids.begin(), pids.end());
  for (const Thread& thread : profile.threads) {
    if (seen.insert(thread.pid).second) pids.push_back(thread.pid);
  }
  return pids;
}

ReportRows::ReportRows(const Profile& profile, ReportOptions options)
    : profile_(profile),
      options_(std::move(options)),
      figures_(ComputeFigures(profile, Times::kLessProbeCost)),
      latencies_(profile.functions.size()),
      wanted_(profile.functions.size(), true) {
  for (const auto& [id, durations] : profile.measured.durations) {
    if (AreTypical(durations, Of(id))) latencies_[id] = ComputeLatencies(Of(id), durations);
  }
  for (FunctionId id = 0; id < wanted_.size() && !options_.patterns.empty(); ++id) {
    const std::vector<std::string> spellings = SpellingsOf(profile.functions[id]);
    wanted_[id] = std::ranges::any_of(options_.patterns, [&](const std::string& pattern) {
      return MatchesAny(pattern, spellings);
    });
  }
}

const ProfileFigures& ReportRows::raw_figures() const {
  if (!raw_figures_) raw_figures_ = ComputeFigures(profile_);
  return *raw_figures_;
}

bool ReportRows::WasSeen(FunctionId id) const {
  return HasOwnFigures(id) || Of(id).total.ns > 0U || Of(id).inclusive_events > 0;
}

Time ReportRows::InclusiveOrTotal(FunctionId id) const {
  const FunctionInfo& function = profile_.functions[id];
  if (KeptItsProbes(function)) return Of(id).inclusive;
  if (!profile_.samples.has_stacks() || Of(id).total.ns.value_or(0) == 0) return {};
  return {Of(id).total.ns, Quality::kEstimate};
}

bool ReportRows::IsPartial() const {
  size_t seen = 0;
  for (FunctionId id = 0; id < wanted_.size(); ++id) seen += HasOwnFigures(id) ? 1 : 0;
  const size_t listed =
      std::ranges::count_if(Functions().rows, [this](FunctionId id) { return HasOwnFigures(id); });
  return listed < seen || profile_.is_part_of_run;
}

std::vector<SampledPart> ReportRows::SampledUnder(ContextId context) const {
  std::vector<SampledPart> parts(
      std::ranges::lower_bound(figures_.sampled, context, {}, &SampledPart::context),
      std::ranges::upper_bound(figures_.sampled, context, {}, &SampledPart::context));
  std::erase_if(parts, [](const SampledPart& part) { return part.function == kNoFunction; });
  return parts;
}

std::vector<Edge> ReportRows::Edges() const {
  std::vector<Edge> edges = figures_.edges;
  absl::flat_hash_set<std::pair<FunctionId, FunctionId>> counted;
  for (const Edge& edge : edges) counted.emplace(edge.caller, edge.callee);
  for (const SampledEdge& edge : FindSampledEdges(profile_, Stacks())) {
    if (!counted.contains({edge.caller, edge.callee}))
      edges.push_back({edge.caller, edge.callee, 0, {edge.total_ns, Quality::kEstimate}});
  }
  std::erase_if(edges, [](const Edge& edge) { return edge.caller == edge.callee; });
  std::ranges::stable_sort(edges, std::greater(),
                           [](const Edge& edge) { return edge.inclusive.ns; });
  return edges;
}

Listing<LineSamples> ReportRows::Lines() const {
  std::vector<LineSamples> lines = profile_.samples.by_line;
  std::erase_if(lines, [this](const LineSamples& line) { return !wanted_[line.function]; });
  std::ranges::stable_sort(lines, std::greater(), &LineSamples::count);
  return Limited(std::move(lines), options_.limit);
}

std::map<std::string, std::pair<uint64_t, Quality>> ReportRows::EventCounts() const {
  std::map<std::string, std::pair<uint64_t, Quality>> counts;
  for (const auto& [probe, hits] : profile_.measured.events) {
    auto& [count, quality] = counts[profile_.functions[probe].name];
    count += hits;
    quality = Combine(quality, QualityOfCalls(profile_, probe));
  }
  return counts;
}

bool ReportRows::ComesFirst(FunctionId a, const Figures& of_a, FunctionId b,
                            const Figures& of_b) const {
  const bool by_callers = options_.view == View::kTree || options_.view == View::kGraph;
  const SortKey usual = options_.view == View::kFlat ? SortKey::kCpu : SortKey::kSelf;
  const SortKey key = options_.sort.value_or(by_callers ? SortKey::kInclusive : usual);
  const bool of_whole_functions = options_.view != View::kTree && !options_.splits_by_thread();
  const auto value_of = [&](FunctionId id, const Figures& figures) {
    uint64_t first = 0;
    if (of_whole_functions && key == SortKey::kSamples) first = Of(id).sampled_ns.value_or(0);
    if (of_whole_functions && key == SortKey::kInclusiveOrTotal)
      first = InclusiveOrTotal(id).ns.value_or(0);
    return std::pair(first, ValueOf(key, figures, latencies_[id]));
  };
  const auto value_a = value_of(a, of_a);
  const auto value_b = value_of(b, of_b);
  return std::tie(value_b, profile_.functions[a].name, a) <
         std::tie(value_a, profile_.functions[b].name, b);
}

Listing<FunctionId> ReportRows::Functions() const {
  const bool flat = options_.view == View::kFlat;
  // Asking for a function by name deserves the answer "0 calls".
  const bool with_uncalled = options_.with_uncalled || (flat && !options_.patterns.empty());
  std::vector<FunctionId> ids;
  for (FunctionId id = 0; id < wanted_.size(); ++id) {
    if (profile_.functions[id].kind == FunctionKind::kUsdt) continue;
    if ((wanted_[id] || !flat) && (with_uncalled || WasSeen(id))) ids.push_back(id);
  }
  // Whoever looks a function up by its name must find the one with the calls.
  absl::flat_hash_set<absl::string_view> names;
  const auto is_inlined = [this](FunctionId id) {
    return profile_.functions[id].kind == FunctionKind::kInlined;
  };
  for (const FunctionId id : ids) {
    if (!is_inlined(id)) names.insert(profile_.functions[id].name);
  }
  std::erase_if(ids, [&](FunctionId id) {
    return is_inlined(id) && names.contains(profile_.functions[id].name);
  });
  std::ranges::sort(ids, [this](FunctionId a, FunctionId b) {
    return ComesFirst(a, figures_.functions[a], b, figures_.functions[b]);
  });
  return Limited(std::move(ids), flat ? options_.limit : std::nullopt);
}

std::vector<FunctionId> ReportRows::WantedFunctions() const {
  std::vector<FunctionId> ids = Functions().rows;
  std::erase_if(ids, [this](FunctionId id) { return !wanted_[id]; });
  return ids;
}

Listing<TreeRow> ReportRows::Tree() const {
  const auto comes_first = [this](const TreeRow& a, const TreeRow& b) {
    return ComesFirst(a.function, a.figures, b.function, b.figures);
  };
  std::vector<TreeRow> rows =
      ListCallTree(profile_, figures_, comes_first,
                   [this](const TreeRow& row) { return wanted_[row.function]; });
  const size_t all = rows.size();
  if (!options_.limit || all <= *options_.limit) return {std::move(rows)};

  // Keep the heaviest rows. No row outweighs its parent here, so they still form a tree.
  std::vector<uint64_t> weight_at_level;
  std::vector<std::pair<uint64_t, ContextId>> ranked;
  for (const TreeRow& row : rows) {
    weight_at_level.resize(row.level);
    weight_at_level.push_back(std::min(row.figures.inclusive.ns.value_or(0),
                                       row.level == 0 ? UINT64_MAX : weight_at_level.back()));
    ranked.emplace_back(weight_at_level.back(), row.context);
  }
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.first; });
  std::vector<bool> kept(profile_.contexts.size());
  for (size_t i = 0; i < *options_.limit; ++i) kept[ranked[i].second] = true;
  rows = ListCallTree(profile_, figures_, comes_first,
                      [&kept](const TreeRow& row) { return kept[row.context]; });
  const size_t beyond = all - rows.size();
  return {std::move(rows), beyond};
}

std::vector<ThreadListing> ReportRows::Threads() const {
  // A process that execs has a group for each command.
  std::map<std::tuple<std::string, std::string, uint32_t, ThreadId>, std::vector<ThreadId>> groups;
  const bool has_pid = options_.view != View::kCommands;
  const bool has_tid = options_.view == View::kThreads;
  for (ThreadId id = 0; id < profile_.threads.size(); ++id) {
    const Thread& thread = profile_.threads[id];
    groups[{thread.command, has_pid ? thread.host : "", has_pid ? thread.pid : 0, has_tid ? id : 0}]
        .push_back(id);
  }
  std::vector<ThreadListing> threads;
  for (const auto& [key, members] : groups) {
    const Thread& first = profile_.threads[members[0]];
    ThreadListing thread{.pid = has_pid ? std::optional(first.pid) : std::nullopt,
                         .tid = has_tid ? std::optional(first.tid) : std::nullopt,
                         .name = has_tid ? first.name : first.command,
                         .command = first.command,
                         .host = has_pid ? first.host : ""};
    std::map<FunctionId, Figures> sums;
    for (const ThreadId id : members) {
      for (const auto& [function, figures] : figures_.threads[id]) sums[function].Add(figures);
      for (const auto& [function, figures] : raw_figures().threads[id])
        thread.raw[function].Add(figures);
    }
    std::vector<ThreadFunction> functions;
    for (const auto& [function, figures] : sums) {
      if (!profile_.functions[function].is_span()) thread.total.Add(figures);
      if (wanted_[function]) functions.push_back({function, figures});
    }
    if (functions.empty()) continue;
    std::ranges::sort(functions, [this](const ThreadFunction& a, const ThreadFunction& b) {
      return ComesFirst(a.function, a.figures, b.function, b.figures);
    });
    thread.functions = Limited(std::move(functions), options_.limit);
    threads.push_back(std::move(thread));
  }
  std::ranges::stable_sort(threads, std::greater(),
                           [](const ThreadListing& thread) { return thread.total.exclusive.ns; });
  return threads;
}

}  // namespace tracer
