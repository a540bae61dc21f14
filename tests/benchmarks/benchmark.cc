#include "tests/benchmarks/benchmark.h"

#include <algorithm>
#include <stdexcept>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"

namespace tracer::test {

std::vector<Samples> Alternate(int rounds,
                               const std::vector<std::function<double()>>& measurements) {
  std::vector<Samples> samples(measurements.size());
  for (int round = 0; round < rounds; ++round) {
    for (size_t i = 0; i < measurements.size(); ++i) samples[i].push_back(measurements[i]());
  }
  return samples;
}

std::vector<Costs> CostsOf(int rounds, const std::vector<Words>& commands,
                           const TempFolder& folder) {
  std::vector<Costs> costs(commands.size());
  for (int round = 0; round < rounds; ++round) {
    for (size_t i = 0; i < commands.size(); ++i) {
      const absl::Time start = absl::Now();
      const Outcome outcome = Succeeded(RunProgram(commands[i], folder.path()));
      costs[i].seconds.push_back(SecondsSince(start));
      costs[i].megabytes.push_back(static_cast<double>(outcome.peak_memory_bytes) / 1e6);
    }
  }
  return costs;
}

Samples Ratios(const Samples& numerators, const Samples& denominators) {
  Samples ratios(numerators.size());
  std::ranges::transform(numerators, denominators, ratios.begin(), std::divides());
  return ratios;
}

void PrintFigure(const std::string& what, Samples samples, const std::string& unit,
                 const Target& target) {
  std::ranges::sort(samples);
  const double median = (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
  std::string verdict;
  if (target.at_most || target.at_least) {
    const bool met = target.at_most ? median <= target.at_most : median >= target.at_least;
    verdict = absl::StrFormat("  %s: %s %g", met ? "met" : "MISSED",
                              target.at_most ? "at most" : "at least",
                              target.at_most ? *target.at_most : *target.at_least);
  }
  absl::PrintF("  %-52s %8.2f %-5s (%.2f to %.2f)%s\n", what, median, unit, samples.front(),
               samples.back(), verdict);
  std::fflush(stdout);
}

void Require(bool condition, const std::string& what_went_wrong) {
  if (!condition) throw std::runtime_error(what_went_wrong);
}

Outcome Succeeded(const Outcome& outcome) {
  Require(outcome.exit_code == 0, "a program failed: " + outcome.err);
  return outcome;
}

double NumberIn(const std::string& text) {
  double number = 0;
  Require(absl::SimpleAtod(text, &number), "not a number: " + text);
  return number;
}

double SecondsSince(absl::Time start) { return absl::ToDoubleSeconds(absl::Now() - start); }

}  // namespace tracer::test
