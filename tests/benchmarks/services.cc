// What attaching to all of a busy service costs it, from the start of `tracer` to its exit.
#include <algorithm>
#include <csignal>
#include <filesystem>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/clock.h"
#include "target/proc.h"
#include "tests/benchmarks/benchmark.h"
#include "tests/benchmarks/postgres.h"
#include "tests/benchmarks/request_load.h"
#include "tests/support/server.h"
#include "tracefile/reader.h"

namespace tracer::test {
namespace {

// Before and after each attach, to learn the usual throughput. A recording lasts as long.
constexpr double kQuietSeconds = 3;

struct Service {
  std::vector<pid_t> pids;
  std::vector<ServerClient> clients;
  Protocol protocol;
};

struct ServiceTargets {
  int attaches = 0;
  double ready_seconds = 0;
  double exit_seconds = 0;
  double kill_seconds = 0;
};

// By SecondsNow.
struct AttachTimes {
  double started = 0;
  double ready = 0;
  double stopped = 0;
  double ended = 0;  // When tracer and its breakpoints were both gone.
  double most_threads = 0;
  double megabytes = 0;
};

AttachTimes AttachOnce(const Service& service, int signal, double seconds,
                       const TempFolder& folder) {
  std::filesystem::remove(folder / "ready");
  AttachTimes times{.started = SecondsNow()};
  Process tracer({TracerPath(), "-p", absl::StrJoin(service.pids, ","), "--ready-file", "ready"},
                 folder.path());
  const auto wait_until = [&](const std::function<bool()>& condition) {
    for (; !condition(); absl::SleepFor(absl::Milliseconds(20))) {
      Require(SecondsNow() < times.started + 120, "tracer is stuck: " + tracer.ErrorsSoFar());
      times.most_threads = std::max<double>(times.most_threads, ThreadsOf(tracer.pid()).size());
    }
    return SecondsNow();
  };
  times.ready = wait_until([&] { return Exists(folder / "ready"); });
  times.stopped = wait_until([&] { return SecondsNow() > times.ready + seconds; });
  kill(tracer.pid(), signal);
  times.ended = wait_until(
      [&] { return ThreadsOf(tracer.pid()).size() <= 1 && !FindLiveThread(tracer.pid()); });
  const auto has_probes = [](pid_t pid) { return CountBreakpoints(pid) > 0; };
  // Its helpers may outlive a kill.
  if (std::ranges::any_of(service.pids, has_probes)) {
    Require(signal == SIGKILL, "the probes stayed");
    times.ended = wait_until([&] { return std::ranges::none_of(service.pids, has_probes); });
  }
  const Outcome outcome = tracer.Wait();
  if (signal != SIGKILL)
    times.megabytes = static_cast<double>(Succeeded(outcome).peak_memory_bytes) / 1e6;
  return times;
}

class RequestTimeline {
 public:
  explicit RequestTimeline(std::vector<TimedRequest> requests) : requests_(std::move(requests)) {}

  double Rate(double from, double to) const {
    return static_cast<double>(Between(from, to).size()) / (to - from);
  }

  // Of any second that begins at a whole tenth.
  double WorstRate(double from, double to) const {
    double worst = Rate(from, from + 1);
    for (int tenth = 1; from + tenth / 10.0 + 1 <= to; ++tenth)
      worst = std::min(worst, Rate(from + tenth / 10.0, from + tenth / 10.0 + 1));
    return worst;
  }

  double P99(double from, double to) const {
    Samples latencies;
    for (const TimedRequest& request : Between(from, to)) latencies.push_back(request.latency);
    const auto rank = latencies.begin() + std::ssize(latencies) * 99 / 100;
    std::nth_element(latencies.begin(), rank, latencies.end());
    return *rank;
  }

 private:
  absl::Span<const TimedRequest> Between(double from, double to) const {
    const auto first = std::ranges::lower_bound(requests_, from, {}, &TimedRequest::end);
    const auto last = std::ranges::lower_bound(requests_, to, {}, &TimedRequest::end);
    Require(first != last, "the service stood still");
    return {&*first, static_cast<size_t>(last - first)};
  }

  std::vector<TimedRequest> requests_;
};

void MeasureUnderLoad(Service& service, const ServiceTargets& targets, const TempFolder& folder) {
  std::map<std::string, Samples> of;
  const auto cpu_seconds = [&service] {
    uint64_t ns = 0;
    for (const pid_t pid : service.pids) ns += ProcessCpuNs(pid);
    return static_cast<double>(ns) / 1e9;
  };
  for (int round = 0; round < targets.attaches; ++round) {
    RequestLoad load(service.clients, service.protocol);
    const double cpu_before = cpu_seconds();
    absl::SleepFor(absl::Seconds(kQuietSeconds));
    const double busy_cpus = (cpu_seconds() - cpu_before) / kQuietSeconds;
    const AttachTimes times = AttachOnce(service, SIGTERM, kQuietSeconds, folder);
    const double after = SecondsNow();
    absl::SleepFor(absl::Seconds(kQuietSeconds));
    const RequestTimeline timeline(load.Stop());
    const double before = times.started - kQuietSeconds;
    const auto usually = [&](double (RequestTimeline::*figure)(double, double) const) {
      return ((timeline.*figure)(before, times.started) +
              (timeline.*figure)(after, after + kQuietSeconds)) /
             2;
    };
    const double usual = usually(&RequestTimeline::Rate);
    const RunInfo run = ReadWholeProfile(folder / "tracer.trace").value().run;
    of["worst"].push_back(100 * timeline.WorstRate(times.started, times.ended) / usual);
    of["worst untraced"].push_back(100 * usually(&RequestTimeline::WorstRate) / usual);
    of["recording"].push_back(100 * timeline.Rate(times.ready, times.stopped) / usual);
    of["p99"].push_back(timeline.P99(times.started, times.ended) / usually(&RequestTimeline::P99));
    of["ready"].push_back(times.ready - times.started);
    of["exit"].push_back(times.ended - times.stopped);
    of["threads"].push_back(times.most_threads);
    of["memory"].push_back(times.megabytes);
    of["lost"].push_back(busy_cpus * (times.ended - times.started) *
                         (1 - timeline.Rate(times.started, times.ended) / usual));
    of["reported"].push_back(static_cast<double>(run.overhead_ns + run.arming_overhead_ns) / 1e9);
  }
  PrintFigure("worst second, of the usual throughput", of["worst"], "%", {.at_least = 80});
  PrintFigure("worst second without tracer", of["worst untraced"], "%");
  PrintFigure("throughput while recording", of["recording"], "%", {.at_least = 95});
  PrintFigure("p99 latency, from start to exit", of["p99"], "x", {.at_most = 1.5});
  PrintFigure("start to recording", of["ready"], "s", {.at_most = targets.ready_seconds});
  PrintFigure("stop to exit", of["exit"], "s", {.at_most = targets.exit_seconds});
  PrintFigure("most threads", of["threads"], "", {.at_most = 40});
  PrintFigure("peak memory", of["memory"], "MB", {.at_most = 200});
  PrintFigure("CPU time that the service lost", of["lost"], "s");
  PrintFigure("that over the reported overhead", Ratios(of["lost"], of["reported"]), "x",
              {.at_most = 1.5, .at_least = 1 / 1.5});

  RequestLoad load(service.clients, service.protocol);
  const AttachTimes killed = AttachOnce(service, SIGKILL, 0, folder);
  load.Stop();
  PrintFigure("kill -9 to no breakpoint", {killed.ended - killed.stopped}, "s",
              {.at_most = targets.kill_seconds});
}

std::string PostgresMessage(const std::string& kind, const std::string& body) {
  const uint32_t length = htonl(body.size() + sizeof(length));
  return kind + std::string(reinterpret_cast<const char*>(&length), sizeof(length)) + body;
}

std::string PostgresQuery(const std::string& sql) { return PostgresMessage("Q", sql + '\0'); }

// The queries are those of `pgbench -S`.
Protocol PostgresProtocol() {
  using namespace std::string_literals;
  return {
      .greeting = PostgresMessage("", "\0\3\0\0user\0bench\0database\0postgres\0\0"s),
      .request =
          [](unsigned random) {
            return PostgresQuery(
                absl::StrCat("SELECT balance FROM accounts WHERE id = ", random % 100'000));
          },
      .is_whole_reply = [](const std::string& reply) { return reply.ends_with("Z\0\0\0\5I"s); }};
}

}  // namespace

void BenchmarkRedis() {
  const TempFolder folder;
  const std::string port = FreePort();
  const Process server({folder.Copy("/usr/bin/redis-check-rdb", "redis-server"), "--bind",
                        "127.0.0.1", "--port", port, "--save", ""},
                       folder.path());
  Require(StartsListening(port), "redis-server did not start");
  Service service{
      .pids = {server.pid()},
      .protocol = {
          .request =
              [](unsigned random) {
                const std::string key = absl::StrCat("$4\r\n", 1000 + random % 1000, "\r\n");
                return random / 1000 % 2 == 0 ? "*2\r\n$3\r\nGET\r\n" + key
                                              : "*3\r\n$3\r\nSET\r\n" + key + "$3\r\nabc\r\n";
              },
          .is_whole_reply = [](const std::string& reply) { return reply.ends_with("\r\n"); }}};
  while (service.clients.size() < 50) service.clients.emplace_back(port, service.protocol);
  MeasureUnderLoad(
      service, {.attaches = 5, .ready_seconds = 6, .exit_seconds = 1.5, .kill_seconds = 3}, folder);
}

void BenchmarkPostgres() {
  const TempFolder folder;
  const Postgres server(folder);
  const std::vector<pid_t> helpers = ChildrenOf(server.pid());
  Service service{.protocol = PostgresProtocol()};
  while (service.clients.size() < 10) service.clients.emplace_back(server.port(), service.protocol);
  service.clients[0].Ask(PostgresQuery(
      "CREATE TABLE accounts AS SELECT id, 0 AS balance FROM generate_series(0, 99999) "
      "id; ALTER TABLE accounts ADD PRIMARY KEY (id); ANALYZE"));
  service.pids = ChildrenOf(server.pid());
  std::erase_if(service.pids,
                [&helpers](pid_t pid) { return std::ranges::count(helpers, pid) > 0; });
  Require(service.pids.size() == 10, "there are not ten backends");

  Samples ready;
  Samples ended;
  for (int round = 0; round < 3; ++round) {
    const AttachTimes times = AttachOnce(service, SIGTERM, 0, folder);
    ready.push_back(times.ready - times.started);
    ended.push_back(times.ended - times.stopped);
  }
  PrintFigure("idle: start to recording", ready, "s", {.at_most = 5});
  PrintFigure("idle: stop to exit", ended, "s", {.at_most = 6});
  MeasureUnderLoad(
      service, {.attaches = 2, .ready_seconds = 20, .exit_seconds = 6, .kill_seconds = 6}, folder);
}

}  // namespace tracer::test
