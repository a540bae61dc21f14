// What `advise` predicts, beside what its change saves.
#include "absl/time/clock.h"
#include "base/json.h"
#include "tests/benchmarks/benchmark.h"

namespace tracer::test {

void BenchmarkAdvice() {
  for (const std::string kind : {"reorder", "inline", "memoize"}) {
    const auto command = [&kind](const std::string& build) {
      return Words{TargetPath("advisable." + build), kind, "4"};
    };
    const auto predicted_share = [&] {
      const Json result = Json::parse(
          Succeeded(RunProgram(Words{TracerPath(), "advise", "--format=json"} + command("gcc-O2")))
              .out);
      Require(result["advice"].size() == 1 && result["advice"][0]["kind"] == kind, result.dump());
      return 100 * result["advice"][0]["saving_ns"].get<double>() /
             result["total_ns"].get<double>();
    };
    const auto seconds = [&](const std::string& build) {
      const absl::Time start = absl::Now();
      Succeeded(RunProgram(command(build)));
      return SecondsSince(start);
    };
    const auto saved_share = [&] { return 100 * (1 - seconds("fixed") / seconds("gcc-O2")); };
    const std::vector<Samples> shares = Alternate(5, {predicted_share, saved_share});
    PrintFigure(kind + ": predicted saving", shares[0], "%");
    PrintFigure(kind + ": real saving", shares[1], "%");
  }
}

}  // namespace tracer::test
