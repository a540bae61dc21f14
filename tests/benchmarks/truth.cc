// The default report against programs that know their own times.
#include <sched.h>

#include <array>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/json.h"
#include "tests/benchmarks/benchmark.h"
#include "tests/support/known_program.h"

namespace tracer::test {
namespace {

Json ReportOn(const TempFolder& folder) {
  return Json::parse(
      Succeeded(RunProgram({TracerPath(), "report", "--format=json"}, folder.path())).out);
}

class Scores {
 public:
  void AddFunction(const std::string& where, const Json& row, const TrueFigures& truth) {
    const auto number = [&row](const char* member) { return row[member].get<double>(); };
    const auto add = [&](const char* figure, double value, double true_value) {
      Add(absl::StrCat(where, " ", figure), row["quality"][figure], value, true_value);
    };
    const bool is_exact = row["quality"]["calls"] == "exact";
    Require(is_exact ? number("calls") == truth.calls : number("calls") <= truth.calls,
            where + ": the count is wrong");
    add("inclusive", number("inclusive_ns") - number("inclusive_runnable_ns"), truth.inclusive);
    add("exclusive", number("exclusive_ns") - number("runnable_ns"), truth.exclusive);
    add("self", number("self_ns"), truth.exclusive);
    add("cpu", number("cpu_ns"), truth.cpu);
    add("cpu_inclusive", number("cpu_inclusive_ns"), truth.inclusive_cpu);
    add("blocked", number("blocked_ns"), truth.blocked);
    if (truth.runnable >= 0 && row["quality"]["exclusive"] == "exact")
      Add(where + " runnable", "exact", number("runnable_ns"), truth.runnable);
  }

  void Print(const std::string& mode) const {
    const auto print = [&](const char* what, const Tally& tally, const Target& target) {
      PrintFigure(absl::StrCat(mode, ": of ", tally.all, " ", what),
                  {100.0 * tally.right / std::max(tally.all, 1)}, "%", target);
    };
    print("unmarked figures, within 15% or 1 ms", unmarked_, {.at_least = 99});
    print("bounds, on the right side", bounds_, {.at_least = 100});
    print("estimates, within 15% or 1 ms", estimates_, {});
  }

 private:
  struct Tally {
    int all = 0;
    int right = 0;
  };

  void Add(const std::string& what, const std::string& quality, double value, double truth) {
    // The program's own measurements leave out its calls and returns, and are not exact either.
    const double error_of_truth = 300e3 + 0.03 * truth;
    bool is_right = std::abs(value - truth) <= std::max(1e6, 0.15 * truth);
    if (quality == "lower_bound") is_right = value <= truth + error_of_truth;
    if (quality == "upper_bound") is_right = value >= truth - error_of_truth;
    Tally& tally = quality == "exact" ? unmarked_ : quality == "estimate" ? estimates_ : bounds_;
    ++tally.all;
    tally.right += is_right ? 1 : 0;
    if (!is_right && quality != "estimate")
      absl::PrintF("    %s: %s %.2f ms, truly %.2f ms\n", what, quality, value / 1e6, truth / 1e6);
  }

  Tally unmarked_;
  Tally bounds_;
  Tally estimates_;
};

}  // namespace

void BenchmarkTruth() {
  constexpr int kPrograms = 50;
  const TempFolder folder;
  const int cpu = sched_getcpu();
  std::array<Scores, 2> scores;
  for (int seed = 1; seed <= kPrograms; ++seed) {
    const KnownProgram program(seed, folder);
    for (const bool has_rival : {false, true}) {
      std::optional<Process> rival;
      if (has_rival) rival.emplace(RivalOn(cpu));
      const Outcome run =
          Succeeded(RunProgram(Words{TracerPath()} + program.On(cpu), folder.path()));
      auto truth = KnownProgram::TruthIn(run.out);
      const Json report = ReportOn(folder);
      for (const Json& row : report["functions"]) {
        const std::string name = row["name"];
        if (const auto known = truth.extract(name))
          scores[has_rival ? 1 : 0].AddFunction(
              absl::StrCat("seed ", seed, has_rival ? " with a rival, " : ", ", name), row,
              known.mapped());
      }
      Require(truth.empty(), "a function is missing from the report");
    }
  }
  scores[0].Print("alone");
  scores[1].Print("with a rival");
}

}  // namespace tracer::test
