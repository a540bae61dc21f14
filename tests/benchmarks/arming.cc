// How long it takes to arm 5,000 functions, and to be rid of them.
#include "absl/time/clock.h"
#include "tests/benchmarks/benchmark.h"

namespace tracer::test {

void BenchmarkArming() {
  for (const std::string returns : {"auto", "ret"}) {
    Samples armed;
    Samples gone;
    Samples ended;
    for (int round = 0; round < 5; ++round) {
      const TempFolder folder;
      absl::Time start = absl::Now();
      Process tracer({TracerPath(), "--exact", "--returns", returns, "--ready-file", "ready", "-d",
                      "1s", TargetPath("many_functions")},
                     folder.path());
      Require(Eventually([&] { return Exists(folder / "ready"); }), "it never became ready");
      armed.push_back(SecondsSince(start));
      start = absl::Now() + absl::Seconds(1);
      const pid_t target = ChildOf(tracer.pid());
      Require(CountBreakpoints(target) >= 5000, "probes are missing");
      absl::SleepFor(start - absl::Now());
      Require(Eventually([&] { return CountBreakpoints(target) == 0; }), "the probes stayed");
      gone.push_back(SecondsSince(start));
      tracer.CloseInput();
      Succeeded(tracer.Wait());
      ended.push_back(SecondsSince(start));
    }
    const std::string title = "--returns " + returns + ": ";
    PrintFigure(title + "from start to armed", armed, "s", {.at_most = 1});
    PrintFigure(title + "from stop to no breakpoint", gone, "s", {.at_most = 2});
    PrintFigure(title + "from stop to exit", ended, "s", {.at_most = 2});
  }
}

}  // namespace tracer::test
