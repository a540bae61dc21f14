// How fast a large trace is read and exported.
#include "tests/benchmarks/benchmark.h"
#include "tests/benchmarks/large_inputs.h"

namespace tracer::test {

void BenchmarkReading() {
  constexpr uint64_t kMillionCalls = 20;
  const TempFolder folder;
  WriteLargeTrace(folder / "tracer.trace", 100, kMillionCalls * 1'000'000);
  const auto costs_of = [&](const Words& words) {
    return CostsOf(3, {Words{TracerPath()} + words}, folder)[0];
  };
  PrintFigure("report", costs_of({"report"}).seconds, "s", {.at_most = 0.3});
  PrintFigure("report --view slowest", costs_of({"report", "--view=slowest"}).seconds, "s");
  for (const std::string format : {"perfetto", "chrome"}) {
    const Costs costs = costs_of({"export", "--format", format, "-o", "exported"});
    PrintFigure(format, Ratios(Samples(3, kMillionCalls), costs.seconds), "M/s", {.at_least = 2});
    PrintFigure(format + ": peak memory", costs.megabytes, "MB", {.at_most = 200});
  }
}

}  // namespace tracer::test
