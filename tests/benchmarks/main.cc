// benchmarks [NAME...]: runs the named benchmarks, or all.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <exception>

#include "absl/strings/str_format.h"
#include "tests/benchmarks/benchmark.h"

int main(int argc, char** argv) {
  using namespace tracer::test;
  constexpr auto kBenchmarks = std::to_array<std::pair<const char*, void (*)()>>({
      {"call-cost", BenchmarkCallCost},
      {"patches", BenchmarkPatches},
      {"arming", BenchmarkArming},
      {"records", BenchmarkRecords},
      {"listing", BenchmarkListing},
      {"following", BenchmarkFollowing},
      {"python", BenchmarkPython},
      {"sqlite", BenchmarkSqlite},
      {"page", BenchmarkPage},
      {"redis", BenchmarkRedis},
      {"postgres", BenchmarkPostgres},
      {"heap", BenchmarkHeap},
      {"heap-check", BenchmarkHeapCheck},
      {"waits", BenchmarkWaits},
      {"flight-recorder", BenchmarkFlightRecorder},
      {"honest-times", BenchmarkHonestTimes},
      {"truth", BenchmarkTruth},
      {"ranking", BenchmarkRanking},
      {"stacks", BenchmarkStacks},
      {"techniques", BenchmarkTechniques},
      {"peers", BenchmarkPeers},
      {"reading", BenchmarkReading},
      {"regressions", BenchmarkRegressions},
      {"trends", BenchmarkTrends},
      {"advice", BenchmarkAdvice},
      {"libraries", BenchmarkAdviceOnLibraries},
      {"load", BenchmarkLoad},
      {"faults", BenchmarkFaults},
      {"scaling", BenchmarkScaling},
  });
  const Words wanted(argv + 1, argv + argc);
  for (const std::string& name : wanted) {
    if (std::ranges::count(kBenchmarks, name, [](const auto& entry) { return entry.first; }) == 0) {
      absl::FPrintF(stderr, "no benchmark is called %s; docs/performance.md lists them\n", name);
      return 2;
    }
  }
  try {
    for (const auto& [name, run] : kBenchmarks) {
      if (!wanted.empty() && std::ranges::count(wanted, name) == 0) continue;
      absl::PrintF("%s\n", name);
      run();
    }
  } catch (const std::exception& error) {
    absl::FPrintF(stderr, "%s\n", error.what());
    return 2;
  }
  return 0;
}
