#include "analysis/heap_comparison.h"

#include <algorithm>
#include <map>

namespace tracer {
namespace {

using TallyPair = std::array<HeapTally, 2>;

HeapTally MeanOfRuns(HeapTally tally, uint32_t runs) {
  for (const HeapFigure& figure : kHeapFigures) tally.*figure.member /= runs;
  return tally;
}

double DistanceBetween(const std::array<uint64_t, 2>& values) {
  return std::abs(static_cast<double>(values[kTarget]) - static_cast<double>(values[kBase]));
}

// By how much it is a change, if it counts as one.
std::optional<double> ShareOfChange(const HeapComparison& comparison, const TallyPair& tallies,
                                    const HeapFigure& figure, const ComparisonOptions& options) {
  const std::array values = {tallies[kBase].*figure.member, tallies[kTarget].*figure.member};
  double noise = 0;
  for (const size_t side : {kBase, kTarget}) {
    if (comparison.qualities.at(side) != Quality::kEstimate) continue;
    // Few of the samples are live at any one time, so those figures are too rough to judge.
    if (figure.name != "allocations" && figure.name != "bytes") return std::nullopt;
    noise = std::hypot(noise, MarginOfEstimate(values.at(side), tallies.at(side)));
  }
  const auto whole =
      static_cast<double>(std::max<uint64_t>(comparison.totals[kBase].*figure.member, 1));
  const double distance = DistanceBetween(values);
  const double least = std::max(
      {noise, options.cutoff * whole, options.threshold * static_cast<double>(values[kBase])});
  return distance > least ? std::optional(distance / whole) : std::nullopt;
}

}  // namespace

absl::StatusOr<HeapComparison> CompareHeaps(const Profile& base, const Profile& target,
                                            const ComparisonOptions& options) {
  HeapComparison comparison;
  std::map<std::vector<std::string>, TallyPair> sites;
  std::array<bool, 2> is_by_page_faults{};
  for (const size_t side : {kBase, kTarget}) {
    const Profile& profile = side == kBase ? base : target;
    const HeapFigures figures(profile);
    const uint32_t runs = profile.samples.heap.runs;
    is_by_page_faults.at(side) = figures.is_by_page_faults;
    comparison.qualities.at(side) = figures.main().quality;
    comparison.totals.at(side) = MeanOfRuns(figures.main().total, runs);
    for (const HeapSite& site : figures.main().sites) {
      std::vector<std::string> names;
      for (const FunctionId id : site.stack) {
        if (id != kNoFunction) names.push_back(profile.functions[id].name);
      }
      if (!names.empty()) sites[names].at(side).Add(MeanOfRuns(site.tally, runs));
    }
  }
  if (is_by_page_faults[kBase] != is_by_page_faults[kTarget]) {
    return absl::InvalidArgumentError(
        "one trace has page faults where the other has allocations; record both in the same way");
  }
  sites[{}] = comparison.totals;
  std::multimap<std::pair<bool, double>, HeapChange> ranked;
  for (const auto& [stack, tallies] : sites) {
    for (const HeapFigure& figure : kHeapFigures) {
      const std::optional<double> share = ShareOfChange(comparison, tallies, figure, options);
      if (!share || figure.member == &HeapTally::temporary) continue;
      HeapChange change{
          stack, figure, {tallies[kBase].*figure.member, tallies[kTarget].*figure.member}};
      // What has only moved to another stack is none.
      const auto total_of = [&](size_t side) {
        return static_cast<double>(comparison.totals.at(side).*figure.member);
      };
      change.is_regression = change.has_grown() && total_of(kTarget) - total_of(kBase) >
                                                       DistanceBetween(change.values) / 2;
      if (change.is_regression) comparison.verdict = Verdict::kRegression;
      ranked.emplace(std::pair(!stack.empty(), -*share), std::move(change));
    }
  }
  for (auto& [rank, change] : ranked) comparison.changes.push_back(std::move(change));
  return comparison;
}

}  // namespace tracer
