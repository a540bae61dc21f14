// How long it takes to arm 5,000 functions, and to be rid of them.
#include <csignal>

#include "absl/time/clock.h"
#include "tests/benchmarks/benchmark.h"

namespace tracer::test {

namespace {

struct Timings {
  Samples armed;
  Samples gone;
  Samples ended;
};

// Stops by -d if `signal` is 0; otherwise it attaches, and stops by that signal.
void TimeOnce(const std::string& returns, int signal, Timings& timings) {
  const TempFolder folder;
  const Words program = {TargetPath("many_functions")};
  std::optional<Process> running;
  if (signal != 0) running.emplace(program);
  absl::Time start = absl::Now();
  Process tracer(
      Words{TracerPath(), "--exact", "--probes=kernel", "--returns", returns, "--ready-file",
            "ready"} +
          (running ? Words{"-p", std::to_string(running->pid())} : Words{"-d", "1s"} + program),
      folder.path());
  Require(Eventually([&] { return Exists(folder / "ready"); }), "it never became ready");
  timings.armed.push_back(SecondsSince(start));
  start = absl::Now() + absl::Seconds(1);
  const pid_t target = running ? running->pid() : ChildOf(tracer.pid());
  Require(CountBreakpoints(target) >= 5000, "probes are missing");
  absl::SleepFor(start - absl::Now());
  kill(tracer.pid(), signal);
  Require(Eventually([&] { return CountBreakpoints(target) == 0; }), "the probes stayed");
  timings.gone.push_back(SecondsSince(start));
  tracer.CloseInput();
  const Outcome outcome = tracer.Wait();
  if (signal != SIGKILL) Succeeded(outcome);
  timings.ended.push_back(SecondsSince(start));
}

}  // namespace

void BenchmarkArming() {
  for (const std::string returns : {"auto", "ret"}) {
    for (const auto& [how, signal] :
         {std::pair("launched", 0), {"attached", SIGTERM}, {"kill -9", SIGKILL}}) {
      Timings timings;
      for (int round = 0; round < 3; ++round) TimeOnce(returns, signal, timings);
      const std::string title = "--returns " + returns + ", " + how + ": ";
      const Target teardown = {.at_most = signal == SIGKILL ? 3 : 2};
      if (signal != SIGKILL)
        PrintFigure(title + "start to armed", timings.armed, "s", {.at_most = 1});
      PrintFigure(title + "stop to no breakpoint", timings.gone, "s", teardown);
      PrintFigure(title + "stop to exit", timings.ended, "s", teardown);
    }
  }
}

}  // namespace tracer::test
