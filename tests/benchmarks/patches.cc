// What stubs cost, and whether their counts are right.
#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "profile/figures.h"
#include "tests/benchmarks/benchmark.h"
#include "tests/benchmarks/workloads.h"

namespace tracer::test {
namespace {

void MeasureUntimedCall(const TempFolder& folder) {
  const Words command = {TargetPath("leaves"), "push", "1000000000"};
  const auto ns_under = [&](const Words& tracer) {
    return NumberIn(Succeeded(RunProgram(tracer + command, folder.path())).out);
  };
  const std::vector<Samples> ns =
      Alternate(3, {[&] { return ns_under({}); },
                    [&] {
                      return ns_under({TracerPath(), "--count-all", "-f", "push"});
                    }});
  Samples added = ns[1];
  for (size_t i = 0; i < added.size(); ++i) added[i] -= ns[0][i];
  PrintFigure("an untimed call", added, "ns", {.at_most = 3});
}

void MeasureShortCommand(const TempFolder& folder) {
  const Words command = {folder.Copy("/usr/bin/python3.11", "python3.11"), "-c", "pass"};
  const std::vector<Costs> costs =
      CostsOf(5,
              {Words{TracerPath()} + command,
               Words{TracerPath(), "--probes=kernel"} + command,
               {TracerPath(), "-f", "main", TargetPath("patched"), "tiny"}},
              folder);
  PrintFigure("python3 -c pass, the whole command", costs[0].seconds, "s");
  PrintFigure("that over kernel probes", Ratios(costs[0].seconds, costs[1].seconds), "x",
              {.at_most = 1.0 / 3});
  PrintFigure("one function, the whole command", costs[2].seconds, "s");
}

// By the callee's name. A call's line follows the one that names its callee.
std::map<std::string, uint64_t> CallsInCallgrindFile(const std::string& text) {
  std::map<std::string, uint64_t> calls;
  std::string callee;
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    if (absl::ConsumePrefix(&line, "cfn=")) callee = std::string(line);
    if (uint64_t count = 0; absl::ConsumePrefix(&line, "calls=") &&
                            absl::SimpleAtoi(line.substr(0, line.find(' ')), &count))
      calls[callee] += count;
  }
  return calls;
}

// SQLite does the same in every run. Its library has names only for what it exports.
void CompareWithCallgrind(const TempFolder& folder) {
  const Words command = SqliteWorkload(folder, 0.1);
  Succeeded(RunProgram(
      Words{"valgrind", "--tool=callgrind", "--trace-children=yes", "--compress-strings=no",
            "--separate-recs=1", "--skip-direct-rec=no", "--callgrind-out-file=callgrind.out"} +
          command,
      folder.path()));
  std::map<std::string, uint64_t> truth = CallsInCallgrindFile(ContentOf(folder / "callgrind.out"));
  const Profile profile = RunTraced({"--count-all", "-m", "libsqlite3*"}, command, folder).profile;
  const ProfileFigures figures = ComputeFigures(profile);
  double compared = 0;
  double equal = 0;
  double calls = 0;
  for (FunctionId id = 0; id < profile.functions.size(); ++id) {
    const FunctionInfo& function = profile.functions[id];
    const Figures& counted = figures.functions[id];
    if (function.unprobed || function.name.starts_with("sub_") ||
        counted.calls_quality != Quality::kExact || counted.calls + truth[function.name] == 0) {
      continue;
    }
    ++compared;
    calls += static_cast<double>(counted.calls);
    if (counted.calls == truth[function.name]) {
      ++equal;
    } else {
      std::puts(absl::StrCat("  ", function.name, ": ", counted.calls, ", but ",
                             truth[function.name], " by callgrind")
                    .c_str());
    }
  }
  PrintFigure(absl::StrCat("equal to callgrind's, of ", compared, " counts of ", calls, " calls"),
              {100 * equal / compared}, "%", {.at_least = 100});
}

}  // namespace

void BenchmarkPatches() {
  const TempFolder folder;
  MeasureUntimedCall(folder);
  MeasureShortCommand(folder);
  CompareWithCallgrind(folder);
}

}  // namespace tracer::test
