// Whether time and memory keep in step with the work, from a usual size to ten times that.
#include <array>

#include "absl/strings/str_join.h"
#include "tests/benchmarks/benchmark.h"
#include "tests/benchmarks/large_inputs.h"

namespace tracer::test {

void BenchmarkScaling() {
  const std::array<TempFolder, 2> folders;
  int size = 1;
  for (const TempFolder& folder : folders) {
    BuildLargeProgram(folder, 10'000 * size);
    WriteLargeTrace(folder / "tracer.trace", 500 * size, 200'000 * size);
    Succeeded(
        RunProgram({TracerPath(), "report", "--format=json", "-o", "report.json"}, folder.path()));
    size *= 10;
  }
  // Caches and sorting allow a little more than ten.
  const Target in_step = {.at_most = 15};
  for (const Words& words : std::vector<Words>{{"list", "large"},
                                               {"report", "--format=json"},
                                               {"report", "--view=tree", "--limit=0"},
                                               {"report", "--view=graph", "--limit=0"},
                                               {"report", "--view=slowest"},
                                               {"dump"},
                                               {"export", "-o", "out.html"},
                                               {"export", "-o", "out.pprof"},
                                               {"export", "-o", "out.pftrace"},
                                               {"merge", "tracer.trace", "-o", "out"},
                                               {"diff", "tracer.trace", "report.json"}}) {
    const auto in = [&words](const TempFolder& folder) {
      return Words{"sh", "-c", R"(cd "$0" && exec "$@" >/dev/null)", folder.path(), TracerPath()} +
             words;
    };
    const std::vector<Costs> costs = CostsOf(3, {in(folders[0]), in(folders[1])}, folders[0]);
    const std::string title = absl::StrJoin(words, " ");
    PrintFigure(title + ": time", Ratios(costs[1].seconds, costs[0].seconds), "x", in_step);
    PrintFigure(title + ": memory", Ratios(costs[1].megabytes, costs[0].megabytes), "x", in_step);
  }
}

}  // namespace tracer::test
