// `tracer heap` beside heaptrack and valgrind.
#include <map>
#include <regex>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/json.h"
#include "tests/benchmarks/benchmark.h"

namespace tracer::test {
namespace {

// Each takes some seconds at scale 100.
std::map<std::string, Words> AllocatingPrograms(int scale) {
  return {{"jq",
           {"jq", "-n",
            absl::StrCat("reduce range(", 20 * scale,
                         ") as $round (0; . + ([range(1000) | {id: ., name: \"item \\(.)\"}] | "
                         "tojson | fromjson | length))")}},
          {"SQLite",
           {"sqlite3", ":memory:",
            absl::StrCat(
                "create table t(a, b); create index i on t(b); insert into t select value, "
                "hex(value * 7919 % 100003) || value from generate_series(1, ",
                25000 * scale,
                "); select count(distinct upper(b)), sum(length(replace(b, '3', 'xy'))) from t")}},
          {"C++", {TargetPath("operator_new.glibc"), absl::StrCat(60 * scale)}}};
}

Json HeapOf(const Words& options, const Words& command, const TempFolder& folder) {
  const Outcome outcome = RunProgram(
      Words{TracerPath(), "heap", "--format=json", "-o", "heap.json"} + options + command,
      folder.path());
  Require(outcome.exit_code <= 1, outcome.err);
  return Json::parse(ContentOf(folder / "heap.json"));
}

struct HeaptrackFigures {
  double allocations = 0;
  double bytes = 0;
};

// From its own file, which has a line for each kind of allocation, and one for each allocation.
HeaptrackFigures RunHeaptrack(const Words& command, const TempFolder& folder) {
  Succeeded(RunProgram(Words{"heaptrack", "-o", "tracked"} + command, folder.path()));
  Succeeded(
      RunProgram({"sh", "-c", "zstd -qdf tracked.zst || gzip -df tracked.gz"}, folder.path()));
  Samples sizes;
  HeaptrackFigures figures;
  const std::string content = ContentOf(folder / "tracked");
  for (const absl::string_view line : absl::StrSplit(content, '\n', absl::SkipEmpty())) {
    if (line[0] != 'a' && line[0] != '+') continue;
    const uint64_t number = std::stoull(std::string(line.substr(1)), nullptr, 16);
    if (line[0] == 'a') {
      sizes.push_back(static_cast<double>(number));
    } else {
      ++figures.allocations;
      figures.bytes += sizes.at(number);
    }
  }
  return figures;
}

std::map<std::string, double> BytesByStack(const Json& heap) {
  std::map<std::string, double> bytes;
  for (const Json& site : heap["sites"]) bytes[site["stack"].dump()] += site["bytes"].get<double>();
  return bytes;
}

// Stacks have other names in heaptrack, so each is compared with that of an exact run, whose totals
// are compared with heaptrack's.
void CompareWithHeaptrack(const std::string& name, const Words& command, const TempFolder& folder) {
  const Json exact = HeapOf({"--exact"}, command, folder);
  const HeaptrackFigures theirs = RunHeaptrack(command, folder);
  const auto total = [&exact](const char* figure) { return exact["totals"][figure].get<double>(); };
  // heaptrack loads libstdc++, which makes one block as it starts.
  const bool is_c = name != "C++";
  PrintFigure(name + ": allocations with --exact", {total("allocations")}, "");
  PrintFigure(name + ": heaptrack's allocations, less those",
              {theirs.allocations - (is_c ? 1 : 0) - total("allocations")}, "", {0, 0});
  PrintFigure(name + ": heaptrack's bytes, less those",
              {theirs.bytes - (is_c ? 72704 : 0) - total("bytes")}, "", {0, 0});
  Samples worst_errors;
  for (int round = 0; round < 5; ++round) {
    std::map<std::string, double> sampled = BytesByStack(HeapOf({}, command, folder));
    double& worst = worst_errors.emplace_back();
    for (const auto& [stack, bytes] : BytesByStack(exact)) {
      if (bytes > 0.05 * total("bytes"))
        worst = std::max(worst, 100 * std::abs(sampled[stack] / bytes - 1));
    }
  }
  PrintFigure(name + ": worst error of a stack with over 5% of the bytes", worst_errors, "%",
              {.at_most = 15});
}

void MeasureMemoryPerBlock(const TempFolder& folder) {
  const auto keeping = [](int blocks) {
    return Words{TracerPath(), "heap", "--check", TargetPath("heap.glibc"),
                 absl::StrCat("chain=", blocks)};
  };
  constexpr int kBlocks = 2'000'000;
  // The target is the smaller of the two processes.
  const std::vector<Costs> costs =
      CostsOf(1, {keeping(kBlocks / 2), keeping(kBlocks / 2 + kBlocks)}, folder);
  PrintFigure("tracer's memory for each live block, with --check",
              {(costs[1].megabytes[0] - costs[0].megabytes[0]) * 1e6 / kBlocks}, "B",
              {.at_most = 100});
}

struct ValgrindVerdict {
  double definite_bytes = 0;
  bool is_clean = false;
};

ValgrindVerdict RunValgrind(const Words& command, const TempFolder& folder) {
  const std::string log =
      RunProgram(
          Words{"valgrind", "--leak-check=full", "--errors-for-leak-kinds=definite"} + command,
          folder.path())
          .err;
  std::smatch lost;
  std::regex_search(log, lost, std::regex("definitely lost: ([0-9,]+)"));
  return {lost.empty() ? 0 : std::stod(std::regex_replace(lost.str(1), std::regex(","), "")),
          absl::StrContains(log, "ERROR SUMMARY: 0 errors")};
}

}  // namespace

void BenchmarkHeap() {
  const TempFolder folder;
  for (const auto& [name, command] : AllocatingPrograms(100)) {
    const std::vector<Costs> costs =
        CostsOf(5, {command, Words{TracerPath(), "heap"} + command}, folder);
    PrintFigure(name + ": untraced", costs[0].seconds, "s");
    PrintFigure(name + ": the whole command by default", Ratios(costs[1].seconds, costs[0].seconds),
                "x", {.at_most = 1.15});
  }
  for (const auto& [name, command] : AllocatingPrograms(5)) {
    const std::vector<Costs> costs = CostsOf(
        3,
        {command, Words{TracerPath(), "heap"} + command,
         Words{"heaptrack", "-o", "tracked"} + command,
         Words{TracerPath(), "heap", "--exact"} + command, Words{"valgrind", "-q"} + command},
        folder);
    const std::string shorter = name + ", a twentieth as long: ";
    PrintFigure(shorter + "the default, of heaptrack's time",
                Ratios(costs[1].seconds, costs[2].seconds), "x", {.at_most = 1});
    for (const auto& [tool, index] :
         {std::pair("the default", 1), {"heaptrack", 2}, {"--exact", 3}, {"valgrind", 4}})
      PrintFigure(shorter + tool, Ratios(costs[index].seconds, costs[0].seconds), "x");
    CompareWithHeaptrack(name, command, folder);
  }
  MeasureMemoryPerBlock(folder);
}

void BenchmarkHeapCheck() {
  const TempFolder folder;
  Succeeded(RunProgram({"sh", "-c", "seq 3000 | sed 's/.*/word& and more/' >text; tac text >other"},
                       folder.path()));
  const std::vector<Words> commands = {
      {"jq", "-n", "[range(2000) | {a: tostring}] | group_by(.a[:1]) | length"},
      {"sqlite3", ":memory:", "select group_concat(hex(value)) from generate_series(1, 2000)"},
      {"xz", "-T2", "-c", "text"},
      {"gzip", "-c", "text"},
      {"bzip2", "-c", "text"},
      {"zstd", "-c", "text"},
      {"lz4", "-c", "text"},
      {"cat", "text"},
      {"wc", "text"},
      {"md5sum", "text"},
      {"sort", "text"},
      {"uniq", "text"},
      {"cut", "-c3-", "text"},
      {"ls", "-l", "/usr"},
      {"du", "-s", "/usr/include"},
      {"find", "/usr/include", "-name", "a*"},
      {"grep", "-E", "d[12]+ ", "text"},
      {"sed", "s/o/0/g", "text"},
      {"diff", "text", "other"},
      {"tar", "-cf", "all.tar", "text", "other"},
      {"mawk", "{ s[$1]++ }", "text"},
      {"m4", "text"},
      {"lua5.4", "-e", "t = {} for i = 1, 9999 do t[i] = {tostring(i)} end"},
      {"perl", "-e", "$h{$_} = $_ for 1..2000"},
      {"git", "hash-object", "text"},
      {"openssl", "dgst", "-sha256", "text"},
      {"file", "text"},
      {"readelf", "-a", "/bin/ls"},
      {"nm", "-D", "/bin/ls"},
      {"rg", "-c", "word1", "text"},
      {"ninja", "-t", "list"},
      {"cmake", "-E", "sha256sum", "text"},
      {"make", "--version"},
      {"dc", "-e", "2 999 ^ p"},
      {TargetPath("operator_new.glibc"), "2"},
      {TargetPath("heap.glibc"), "leaks"}};
  Samples clean(2);
  Samples leaking(2);
  for (const Words& command : commands) {
    const ValgrindVerdict verdict = RunValgrind(command, folder);
    const Json errors = HeapOf({"--check"}, command, folder)["errors"];
    double leaked = 0;
    for (const Json& error : errors)
      leaked +=
          error["kind"] == "leak" && error["indirect"] == false ? error["bytes"].get<double>() : 0;
    Samples& tally = verdict.is_clean ? clean : leaking;
    const bool agrees = verdict.is_clean ? errors.empty() : leaked == verdict.definite_bytes;
    ++tally[agrees ? 0 : 1];
    if (!agrees)
      PrintFigure(absl::StrCat(command[0], ": ", errors.size(), " errors; valgrind's ",
                               verdict.definite_bytes, " bytes are"),
                  {leaked}, "B");
  }
  PrintFigure("programs that valgrind finds clean, and --check too", {clean[0]}, "",
              {.at_least = 20});
  PrintFigure("those in which --check reports an error", {clean[1]}, "", {.at_most = 0});
  PrintFigure("programs that leak as many bytes as valgrind calls definite", {leaking[0]}, "");
  PrintFigure("those with another number", {leaking[1]}, "", {.at_most = 0});
  for (const char* kind : {"overflow", "use-after-free"}) {
    double found = 0;
    for (int run = 0; run < 10; ++run)
      found +=
          absl::StrContains(
              HeapOf({"--check"}, {TargetPath("heap.glibc"), kind}, folder)["errors"].dump(), kind)
              ? 1
              : 0;
    PrintFigure(absl::StrCat("runs of 10 in which a planted ", kind, " is found"), {found}, "",
                {.at_least = 9});
  }
}

}  // namespace tracer::test
