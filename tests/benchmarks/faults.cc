// What a stopped or killed tracer, a full disk and repeated attaching cost.
#include <bpf/bpf.h>

#include <csignal>
#include <filesystem>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tests/benchmarks/benchmark.h"
#include "tests/benchmarks/workloads.h"
#include "tracefile/reader.h"

namespace tracer::test {
namespace {

constexpr uint64_t kFaultCalls = 2'000'000;

Words BusyProgram(uint64_t calls) { return {TargetPath("busy.gcc-O0"), "1", absl::StrCat(calls)}; }

Profile SoundProfile(const std::string& path) {
  Trace trace = ReadTrace(path, [](const Profile&, absl::Span<const Call>) {
                  return absl::OkStatus();
                }).value();
  Require(trace.damage.ok(), "the trace is damaged");
  return std::move(trace.profile);
}

// The target starts on a line of input, once the tracer is ready for it.
void StartAttached(std::optional<Process>& tracer, const Process& target, const TempFolder& folder,
                   const Words& options = {}) {
  std::filesystem::remove(folder / "ready");
  tracer.emplace(
      Words{TracerPath(), "--exact", "--ready-file=ready", "-p", absl::StrCat(target.pid())} +
          options,
      folder.path());
  Require(Eventually([&] { return Exists(folder / "ready"); }), "it never became ready");
}

void MeasureStoppedTracer() {
  const TempFolder folder;
  double lost_percent = 0;
  const auto seconds_of_target = [&](bool stops) {
    Process target(BusyProgram(kFaultCalls) + Words{"wait"});
    std::optional<Process> tracer;
    StartAttached(tracer, target, folder);
    if (stops) kill(tracer->pid(), SIGSTOP);
    const absl::Time start = absl::Now();
    target.Type("\n");
    Succeeded(target.Wait());
    const double seconds = SecondsSince(start);
    kill(tracer->pid(), SIGCONT);
    Succeeded(tracer->Wait());
    const Profile profile = SoundProfile(folder / "tracer.trace");
    Require(CallsOf(profile, "step") == kFaultCalls, "the count is wrong");
    lost_percent = 100.0 * static_cast<double>(profile.losses.total()) / kFaultCalls;
    return seconds;
  };
  const std::vector<Samples> seconds = Alternate(
      3, {[&] { return seconds_of_target(false); }, [&] { return seconds_of_target(true); }});
  PrintFigure("stopped: the target's time, to a running tracer", Ratios(seconds[1], seconds[0]),
              "x");
  PrintFigure("stopped: calls only in totals", {lost_percent}, "%");
}

void MeasureFullDisk() {
  const TempFolder folder;
  const Outcome outcome = RunProgram(
      Words{"unshare", "--mount", "sh", "-c",
            R"(mkdir disk && mount -t tmpfs -o size=1m none disk && { "$@"; cp disk/t .; })", "sh",
            TracerPath(), "--exact", "-o", "disk/t"} +
          BusyProgram(kFaultCalls),
      folder.path());
  Require(outcome.out == RunProgram(BusyProgram(kFaultCalls)).out, "the target was harmed");
  Require(CallsOf(SoundProfile(folder / "t"), "step") == kFaultCalls, "the count is wrong");
  const std::string dump = Succeeded(RunProgram({TracerPath(), "dump", folder / "t"})).out;
  PrintFigure("disk of 1 MiB: single calls kept",
              {100.0 * static_cast<double>(std::ranges::count(dump, '\n')) / kFaultCalls}, "%");
}

void MeasureKilledTracer() {
  const TempFolder folder;
  std::mt19937 random(1);
  const auto seconds_lost = [&] {
    const Process target(BusyProgram(UINT32_MAX) + Words{"wait"});
    std::optional<Process> tracer;
    StartAttached(tracer, target, folder);
    target.Type("\n");
    absl::SleepFor(absl::Seconds(std::uniform_real_distribution(0.0, 2.5)(random)));
    const absl::Time killed = absl::Now();
    tracer.reset();
    const RunInfo run = SoundProfile(folder / "tracer.trace").run;
    return absl::ToDoubleSeconds(killed -
                                 absl::FromUnixNanos(run.started_unix_ns + run.duration_ns));
  };
  PrintFigure("kill -9: the most that 30 traces lost",
              {std::ranges::max(Alternate(30, {seconds_lost})[0])}, "s", {.at_most = 1});
}

// Of the whole machine, since what a process leaks in the kernel has no owner.
int CountBpfObjects() {
  int count = 0;
  for (const auto next : {bpf_prog_get_next_id, bpf_map_get_next_id, bpf_link_get_next_id}) {
    for (uint32_t id = 0; next(id, &id) == 0;) ++count;
  }
  return count;
}

void MeasureCycles() {
  const TempFolder folder;
  const Process target(BusyProgram(UINT64_MAX / 4));
  // The kernel frees programs and maps a little after their last descriptor.
  const auto settled_objects = [] {
    absl::SleepFor(absl::Seconds(3));
    return CountBpfObjects();
  };
  const int objects = settled_objects();
  const int descriptors = CountDescriptors(target.pid());
  const Samples seconds =
      CostsOf(200, {{TracerPath(), "-p", absl::StrCat(target.pid()), "-d", "20ms"}}, folder)[0]
          .seconds;
  PrintFigure("200 cycles: the first 20", {seconds.begin(), seconds.begin() + 20}, "s");
  PrintFigure("200 cycles: the last 20", {seconds.end() - 20, seconds.end()}, "s");
  const auto print_left = [](const std::string& what, int count) {
    PrintFigure("200 cycles: " + what + " left", {static_cast<double>(count)}, "", {.at_most = 0});
  };
  print_left("programs, maps and links", settled_objects() - objects);
  print_left("descriptors in the target", CountDescriptors(target.pid()) - descriptors);
  print_left("breakpoints", CountBreakpoints(target.pid()));
}

}  // namespace

void BenchmarkFaults() {
  MeasureStoppedTracer();
  MeasureFullDisk();
  MeasureKilledTracer();
  MeasureCycles();
}

}  // namespace tracer::test
