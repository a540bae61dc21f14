// The growth of each function's cost. docs/trends.md gives the rules.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "analysis/growth.h"
#include "analysis/run_summary.h"

namespace tracer {

// How often the head of a loop ran.
struct LoopTrend {
  int32_t offset = 0;
  std::string source_file;  // Of the test that repeats it.
  uint32_t source_line = 0;
  GrowthFit rounds;
};

struct FunctionTrend {
  std::string name;
  std::string module;
  std::string inlined_in;  // Its time is then a part of that function's.
  std::string source_file;
  uint32_t source_line = 0;
  std::optional<GrowthFit> calls;
  std::optional<GrowthFit> time;
  double largest_ns = 0;    // Its time at the largest size.
  std::string called_from;  // Mostly, at that size, if it has no probes.

  std::vector<LoopTrend> loops;  // With --blocks; the one with the most rounds first.

  // These follow from the fits.
  double predicted_ns = 0;
  bool outgrows_program = false;
  bool is_superlinear = false;

  bool is_flagged() const { return is_superlinear || outgrows_program; }
};

struct Trend {
  std::string title;
  std::string variable;
  double largest_size = 0;
  double predicted_size = 0;
  std::optional<GrowthFit> whole;
  std::vector<FunctionTrend> functions;  // The highest predicted time first.
  std::vector<std::string> notes;
};

// Times the largest size.
constexpr double kUsualPrediction = 10;

// Fills in what follows from the fits, and orders the functions.
void RankByPrediction(Trend& trend);

// Takes runs in any order.
class TrendBuilder {
 public:
  void AddTimedRun(double size, const Profile& profile);
  // Only the counts that are whole are taken from it.
  void AddCountedRun(double size, const Profile& profile);

  void AddRunWithPaths(double size, const Profile& profile);

  // The symbols of the costliest that were throttled at some size.
  std::vector<std::string> UncountedFunctions() const;
  // Those of the flagged functions, or else of the few costliest.
  std::vector<std::string> Suspects() const;
  Trend Build() const;

 private:
  using Key = std::array<std::string, 3>;  // Name, module, and what it is inlined in.

  struct MeasuredLoop {
    LoopTrend identity;
    std::vector<CostAt> rounds;
  };

  struct Measured {
    FunctionTrend identity;
    std::map<double, std::vector<double>> times_ns;  // By size.
    std::map<double, double> calls;
    std::set<std::string> throttled_symbols;
    std::set<std::string> probed_symbols;
    std::map<uint64_t, MeasuredLoop> loops;  // By the offset of the head in the file.
    bool by_samples = false;
  };

  Measured& Find(const Profile& profile, FunctionId id, const std::string& inlined = "");
  Trend Ranked() const;
  // One figure from all runs of that size.
  double TimeAt(const Measured& function, double size) const;
  std::vector<CostAt> TimesOf(const Measured& function) const;

  std::map<Key, Measured> functions_;
  std::map<double, std::vector<double>> whole_ns_;
  double sample_period_ns_ = 0;
};

// The form in which a trend is printed, saved and stored.
Json TrendAsJson(const Trend& trend, size_t limit = SIZE_MAX);
bool IsTrend(const Json& document);
absl::StatusOr<Trend> ReadTrend(const Json& document);

// As if it were a run at its largest size.
RunSummary Summarise(const Trend& trend);

}  // namespace tracer
