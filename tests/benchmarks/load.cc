// Very many calls, threads and children, each at two sizes. A count that is not exact ends it.
#include "absl/strings/str_cat.h"
#include "base/units.h"
#include "tests/benchmarks/benchmark.h"
#include "tests/benchmarks/workloads.h"

namespace tracer::test {
namespace {

void PrintLoad(const std::string& title, const TracedRun& run, uint64_t calls) {
  PrintFigure(title + ": time", {run.seconds}, "s");
  PrintFigure(title + ": peak memory", {run.megabytes}, "MB");
  PrintFigure(
      title + ": only in totals",
      {100.0 * static_cast<double>(run.profile.losses.total()) / static_cast<double>(calls)}, "%");
}

}  // namespace

void BenchmarkLoad() {
  const TempFolder folder;
  for (const auto& [threads, calls] :
       {std::pair<uint64_t, uint64_t>(1000, 10'000'000), {1000, 100'000'000}}) {
    const TracedRun run = RunTraced(
        {"--exact"},
        {TargetPath("busy.gcc-O0"), absl::StrCat(threads), absl::StrCat(calls / threads)}, folder);
    Require(CallsOf(run.profile, "step") == calls && CallsOf(run.profile, "run") == threads,
            "a count is wrong");
    PrintLoad(absl::StrCat(FormatCount(calls), " calls, ", FormatCount(threads), " threads"), run,
              calls);
  }

  constexpr uint64_t kChildrenAtOnce = 40;
  constexpr uint64_t kCallsOfChild = 10;
  for (const uint64_t children : {1000, 10'000}) {
    const TracedRun run =
        RunTraced({"--exact"},
                  Words{TargetPath("puppet")} + Words(children / kChildrenAtOnce, "brood"), folder);
    Require(
        CallsOf(run.profile, "work") == children * kCallsOfChild && run.profile.gaps.total() == 0,
        "a child was missed");
    PrintLoad(FormatCount(children) + " children", run, children * kCallsOfChild);
  }

  constexpr uint64_t kThreadsOfOrder = 3000;
  for (const uint64_t threads : {300'000, 1'200'000}) {
    const Words command =
        Words{TracerPath(), "--rotate-time=3s", "--rotate-keep=2", TargetPath("puppet")} +
        Words(threads / kThreadsOfOrder, "threads");
    const Costs costs = CostsOf(1, {command}, folder)[0];
    const std::string title = FormatCount(threads) + " short threads, rotating";
    PrintFigure(title + ": time", costs.seconds, "s");
    PrintFigure(title + ": peak memory", costs.megabytes, "MB");
  }
}

}  // namespace tracer::test
