// How near `trend` comes to known growth, on this machine's real noise.
#include <cmath>

#include "absl/strings/str_cat.h"
#include "base/json.h"
#include "tests/benchmarks/benchmark.h"

namespace tracer::test {

void BenchmarkTrends() {
  constexpr int kTrials = 5;
  std::map<std::string, std::vector<Json>> rows;
  for (int trial = 0; trial < kTrials; ++trial) {
    const Json trend =
        Json::parse(Succeeded(RunProgram({TracerPath(), "trend", "--format=json", "--count-time=8s",
                                          "--vary=n=16..128:x1.414", TargetPath("growth"), "{n}"}))
                        .out);
    for (const Json& function : trend["functions"]) rows[function["name"]].push_back(function);
  }
  for (const auto& [name, model] : {std::pair{"constant", "constant"},
                                    {"linear", "n"},
                                    {"linearithmic", "n log n"},
                                    {"quadratic", "n^2"},
                                    {"cubic", "n^3"}}) {
    Samples errors;
    double named_rightly = 0;
    for (const Json& row : rows[name]) {
      Require(row["time"].is_object() && row["calls"].is_object(), row.dump());
      // Each call does the same work, so the exact counts give the true exponent.
      errors.push_back(
          std::abs(row["time"]["exponent"].get<double>() - row["calls"]["exponent"].get<double>()));
      named_rightly += row["time"]["model"] == model ? 1 : 0;
    }
    PrintFigure(absl::StrCat(name, ": error of the time's exponent"), errors, "", {.at_most = 0.2});
    PrintFigure(absl::StrCat(name, ": time's model is right, of 5"), {named_rightly}, "");
  }
}

}  // namespace tracer::test
