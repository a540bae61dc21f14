// What the benchmarks share. A run that goes wrong throws, so no figure comes from it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "tests/support/process.h"

namespace tracer::test {

void BenchmarkCallCost();
void BenchmarkPatches();
void BenchmarkArming();
void BenchmarkRecords();
void BenchmarkListing();
void BenchmarkFollowing();
void BenchmarkPython();
void BenchmarkSqlite();
void BenchmarkPage();
void BenchmarkRedis();
void BenchmarkPostgres();
void BenchmarkWaits();
void BenchmarkFlightRecorder();
void BenchmarkHeap();
void BenchmarkHeapCheck();
void BenchmarkHonestTimes();
void BenchmarkTruth();
void BenchmarkRanking();
void BenchmarkStacks();
void BenchmarkTechniques();
void BenchmarkPeers();
void BenchmarkRegressions();
void BenchmarkReading();
void BenchmarkTrends();
void BenchmarkAdvice();
void BenchmarkAdviceOnLibraries();
void BenchmarkLoad();
void BenchmarkFaults();
void BenchmarkScaling();

using Samples = std::vector<double>;

// Runs the measurements in turn, `rounds` times over, so that drift hits all alike.
std::vector<Samples> Alternate(int rounds,
                               const std::vector<std::function<double()>>& measurements);

struct Costs {
  Samples seconds;
  Samples megabytes;  // At the peak.
};

// Likewise for commands, which must succeed.
std::vector<Costs> CostsOf(int rounds, const std::vector<Words>& commands,
                           const TempFolder& folder);

// Round by round.
Samples Ratios(const Samples& numerators, const Samples& denominators);

struct Target {
  std::optional<double> at_most;
  std::optional<double> at_least;
};

// One line: the median, the range, and whether the median meets the target.
void PrintFigure(const std::string& what, Samples samples, const std::string& unit,
                 const Target& target = {});

void Require(bool condition, const std::string& what_went_wrong);
Outcome Succeeded(const Outcome& outcome);
double NumberIn(const std::string& text);
double SecondsSince(absl::Time start);

}  // namespace tracer::test
