// How long `tracer list` takes for a program with 100,000 functions.
#include "absl/strings/match.h"
#include "tests/benchmarks/benchmark.h"
#include "tests/benchmarks/large_inputs.h"

namespace tracer::test {

void BenchmarkListing() {
  const TempFolder folder;
  const std::string program = BuildLargeProgram(folder, 100'000);
  for (const auto& [glob, expected] :
       {std::pair("app::*", "100,000 functions"), {"*f100001?", "10 functions"}}) {
    const Words list = {TracerPath(), "list", "-f", glob, program};
    Require(absl::StrContains(RunProgram(list).out, expected), "the list is wrong");
    const Costs costs = CostsOf(5, {list}, folder)[0];
    PrintFigure(std::string(expected) + " selected: time", costs.seconds, "s", {.at_most = 2});
    PrintFigure(std::string(expected) + " selected: memory", costs.megabytes, "MB",
                {.at_most = 500});
  }
}

}  // namespace tracer::test
