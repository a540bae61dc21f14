// What recording waits costs a database, and whether the flight recorder's memory stays level.
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tests/benchmarks/postgres.h"

namespace tracer::test {
namespace {

constexpr const char* kQuerySpan = "postgresql:query__start..postgresql:query__done";

Words QueryOptions() { return {"--span", kQuerySpan, "--arg", "postgresql:query__start:1=str"}; }

double NumberAfter(const std::string& label, const std::string& text) {
  Require(absl::StrContains(text, label), "there is no " + label + " in " + text);
  return std::stod(text.substr(text.find(label) + label.size()));
}

// It follows the backends, which are forked later.
class AttachedTracer {
 public:
  AttachedTracer(const Postgres& server, const Words& options, const TempFolder& folder)
      : ready_(folder / "ready"),
        tracer_(Words{TracerPath(), "-p", absl::StrCat(server.pid()), "--children", "--probes=none",
                      "--ready-file", ready_} +
                    options,
                folder.path()) {
    Require(Eventually([this] { return Exists(ready_); }), "tracer did not start");
  }

  double Megabytes() const {
    const std::string status = ContentOf(absl::StrCat("/proc/", tracer_.pid(), "/status"));
    return NumberAfter("VmRSS:", status) / 1000;
  }

  Outcome Stop() {
    kill(tracer_.pid(), SIGTERM);
    std::filesystem::remove(ready_);
    return Succeeded(tracer_.Wait());
  }

 private:
  const std::string ready_;
  Process tracer_;
};

double TransactionsPerSecond(const Postgres& server, const Words& options) {
  const std::string out =
      Succeeded(RunProgram(server.Pgbench(Words{"-n", "-c", "10", "-T", "2"} + options))).out;
  return NumberAfter("tps = ", out);
}

}  // namespace

void BenchmarkWaits() {
  const TempFolder folder;
  const Postgres server(folder);
  Succeeded(RunProgram(server.Pgbench({"-i", "-s", "10"})));
  for (const auto& [name, load] : {std::pair("pgbench", Words{}), {"pgbench -S", {"-S"}}}) {
    const auto traced = [&, &load = load](const Words& options) {
      return [&, options] {
        AttachedTracer tracer(server, options, folder);
        const double rate = TransactionsPerSecond(server, load);
        tracer.Stop();
        return rate;
      };
    };
    const std::vector<Samples> rates =
        Alternate(13, {[&, &load = load] { return TransactionsPerSecond(server, load); },
                       traced({"--sample-rate=0", "--no-waits"}), traced({"--sample-rate=0"}),
                       traced(QueryOptions())});
    const auto print = [&, name = name](const char* what, int with, int without,
                                        const Target& target) {
      PrintFigure(absl::StrCat(name, ": ", what), Ratios(rates[with], rates[without]), "x", target);
    };
    print("throughput with waits, of that with --no-waits", 2, 1, {.at_least = 0.97});
    print("with waits, of the untraced", 2, 0, {.at_least = 0.97});
    print("with samples and each query's text too, of the untraced", 3, 0, {});
  }
}

void BenchmarkFlightRecorder() {
  constexpr int kMinutes = 10;
  const TempFolder folder;
  const Postgres server(folder);
  Succeeded(RunProgram(server.Pgbench({"-i", "-s", "10"})));
  AttachedTracer tracer(
      server, QueryOptions() + Words{absl::StrCat("--snapshot-over=", kQuerySpan, "=20ms")},
      folder);
  const Process load(server.Pgbench({"-n", "-c", "10", "-T", absl::StrCat(60 * (kMinutes + 1))}));
  Samples megabytes;
  for (int minute = 1; minute <= kMinutes; ++minute) {
    absl::SleepFor(absl::Minutes(1));
    megabytes.push_back(tracer.Megabytes());
  }
  Require(absl::StrContains(tracer.Stop().err, "; saved "), "no snapshot was saved");
  PrintFigure("memory, minute by minute", megabytes, "MB");
  PrintFigure("memory after ten minutes, of that after two", {megabytes.back() / megabytes[1]}, "x",
              {.at_most = 1.05});
}

}  // namespace tracer::test
