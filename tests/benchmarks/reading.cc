// How fast a large trace is read and exported.
#include <fcntl.h>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tests/benchmarks/benchmark.h"
#include "tests/support/profiles.h"
#include "tracefile/writer.h"

namespace tracer::test {
namespace {

constexpr double kMillionCalls = 20;

// 100 functions with 10 callees each, on four threads, with an update for each 200,000 calls.
void WriteLargeTrace(const std::string& path) {
  Profile profile = EmptyProfile();
  profile.threads = {{7, 7, "a"}, {7, 8, "b"}, {7, 9, "c"}, {7, 10, "d"}};
  for (uint32_t id = 0; id < 1100; ++id) {
    AddCallee(profile, id % 11 == 0 ? kRootContext : id / 11 * 11,
              absl::StrCat("some::function_", id, "(int)"), {});
  }
  TraceWriter writer(UniqueFd(creat(path.c_str(), 0600)), profile);
  Measurements recent;
  uint64_t now_ns = 0;
  uint64_t calls = 0;
  const auto add = [&](const Call& call) {
    ContextTally tally{.calls = 1};
    tally.AddTimed(call);
    recent.Add(call.context, profile.contexts[call.context], call.thread, tally);
    recent.durations[call.context].Add(call.inclusive_ns);
    writer.AddCall(call);
    if (++calls % 200'000 == 0) writer.WriteUpdate(std::exchange(recent, {}));
  };
  for (uint32_t round = 0; static_cast<double>(calls) < kMillionCalls * 1e6; ++round) {
    const uint32_t parent = round % 100 * 11;
    const uint32_t thread = round / 100 % 4;
    const uint64_t start_ns = now_ns;
    for (uint32_t callee = 1; callee <= 10; ++callee) {
      const uint64_t duration_ns = 1000 + calls * 7919 % 5000;
      add({now_ns + 100, duration_ns, duration_ns, parent + callee, thread, 2});
      now_ns += 100 + duration_ns;
    }
    add({start_ns, now_ns - start_ns, 1000, parent, thread, 1});
  }
  writer.WriteUpdate(recent);
}

}  // namespace

void BenchmarkReading() {
  const TempFolder folder;
  WriteLargeTrace(folder / "tracer.trace");
  double megabytes = 0;
  const auto seconds = [&](const Words& words) {
    return Alternate(
        3, {[&] {
          const absl::Time start = absl::Now();
          megabytes =
              static_cast<double>(Succeeded(RunProgram(Words{TracerPath()} + words, folder.path()))
                                      .peak_memory_bytes) /
              1e6;
          return SecondsSince(start);
        }})[0];
  };
  PrintFigure("report", seconds({"report"}), "s", {.at_most = 0.3});
  PrintFigure("report --view slowest", seconds({"report", "--view=slowest"}), "s");
  for (const std::string format : {"perfetto", "chrome"}) {
    PrintFigure(format,
                Ratios(Samples(3, kMillionCalls),
                       seconds({"export", "--format", format, "-o", "exported"})),
                "M/s", {.at_least = 2});
    PrintFigure(format + ": peak memory", {megabytes}, "MB", {.at_most = 200});
  }
}

}  // namespace tracer::test
