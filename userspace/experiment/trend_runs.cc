#include "experiment/trend_runs.h"

#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "analysis/matching.h"
#include "analysis/statistics.h"
#include "base/clock.h"
#include "base/status.h"
#include "base/text.h"
#include "binary/demangle.h"
#include "profile/call_times.h"
#include "tracefile/stored_calls.h"

namespace tracer {
namespace {

class TrendRunner {
 public:
  TrendRunner(const Variation& variation, const TrendOptions& options, ChildRecorder& recorder)
      : variation_(variation), options_(options), recorder_(recorder) {}

  absl::StatusOr<Trend> Run() {
    std::vector<std::string> timing = {"--no-events"};
    if (!options_.is_exact) {
      options_.progress("a first run, to find the hottest functions");
      const std::string path = recorder_.ScratchPath("pilot");
      RETURN_IF_ERROR(Record(variation_.inputs.back(), timing, path).status());
      timing.push_back("--skip-hot=" + path);
    }
    // Round by round, so that a slow spell of the machine spoils no size altogether.
    for (uint32_t round = 0; round < options_.runs; ++round) {
      options_.progress(absl::StrCat("round ", round + 1, " of ", options_.runs));
      for (const SizedInput& input : variation_.inputs) {
        ASSIGN_OR_RETURN(const Profile profile, Record(input, timing));
        builder_.AddTimedRun(static_cast<double>(input.size), profile);
      }
    }
    RETURN_IF_ERROR(Count("calls", builder_.UncountedFunctions(),
                          {"--exact", "--count-only", "--sample-rate=0", "--no-events"},
                          &TrendBuilder::AddCountedRun));
    if (options_.counts_blocks) {
      RETURN_IF_ERROR(
          Count("blocks", builder_.Suspects(), PathOptions(), &TrendBuilder::AddRunWithPaths));
    }
    Trend trend = builder_.Build();
    trend.variable = variation_.variable;
    trend.notes = std::move(notes_);
    return trend;
  }

 private:
  std::string Describe(const SizedInput& input) const {
    return absl::StrCat(variation_.variable, "=", input.value);
  }

  absl::StatusOr<Profile> Record(const SizedInput& input, const std::vector<std::string>& options,
                                 const std::string& path = "",
                                 std::optional<uint64_t> limit_ns = std::nullopt) {
    ASSIGN_OR_RETURN(const auto command,
                     CommandFor(options_.command, variation_.variable, input.value));
    absl::StatusOr<Profile> profile = recorder_.Record(command, options, path, limit_ns);
    if (profile.ok()) return profile;
    return WithContext(profile.status(), "the run with ", Describe(input));
  }

  // From the smallest size up, for as long as there is time.
  absl::Status Count(absl::string_view what, const std::vector<std::string>& symbols,
                     std::vector<std::string> options,
                     void (TrendBuilder::*add)(double, const Profile&)) {
    if (symbols.empty()) return absl::OkStatus();
    const std::string subject = absl::StrCat(what, " of ", Counted(symbols.size(), "hot function"));
    for (const std::string& symbol : symbols) options.push_back("--function=" + symbol);
    const uint64_t end_ns = MonotonicNs() + options_.count_time_ns;
    std::array<double, 2> latest_ns{};
    for (const SizedInput& input : variation_.inputs) {
      const uint64_t left_ns = end_ns - std::min(end_ns, MonotonicNs());
      const double expected_ns =
          latest_ns[1] * (latest_ns[0] > 0 ? std::max(latest_ns[1] / latest_ns[0], 1.0) : 1);
      absl::StatusOr<Profile> profile = absl::DeadlineExceededError("");
      if (expected_ns < static_cast<double>(left_ns)) {
        options_.progress(absl::StrCat("counting the ", subject, " at ", Describe(input)));
        profile = Record(input, options, "", left_ns);
      }
      if (absl::IsDeadlineExceeded(profile.status())) {
        notes_.push_back(
            absl::StrCat("The ", subject, " were not counted from ", Describe(input),
                         " up, for want of time; raise --count-time, or add smaller sizes."));
        break;
      }
      RETURN_IF_ERROR(profile.status());
      (builder_.*add)(static_cast<double>(input.size), *profile);
      latest_ns = {latest_ns[1], static_cast<double>(profile->run.duration_ns)};
    }
    return absl::OkStatus();
  }

  const Variation& variation_;
  const TrendOptions& options_;
  ChildRecorder& recorder_;
  TrendBuilder builder_;
  std::vector<std::string> notes_;
};

std::optional<size_t> IndexOfArgument(const FunctionInfo& function, const std::string& argument) {
  size_t index = std::ranges::find(function.parameters, argument) - function.parameters.begin();
  if (size_t position = 0; absl::SimpleAtoi(argument, &position)) index = position - 1;
  return index < function.parameters.size() ? std::optional(index) : std::nullopt;
}

// Sizes within a fifth of one another share a point, which is their median call.
std::vector<CostAt> MediansOf(const std::vector<CostAt>& calls) {
  std::map<int64_t, std::array<std::vector<double>, 2>> groups;
  for (const auto& [size, cost] : calls) {
    auto& [sizes, costs] = groups[std::llround(4 * std::log2(size))];
    sizes.push_back(size);
    costs.push_back(cost);
  }
  std::vector<CostAt> points;
  points.reserve(groups.size());
  for (const auto& [key, group] : groups)
    points.push_back({std::round(Median(group[0])), Median(group[1])});
  return points;
}

}  // namespace

absl::StatusOr<Trend> MeasureTrend(const Variation& variation, const TrendOptions& options,
                                   ChildRecorder& recorder) {
  return TrendRunner(variation, options, recorder).Run();
}

absl::StatusOr<Trend> MeasureAgainstArgument(const SizeArgument& size, const TrendOptions& options,
                                             ChildRecorder& recorder) {
  const std::string path = recorder.ScratchPath("calls");
  ASSIGN_OR_RETURN(
      const Profile profile,
      recorder.Record(options.command, {"--args", "--exact", "--function=" + size.function}, path));
  const ProfileFigures figures = ComputeFigures(profile, Times::kLessProbeCost);
  std::vector<std::optional<size_t>> indexes;
  std::vector<std::string> parameters;
  for (const FunctionInfo& function : profile.functions) {
    const bool is_wanted =
        !function.unprobed && MatchesAny(size.function, Spellings(function.symbol));
    indexes.push_back(is_wanted ? IndexOfArgument(function, size.argument) : std::nullopt);
    if (is_wanted) parameters = function.parameters;
  }
  if (std::ranges::none_of(indexes, &std::optional<size_t>::has_value)) {
    return absl::NotFoundError(absl::StrCat(size.function, " has no argument '", size.argument,
                                            "'; it has (", absl::StrJoin(parameters, ", "), ")"));
  }
  std::map<FunctionId, std::vector<CostAt>> calls;
  RETURN_IF_ERROR(StoredCalls(path, profile).ForEach([&](const Call& call) {
    const FunctionId id = profile.contexts[call.context].function;
    if (!indexes[id] || call.values == nullptr || call.flags != 0 ||
        *indexes[id] >= call.values->arguments.size())
      return;
    // An unknown value and a string have the number 0.
    const auto number = static_cast<int64_t>(call.values->arguments[*indexes[id]].number);
    const uint64_t ns =
        NetDurationNs(figures.functions[id], call.undisturbed_ns() - call.pauses.runnable_ns);
    if (number > 0) calls[id].push_back({static_cast<double>(number), static_cast<double>(ns)});
  }));
  Trend trend{.variable = size.argument};
  for (const auto& [id, of_function] : calls) {
    const FunctionInfo& function = profile.functions[id];
    std::vector<CostAt> points = MediansOf(of_function);
    // These would be mostly the error of the probes' cost.
    std::erase_if(points, [&cost = function.cost](const CostAt& point) {
      return point.cost < cost.total_ns;
    });
    std::optional<GrowthFit> fit = FitGrowth(points, CostKind::kTime);
    if (!fit) continue;
    const CostAt largest = fit->points.back();
    trend.largest_size = std::max(trend.largest_size, largest.size);
    trend.functions.push_back({StableName(function.name), profile.modules[function.module].path, "",
                               function.source_file, function.source_line, std::nullopt,
                               std::move(fit), largest.cost});
  }
  trend.notes.emplace_back("Times are of single calls, with their callees.");
  if (!trend.functions.empty()) return trend;
  return absl::FailedPreconditionError(
      absl::StrCat("a fit needs calls of ", size.function, " with at least ", kFewestSizes,
                   " different whole numbers above 0 as '", size.argument,
                   "', each taking longer than its probes; give it more varied input"));
}

}  // namespace tracer
