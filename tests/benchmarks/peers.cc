// Other tools on the Python workload. Those that trace every call get a far shorter run.
#include "absl/strings/str_join.h"
#include "binary/module.h"
#include "tests/benchmarks/benchmark.h"
#include "tests/benchmarks/workloads.h"

namespace tracer::test {

void BenchmarkPeers() {
  const TempFolder folder;
  const Words command = PythonWorkload(folder, 3);
  const auto with_rounds = [&](const char* rounds) {
    return Words{command[0], command[1], rounds};
  };
  const std::vector<Samples> seconds = Alternate(3, {[&] { return SecondsToRun(command, folder); },
                                                     [&] {
                                                       double under_perf = 0;
                                                       PerfsTopTen(command, folder, under_perf);
                                                       return under_perf;
                                                     }});
  PrintFigure("perf record: slowdown", Ratios(seconds[1], seconds[0]), "x");

  // By the difference between two lengths of run, which leaves out the tool's start and end.
  const auto slowdown = [&](const std::function<double(const Words&)>& run, const char* rounds) {
    const auto by_difference = [&](const std::function<double(const Words&)>& timed) {
      return [&, timed] { return timed(with_rounds(rounds)) - timed(with_rounds("0")); };
    };
    const std::vector<Samples> times = Alternate(
        3, {by_difference([&](const Words& words) { return SecondsToRun(words, folder); }),
            by_difference(run)});
    return Ratios(times[1], times[0]);
  };
  // uftrace does not read the debug file, so it gets a copy with the symbols put back.
  const std::string id = Module::Open(command[0], "").value()->file().BuildId();
  Succeeded(
      RunProgram({"eu-unstrip", "-o", folder / "unstripped", command[0],
                  "/usr/lib/debug/.build-id/" + id.substr(0, 2) + "/" + id.substr(2) + ".debug"}));
  const auto under_uftrace = [&](Words words) {
    words[0] = folder / "unstripped";
    return SecondsToRun(Words{"uftrace", "record", "-P", ".", "--no-libcall"} + words, folder);
  };
  PrintFigure("uftrace -P .: slowdown", slowdown(under_uftrace, "30"), "x");
  const auto under_bpftrace = [&](const Words& words) {
    return SecondsToRun(
        {"bpftrace", "-e", "uprobe:" + command[0] + ":PyDict_* { @[probe] = count(); }", "-c",
         absl::StrJoin(words, " ")},
        folder);
  };
  PrintFigure("bpftrace counting PyDict_* alone: slowdown", slowdown(under_bpftrace, "150"), "x");
}

}  // namespace tracer::test
