// How often `compare` is right, on this machine's real noise.
#include "base/json.h"
#include "tests/benchmarks/benchmark.h"

namespace tracer::test {

void BenchmarkRegressions() {
  constexpr int kTrials = 20;
  const std::string app = TargetPath("stages");
  for (const bool planted : {false, true}) {
    std::map<int, double> by_exit_code;
    double found = 0;
    Samples runs;
    for (int trial = 0; trial < kTrials; ++trial) {
      const Outcome outcome =
          RunProgram({TracerPath(), "compare", "--format=json", "--base", app + " 0 100",
                      "--target", app + (planted ? " 15 100" : " 0 100")});
      Require(outcome.exit_code != 2, outcome.err);
      const Json result = Json::parse(outcome.out);
      ++by_exit_code[outcome.exit_code];
      if (outcome.exit_code == 1 && result["changes"][0]["name"] == "parse") ++found;
      runs.push_back(result["base"]["runs"]);
    }
    const std::string kind = planted ? "15% planted, of 20: " : "identical, of 20: ";
    planted ? PrintFigure(kind + "found and ranked first", {found}, "", {.at_least = 18})
            : PrintFigure(kind + "false alarms", {by_exit_code[1]}, "", {.at_most = 1});
    PrintFigure(kind + "too noisy", {by_exit_code[3]}, "");
    PrintFigure(kind + "runs a side", runs, "");
  }
}

}  // namespace tracer::test
