#include "analysis/trend.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/strings/match.h"
#include "analysis/matching.h"
#include "analysis/statistics.h"
#include "profile/callers.h"
#include "profile/figures.h"

namespace tracer {
namespace {

// Fewer, over all runs of a size, would be mostly chance.
constexpr double kFewestSamples = 10;
// Shorter times are mostly those of probes and cold caches.
constexpr double kShortestTimeNs = 20'000;
// Of the measured or predicted time. The growth of anything smaller is no cause for alarm yet.
constexpr double kLeastShareToFlag = 0.01;
constexpr double kClearlyFaster = 0.15;
constexpr double kSuperlinear = 1.3;  // n log n stays below it.

// The exponent that the function's cost is sure to reach.
double LeastExponent(const FunctionTrend& function) {
  double least = 0;
  for (const auto* fit : {&function.calls, &function.time}) {
    if (!*fit) continue;
    // With few sizes the interval is wide even where a model fits them well.
    constexpr double kMostMarginOfGoodFit = 0.3;
    // Only the lower end of the interval matters here, which so needs less of the margin.
    const double margin = (*fit)->margin * 2 / 3;
    least =
        std::max(least, (*fit)->exponent -
                            ((*fit)->IsPoor() ? margin : std::min(margin, kMostMarginOfGoodFit)));
  }
  return least;
}

double PredictTime(const FunctionTrend& function, double largest_size, double size) {
  constexpr double kLongestNs = 1e18;
  // Among thousands of short times, some follow a steep curve by chance.
  constexpr double kShortestToFollowNs = 1e6;
  if (function.time && !function.time->IsPoor() && function.largest_ns >= kShortestToFollowNs) {
    // A start-up cost flattens the power law, which would so predict too little.
    return std::min(std::max(function.time->PowerLawAt(size), function.time->ModelAt(size)),
                    kLongestNs);
  }
  return std::min(function.largest_ns * std::pow(size / largest_size, LeastExponent(function)),
                  kLongestNs);
}

}  // namespace

void RankByPrediction(Trend& trend) {
  double all_ns = 0;
  double all_largest_ns = 0;
  for (FunctionTrend& function : trend.functions) {
    function.predicted_ns = PredictTime(function, trend.largest_size, trend.predicted_size);
    if (!function.inlined_in.empty()) continue;
    all_ns += function.predicted_ns;
    all_largest_ns += function.largest_ns;
  }
  for (FunctionTrend& function : trend.functions) {
    const double exponent = LeastExponent(function);
    const bool matters = function.predicted_ns >= kLeastShareToFlag * all_ns ||
                         function.largest_ns > kLeastShareToFlag * all_largest_ns;
    function.is_superlinear = matters && exponent > kSuperlinear;
    function.outgrows_program =
        matters && trend.whole && exponent > trend.whole->exponent + kClearlyFaster;
  }
  std::ranges::stable_sort(trend.functions, std::greater(), &FunctionTrend::predicted_ns);
}

TrendBuilder::Measured& TrendBuilder::Find(const Profile& profile, FunctionId id,
                                           const std::string& inlined) {
  const FunctionInfo& function = profile.functions[id];
  const std::string& module = profile.modules[function.module].path;
  const std::string own_name = StableName(function.name);
  const Key key = inlined.empty() ? Key{own_name, module, ""} : Key{inlined, module, own_name};
  Measured& measured = functions_[key];
  if (measured.identity.name.empty()) measured.identity = {key[0], module, key[2]};
  if (inlined.empty() && function.source_line > 0) {
    measured.identity.source_file = function.source_file;
    measured.identity.source_line = function.source_line;
  }
  return measured;
}

void TrendBuilder::AddCountedRun(double size, const Profile& profile) {
  const ProfileFigures figures = ComputeFigures(profile);
  // Clones add up, but a function calls its own `.part`.
  std::map<Measured*, std::array<double, 2>> sums;
  std::set<Measured*> doubted;
  for (FunctionId id = 0; id < profile.functions.size(); ++id) {
    const FunctionInfo& function = profile.functions[id];
    const Figures& counted = figures.functions[id];
    if (counted.calls == 0 && !function.throttled_at_ns) continue;
    Measured& measured = Find(profile, id);
    sums[&measured][absl::StrContains(function.name, ".part.") ? 1 : 0] +=
        static_cast<double>(counted.calls);
    if (counted.calls_quality != Quality::kExact) doubted.insert(&measured);
    measured.probed_symbols.insert(function.symbol);
    if (function.throttled_at_ns) measured.throttled_symbols.insert(function.symbol);
  }
  for (const auto& [measured, calls] : sums) {
    if (!doubted.contains(measured)) measured->calls[size] = std::ranges::max(calls);
  }
}

void TrendBuilder::AddTimedRun(double size, const Profile& profile) {
  AddCountedRun(size, profile);
  const ProfileFigures figures = ComputeFigures(profile, Times::kLessProbeCost);
  sample_period_ns_ = static_cast<double>(profile.samples.period_ns);
  const size_t run = whole_ns_[size].size();
  const auto add = [&](Measured& measured, double ns) {
    measured.times_ns[size].resize(run + 1);
    measured.times_ns[size][run] += ns;
  };
  const std::vector<FunctionId> main_callers = FindMainCallers(profile, figures.stacks);
  double whole_ns = 0;
  for (FunctionId id = 0; id < profile.functions.size(); ++id) {
    const FunctionInfo& function = profile.functions[id];
    const FunctionFigures& own = figures.functions[id];
    // Its samples count here even in a run that has too few for a report.
    const bool by_samples = own.by_samples || function.unprobed || function.has_unseen_calls();
    const auto ns =
        static_cast<double>(by_samples ? own.sampled_ns.value_or(0) + own.blocked.ns.value_or(0)
                                       : own.self.ns.value_or(0));
    if (ns == 0) continue;
    whole_ns += ns;
    Measured& measured = Find(profile, id);
    measured.by_samples |= by_samples;
    add(measured, ns);
    if (main_callers[id] != kNoFunction && size >= measured.times_ns.rbegin()->first)
      measured.identity.called_from = StableName(profile.functions[main_callers[id]].name);
  }
  std::map<Measured*, uint64_t> most_on_one_line;
  for (const LineSamples& line : profile.samples.by_line) {
    if (line.inlined.empty()) continue;
    Measured& measured = Find(profile, line.function, line.inlined);
    measured.by_samples = true;
    add(measured, static_cast<double>(line.count) * sample_period_ns_);
    if (line.count <= std::exchange(most_on_one_line[&measured],
                                    std::max(line.count, most_on_one_line[&measured])))
      continue;
    measured.identity.source_file = line.file;
    measured.identity.source_line = line.line;
  }
  whole_ns_[size].push_back(whole_ns);
}

Trend TrendBuilder::Ranked() const {
  Trend trend = Build();
  trend.predicted_size = kUsualPrediction * trend.largest_size;
  RankByPrediction(trend);
  return trend;
}

std::vector<std::string> TrendBuilder::UncountedFunctions() const {
  // Counting all of a large program would leave no time even for the smallest size.
  constexpr size_t kMostCounted = 20;
  std::vector<std::string> symbols;
  const auto add = [&symbols](const Measured& measured) {
    for (const std::string& symbol : measured.throttled_symbols) {
      if (symbols.size() < kMostCounted && std::ranges::count(symbols, symbol) == 0)
        symbols.push_back(symbol);
    }
  };
  for (const FunctionTrend& function : Ranked().functions)
    add(functions_.at({function.name, function.module, function.inlined_in}));
  const auto is_hot = [](const auto& entry) { return !entry.second.throttled_symbols.empty(); };
  // Those with too few samples for a row of their own.
  if (std::ranges::count_if(functions_, is_hot) <= std::ptrdiff_t{kMostCounted}) {
    for (const auto& [key, measured] : functions_) add(measured);
  }
  return symbols;
}

void TrendBuilder::AddRunWithPaths(double size, const Profile& profile) {
  for (const FunctionPaths& paths : profile.paths) {
    if (paths.lost_branches > 0) continue;
    Measured& measured = Find(profile, paths.function);
    std::vector<FlowEdge> edges = paths.edges;
    std::ranges::stable_sort(edges, std::greater(), &FlowEdge::count);
    std::set<uint32_t> heads;
    for (const FlowEdge& edge : edges) {
      if (!edge.goes_back || edge.count == 0 || !heads.insert(edge.to).second) continue;
      const BasicBlock& head = paths.blocks[edge.to];
      MeasuredLoop& loop =
          measured.loops[profile.functions[paths.function].file_offset + head.offset()];
      loop.rounds.push_back({size, static_cast<double>(head.count())});
      // A loop is tested either where it goes back or, if nothing is decided there, at its head.
      const bool is_tested_last = std::ranges::count(edges, edge.from, &FlowEdge::from) > 1;
      const CountedInstruction& test =
          (is_tested_last ? paths.blocks[edge.from] : head).instructions.back();
      loop.identity = {head.offset(), test.line > 0 ? paths.files[test.file] : "", test.line};
      // An iterator's test lies in a library's header, which says nothing about the loop.
      if (test.file != 0 && test.call_line > 0)
        loop.identity = {head.offset(), paths.files[0], test.call_line};
    }
  }
}

std::vector<std::string> TrendBuilder::Suspects() const {
  constexpr size_t kFewFunctions = 3;
  const Trend trend = Ranked();
  const bool any_flagged = std::ranges::any_of(trend.functions, &FunctionTrend::is_flagged);
  std::set<std::string> symbols;
  for (const FunctionTrend& function : trend.functions) {
    if (any_flagged ? !function.is_flagged() : symbols.size() >= kFewFunctions) continue;
    const auto host = functions_.find(
        {function.inlined_in.empty() ? function.name : function.inlined_in, function.module, ""});
    if (host != functions_.end())
      symbols.insert(host->second.probed_symbols.begin(), host->second.probed_symbols.end());
  }
  return {symbols.begin(), symbols.end()};
}

double TrendBuilder::TimeAt(const Measured& function, double size) const {
  std::vector<double> times_ns = function.times_ns.at(size);
  times_ns.resize(whole_ns_.at(size).size());
  // A disturbance only ever adds time. But the least of a few counts of samples is too low.
  constexpr double kPlentyOfSamples = 100;
  const bool is_coarse =
      function.by_samples && Mean(times_ns) < kPlentyOfSamples * sample_period_ns_;
  return is_coarse ? Median(times_ns) : std::ranges::min(times_ns);
}

std::vector<CostAt> TrendBuilder::TimesOf(const Measured& function) const {
  std::vector<CostAt> points;
  for (const auto& [size, times_ns] : function.times_ns) {
    const double all_runs_ns = std::reduce(times_ns.begin(), times_ns.end());
    if (function.by_samples && all_runs_ns < kFewestSamples * sample_period_ns_) continue;
    if (const double ns = TimeAt(function, size); ns >= kShortestTimeNs)
      points.push_back({size, ns});
  }
  return points;
}

Trend TrendBuilder::Build() const {
  Trend trend{.largest_size = whole_ns_.rbegin()->first};
  std::vector<CostAt> whole;
  for (const auto& [size, times_ns] : whole_ns_)
    whole.push_back({size, std::ranges::min(times_ns)});
  trend.whole = FitGrowth(whole, CostKind::kTime);
  for (const auto& [key, measured] : functions_) {
    FunctionTrend function = measured.identity;
    std::vector<CostAt> calls;
    for (const auto& [size, count] : measured.calls) calls.push_back({size, count});
    function.calls = FitGrowth(calls, CostKind::kCount);
    const auto runs = static_cast<double>(whole_ns_.rbegin()->second.size());
    function.time = FitGrowth(TimesOf(measured), CostKind::kTime,
                              measured.by_samples ? sample_period_ns_ / runs : 0);
    for (const auto& [offset, loop] : measured.loops) {
      if (std::optional<GrowthFit> fit = FitGrowth(loop.rounds, CostKind::kCount))
        function.loops.emplace_back(loop.identity).rounds = *std::move(fit);
    }
    std::ranges::stable_sort(function.loops, std::greater(),
                             [](const LoopTrend& loop) { return loop.rounds.points.back().cost; });
    if (measured.times_ns.contains(trend.largest_size))
      function.largest_ns = TimeAt(measured, trend.largest_size);
    // One that takes a real share only at the largest sizes may be just what is sought.
    if (function.calls || function.time ||
        function.largest_ns > kLeastShareToFlag * whole.back().cost) {
      trend.functions.push_back(std::move(function));
    }
  }
  return trend;
}

RunSummary Summarise(const Trend& trend) {
  RunSummary summary{.run = {.complete = true}};
  for (const FunctionTrend& function : trend.functions) {
    if (!function.inlined_in.empty()) continue;
    FunctionSummary& out =
        summary.functions.emplace_back(FunctionSummary{function.name, function.module});
    out.exclusive_ns = out.raw_exclusive_ns = out.self_ns =
        static_cast<uint64_t>(function.largest_ns);
    if (function.calls && function.calls->points.back().size == trend.largest_size) {
      out.calls = static_cast<uint64_t>(function.calls->points.back().cost);
    }
  }
  return summary;
}

}  // namespace tracer
