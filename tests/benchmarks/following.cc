// What a launched program pays for being held at a fork, an exec or a dlopen, and for the probe
// on mmap.
#include "tests/benchmarks/benchmark.h"
#include "tests/benchmarks/workloads.h"
#include "tracefile/reader.h"

namespace tracer::test {

void BenchmarkFollowing() {
  constexpr int kTimes = 20;
  const TempFolder folder;
  const auto milliseconds_each = [&](const Words& selection, const Words& orders) {
    Words command = Words{TracerPath(), "--exact"} + selection + Words{TargetPath("puppet")};
    for (int i = 0; i < kTimes; ++i) command = command + orders;
    Succeeded(RunProgram(command, folder.path()));
    const Profile profile = ReadTrace(folder / "tracer.trace").value().profile;
    Require(profile.gaps.total() == 0, "a hold was missed");
    return static_cast<double>(profile.run.duration_ns) / 1e6 / kTimes;
  };
  const auto print = [&](const std::string& what, const Words& selection, const Words& orders) {
    PrintFigure(what, Alternate(3, {[&] { return milliseconds_each(selection, orders); }})[0],
                "ms");
  };
  print("fork and wait, 13 functions", {}, {"fork"});
  print("fork and wait, all of the C library", {"-m", "libc.so.6"}, {"fork"});
  print("exec, 13 functions", {}, {"exec"});
  print("dlopen and dlclose, 3 functions", {}, {TargetPath("libsample.so"), "unload"});

  const Words maps = Words{TargetPath("puppet")} + Words(kTimes, "map");
  const std::vector<Samples> mapping =
      Alternate(5, {[&] {
                      return milliseconds_each({"-f", "work"}, {"map"});
                    },
                    [&] { return 1e3 * SecondsToRun(maps, folder) / kTimes; }});
  PrintFigure("10,000 of mmap and munmap", mapping[0], "ms");
  PrintFigure("the same, untraced", mapping[1], "ms");
}

}  // namespace tracer::test
