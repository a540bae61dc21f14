// What tracing all of a real program costs, and what it finds.
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "profile/figures.h"
#include "tests/benchmarks/benchmark.h"
#include "tests/benchmarks/workloads.h"

namespace tracer::test {
namespace {

constexpr int kPairs = 5;

void MeasureWholeProgram(const Words& command, const TempFolder& folder,
                         const std::set<std::string>& hottest) {
  std::vector<TracedRun> runs;
  Samples all_exact;
  const auto counting_all = [&] {
    const TracedRun run = RunTraced({"--count-all"}, command, folder);
    all_exact.push_back(run.PercentExact());
    return run.seconds;
  };
  const std::vector<Samples> seconds =
      Alternate(kPairs, {[&] { return SecondsToRun(command, folder); },
                         [&] { return runs.emplace_back(RunTraced({}, command, folder)).seconds; },
                         counting_all});
  Samples whole;
  for (const TracedRun& run : runs)
    whole.push_back(run.arming_seconds + run.seconds + run.teardown_seconds - 0.5);
  const auto print = [&](const char* what, const auto& figure, const char* unit,
                         const Target& target = {}) {
    Samples samples;
    for (const TracedRun& run : runs) samples.push_back(std::invoke(figure, run));
    PrintFigure(what, samples, unit, target);
  };
  PrintFigure("untraced", seconds[0], "s");
  PrintFigure("slowdown", Ratios(seconds[1], seconds[0]), "x", {.at_most = 1.1});
  PrintFigure("the whole command, less 0.5 s", Ratios(whole, seconds[0]), "x", {.at_most = 1.15});
  print("clock samples in probes", &TracedRun::SecondsInProbes, "s");
  print("arming", &TracedRun::arming_seconds, "s");
  print("teardown and report", &TracedRun::teardown_seconds, "s");
  print("peak memory", &TracedRun::megabytes, "MB", {.at_most = 200});
  print("trace file", &TracedRun::file_kilobytes, "kB");
  print("called functions with exact counts", &TracedRun::PercentExact, "%", {.at_least = 90});
  PrintFigure("--count-all: slowdown", Ratios(seconds[2], seconds[0]), "x", {.at_most = 1.45});
  PrintFigure("--count-all: exact counts", all_exact, "%", {.at_least = 95});
  if (hottest.empty()) return;
  print("of perf's top 10 in the top 15",
        [&](const TracedRun& run) { return run.CountRanked(hottest); }, "", {.at_least = 9});
}

}  // namespace

void BenchmarkPython() {
  const TempFolder folder;
  const Words command = PythonWorkload(folder, 10);
  double ignored = 0;
  MeasureWholeProgram(command, folder, PerfsTopTen(command, folder, ignored));
}

void BenchmarkSqlite() {
  const TempFolder folder;
  MeasureWholeProgram(SqliteWorkload(folder, 10), folder, {});
}

void BenchmarkHonestTimes() {
  const TempFolder folder;
  const auto untraced_ns = [&](double spins) {
    return NumberIn(Succeeded(RunProgram({TargetPath("workload"), "tiny",
                                          absl::StrCat(static_cast<int>(spins))}))
                        .err);
  };
  const double spins = 20'000.0 * 50'000 / untraced_ns(20'000);
  for (const std::string probes : {"--probes=auto", "--probes=kernel"}) {
    const auto reported_ns = [&] {
      const Profile profile =
          RunTraced({"--exact", probes, "-f", "*tiny*", "-m", "workload"},
                    {TargetPath("workload"), "tiny", absl::StrCat(static_cast<int>(spins))}, folder)
              .profile;
      const auto found =
          std::ranges::find(profile.functions, "twenty_tiny_calls", &FunctionInfo::name);
      const Figures figures = ComputeFigures(profile, Times::kLessProbeCost)
                                  .functions.at(found - profile.functions.begin());
      return static_cast<double>(figures.inclusive.ns.value()) / static_cast<double>(figures.calls);
    };
    const std::vector<Samples> times =
        Alternate(9, {[&] { return untraced_ns(spins); }, reported_ns});
    Samples errors = Ratios(times[1], times[0]);
    for (double& ratio : errors) ratio = 100 * std::abs(ratio - 1);
    PrintFigure(probes + ": error for 50 us with 20 calls", errors, "%", {.at_most = 15});
  }
}

void BenchmarkTechniques() {
  const TempFolder folder;
  const Words command = PythonWorkload(folder, 10);
  double ignored = 0;
  const std::set<std::string> hottest = PerfsTopTen(command, folder, ignored);
  RunTraced({"--probes=kernel"}, command, folder);
  const Words prior = {"--prior", folder.Copy(folder / "tracer.trace", "prior")};
  absl::PrintF("  %-28s %9s %9s %7s %9s %7s\n", "", "slowdown", "in probes", "kB", "functions",
               "top 10");
  for (const Words& options : std::vector<Words>{{"--strength=0"},
                                                 {"--projection=8"},
                                                 {"--static-baseline=200"},
                                                 Words{"--dynamic-baseline=10000"} + prior,
                                                 Words{"--sampling-control=10000"} + prior,
                                                 {"--changed-since=python3.11"},
                                                 Words{"--strength=10"} + prior,
                                                 Words{"--strength=25"} + prior,
                                                 Words{"--strength=50"} + prior,
                                                 Words{"--strength=75"} + prior,
                                                 Words{"--strength=90"} + prior}) {
    std::vector<TracedRun> runs;
    const std::vector<Samples> seconds = Alternate(
        3, {[&] { return SecondsToRun(command, folder); },
            [&] {
              return runs
                  .emplace_back(RunTraced(options + Words{"--probes=kernel"}, command, folder))
                  .seconds;
            }});
    Samples slowdowns = Ratios(seconds[1], seconds[0]);
    std::ranges::sort(slowdowns);
    std::ranges::sort(runs, {}, &TracedRun::SecondsInProbes);
    const TracedRun& run = runs[1];
    absl::PrintF("  %-28s %8.2fx %7.2f s %7.0f %9d %7.0f\n", options[0], slowdowns[1],
                 run.SecondsInProbes(), run.file_kilobytes,
                 std::ranges::count(run.profile.functions, false, &FunctionInfo::unprobed),
                 run.CountRanked(hottest));
    std::fflush(stdout);
  }
}

}  // namespace tracer::test
