// Whether the HTML report of a real program is small enough to mail, and quick to open.
#include <filesystem>

#include "tests/benchmarks/benchmark.h"
#include "tests/benchmarks/workloads.h"

namespace tracer::test {

void BenchmarkPage() {
  constexpr int kTraces = 5;
  const TempFolder folder;
  const Words command = PythonWorkload(folder, 10);
  Samples export_seconds;
  Samples megabytes;
  Samples ready_seconds;
  for (int trace = 0; trace < kTraces; ++trace) {
    RunTraced({}, command, folder);
    export_seconds.push_back(SecondsToRun({TracerPath(), "export", "-o", "report.html"}, folder));
    megabytes.push_back(static_cast<double>(std::filesystem::file_size(folder / "report.html")) /
                        1e6);
    ready_seconds.push_back(
        NumberIn(Succeeded(RunProgram({"node", SOURCE_FOLDER "/tests/web/page_timing.js",
                                       BUILD_FOLDER "/packages/web", folder / "report.html"}))
                     .out));
  }
  PrintFigure("export", export_seconds, "s");
  PrintFigure("the page of all of CPython", megabytes, "MB", {.at_most = 3});
  PrintFigure("from opening it to its first full picture", ready_seconds, "s", {.at_most = 1});
}

}  // namespace tracer::test
