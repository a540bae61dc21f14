#include "tests/benchmarks/workloads.h"

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "report/rows.h"
#include "tests/benchmarks/benchmark.h"
#include "tracefile/reader.h"

namespace tracer::test {
namespace {

constexpr const char* kPythonScript = R"script(
import collections, heapq, json, re, sys
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
class Point:
    def __init__(self, x, y): self.x, self.y = x, y
    def norm(self): return (self.x * self.x + self.y * self.y) ** 0.5
for _ in range(int(sys.argv[1])):
    fib(22)
    words = [f"w{i * 7919 % 1000}" for i in range(20000)]
    json.loads(json.dumps(collections.Counter(words)))
    re.findall(r"w\d*7\b", " ".join(words))
    heapq.nsmallest(50, (Point(i, i % 17).norm() for i in range(20000)))
    sorted(words)
)script";

constexpr const char* kSqlRound = R"(
create table t(id integer primary key, name text, size real);
create index by_name on t(name);
insert into t select value, hex(value * 7919 % 10007), value % 97 from generate_series(1, 20000);
select count(*), sum(a.size) from t a join t b on a.name = b.name where b.name like '%3%';
select max(total) from (select sum(size) as total from t group by substr(name, 1, 4));
drop table t;
)";

Words ScaledTo(double seconds, const TempFolder& folder,
               const std::function<Words(int)>& with_rounds) {
  constexpr int kTrialRounds = 80;
  const double trial = SecondsToRun(with_rounds(kTrialRounds), folder);
  return with_rounds(std::max(1, static_cast<int>(kTrialRounds * seconds / trial)));
}

}  // namespace

Words PythonWorkload(const TempFolder& folder, double seconds) {
  const Words command = {folder.Copy("/usr/bin/python3.11", "python3.11"),
                         folder.Write("work.py", kPythonScript)};
  return ScaledTo(seconds, folder,
                  [&](int rounds) { return command + Words{absl::StrCat(rounds)}; });
}

Words SqliteWorkload(const TempFolder& folder, double seconds) {
  folder.Copy("/usr/lib/x86_64-linux-gnu/libsqlite3.so.0", "libsqlite3.so.0");
  const Words command = {"env", "LD_LIBRARY_PATH=" + folder.path(),
                         folder.Copy("/usr/bin/sqlite3", "sqlite3"), ":memory:", ".read work.sql"};
  return ScaledTo(seconds, folder, [&](int rounds) {
    std::string script;
    for (int i = 0; i < rounds; ++i) script += kSqlRound;
    folder.Write("work.sql", script);
    return Words(command);
  });
}

double SecondsToRun(const Words& command, const TempFolder& folder) {
  const absl::Time start = absl::Now();
  Succeeded(RunProgram(command, folder.path()));
  return SecondsSince(start);
}

TracedRun RunTraced(const Words& options, const Words& command, const TempFolder& folder) {
  const absl::Time start = absl::Now();
  const Outcome outcome =
      Succeeded(RunProgram(Words{TracerPath()} + options + command, folder.path()));
  const double all_seconds = SecondsSince(start);
  TracedRun run{.cpu_seconds = outcome.cpu_seconds,
                .megabytes = static_cast<double>(outcome.peak_memory_bytes) / 1e6,
                .file_kilobytes =
                    static_cast<double>(std::filesystem::file_size(folder / "tracer.trace")) / 1e3,
                .profile = ReadTrace(folder / "tracer.trace").value().profile};
  run.seconds = static_cast<double>(run.profile.run.duration_ns) / 1e9;
  run.arming_seconds =
      absl::ToDoubleSeconds(absl::FromUnixNanos(run.profile.run.started_unix_ns) - start);
  run.teardown_seconds = all_seconds - run.seconds - run.arming_seconds;
  return run;
}

uint64_t CallsOf(const Profile& profile, const std::string& name) {
  const auto found = std::ranges::find(profile.functions, name, &FunctionInfo::name);
  Require(found != profile.functions.end(), name + " was not traced");
  return EntriesByFunction(profile)[found - profile.functions.begin()];
}

double TracedRun::SecondsInProbes() const {
  return 1e-9 * static_cast<double>(profile.samples.in_probes * profile.samples.period_ns);
}

double TracedRun::PercentExact() const {
  const ProfileFigures figures = ComputeFigures(profile);
  double called = 0;
  double exact = 0;
  for (FunctionId id = 0; id < profile.functions.size(); ++id) {
    if (figures.functions[id].calls == 0) continue;
    ++called;
    if (figures.functions[id].calls_quality == Quality::kExact) ++exact;
  }
  return 100 * exact / called;
}

double TracedRun::CountRanked(const std::set<std::string>& symbols) const {
  double found = 0;
  for (const FunctionId id : ReportRows(profile, {.limit = 15}).Functions().rows) {
    found += std::ranges::any_of(SpellingsOf(profile.functions[id]),
                                 [&](const std::string& name) { return symbols.contains(name); });
  }
  return found;
}

std::set<std::string> PerfsTopTen(const Words& command, const TempFolder& folder, double& seconds) {
  // Not timed from outside, since perf rounds its own run up to whole seconds.
  const Words timed =
      Words{"bash", "-c", R"(TIMEFORMAT=%R; time "$@" >/dev/null)", "bash"} + command;
  seconds = NumberIn(Succeeded(RunProgram(Words{"perf", "record", "-q", "-N", "-o", "perf.data",
                                                "-e", "cpu-clock:u", "--"} +
                                              timed,
                                          folder.path()))
                         .err);
  const Outcome report = Succeeded(RunProgram(
      {"perf", "report", "-i", "perf.data", "--stdio", "-q", "--sort", "symbol"}, folder.path()));
  std::set<std::string> symbols;
  for (const absl::string_view line : absl::StrSplit(report.out, '\n')) {
    const std::vector<std::string> words = absl::StrSplit(line, ' ', absl::SkipEmpty());
    if (words.size() >= 3 && symbols.size() < 10) symbols.insert(words[2]);
  }
  return symbols;
}

}  // namespace tracer::test
