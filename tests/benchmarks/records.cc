// What calls cost in userspace: the consumer's time, and disk space.
#include <csignal>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tests/benchmarks/benchmark.h"
#include "tracefile/reader.h"

namespace tracer::test {
namespace {

constexpr size_t kCallsPerLine = 5001;

double BytesPerCall(const std::string& path) {
  const Trace trace = ReadTrace(path).value();
  Require(trace.profile.losses.total() == 0, "records were lost");
  double calls = 0;
  for (const auto& [id, tally] : trace.profile.measured.contexts) calls += tally.timed_calls;
  return static_cast<double>(std::filesystem::file_size(path)) / calls;
}

double CpuNsOfMainThread(pid_t pid) {
  const std::string figures = ContentOf(absl::StrCat("/proc/", pid, "/schedstat"));
  return NumberIn(figures.substr(0, figures.find(' ')));
}

// The target fills the ring while the tracer is stopped. The tracer then does nothing but drain it.
double MillionRecordsPerSecond() {
  constexpr size_t kLines = 400;
  const TempFolder folder;
  Process tracer({TracerPath(), "--exact", "--buffer-size", "256M", TargetPath("many_functions")},
                 folder.path());
  const auto wait_for_lines = [&](size_t lines) {
    Require(Eventually([&] { return tracer.OutputSoFar().size() == lines * sizeof("5000"); }),
            "the target is stuck");
  };
  wait_for_lines(1);
  absl::SleepFor(absl::Milliseconds(200));
  kill(tracer.pid(), SIGSTOP);
  tracer.Type(std::string(kLines, '\n'));
  wait_for_lines(1 + kLines);
  const double before_ns = CpuNsOfMainThread(tracer.pid());
  kill(tracer.pid(), SIGCONT);
  absl::SleepFor(absl::Milliseconds(900));
  const double spent_ns = CpuNsOfMainThread(tracer.pid()) - before_ns;
  Require(spent_ns < 800e6, "the ring may not be empty yet");
  tracer.CloseInput();
  Succeeded(tracer.Wait());
  BytesPerCall(folder / "tracer.trace");
  return 1e3 * kLines * kCallsPerLine / spent_ns;
}

}  // namespace

void BenchmarkRecords() {
  PrintFigure("consumer, calls to 5,000 functions", Alternate(5, {MillionRecordsPerSecond})[0],
              "M/s", {.at_least = 10});

  const TempFolder folder;
  const auto record = [&folder](const Words& command) {
    Succeeded(RunProgram(Words{TracerPath(), "--exact"} + command, folder.path()));
  };
  const auto print_size = [&folder](const std::string& what) {
    PrintFigure("on disk, " + what, {BytesPerCall(folder / "tracer.trace")}, "B/call",
                {.at_most = 6});
  };
  record({BUILD_FOLDER "/examples/wordcount"});
  print_size("the bundled example");
  record({"-f", "PyDict_*", "-f", "PyObject_*", folder.Copy("/usr/bin/python3.11d", "python"), "-c",
          "import json; [json.dumps({'a': [i]}, indent=1) for i in range(2000)]"});
  print_size("debug Python");

  record({TargetPath("busy.gcc-O2"), "2", "1000000"});
  print_size("two busy threads");
}

}  // namespace tracer::test
