// The top of the default report against perf's, while another program spins on each CPU.
#include <list>
#include <map>
#include <random>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/json.h"
#include "tests/benchmarks/benchmark.h"
#include "tests/benchmarks/perf_samples.h"

namespace tracer::test {
namespace {

// In percent. Like tracer's, a sample in the kernel goes to the function that entered it.
std::map<CodePlace, double> SharesByPerf(const Words& command, const TempFolder& folder) {
  Succeeded(RunProgram(
      Words{"perf", "record", "-qNe", "cpu-clock", "-F", "999", "-g", "--user-callchains"} +
          command,
      folder.path()));
  const std::vector<std::vector<CodePlace>> stacks = StacksByPerf(folder, 1);
  std::map<CodePlace, double> shares;
  for (const std::vector<CodePlace>& stack : stacks)
    shares[stack[0]] += 100 / static_cast<double>(stacks.size());
  return shares;
}

void CompareTopRows(const std::string& title, const Words& command, const TempFolder& folder) {
  constexpr size_t kTopRows = 3;
  std::map<CodePlace, double> by_perf = SharesByPerf(command, folder);
  Samples perf_ranking;
  for (const auto& [place, share] : by_perf) perf_ranking.push_back(share);
  std::ranges::sort(perf_ranking, std::greater());

  Succeeded(RunProgram(Words{TracerPath(), "--as-root", "--"} + command, folder.path()));
  const Json report = Json::parse(
      Succeeded(RunProgram({TracerPath(), "report", "--format=json"}, folder.path())).out);
  std::vector<Json> rows = report["functions"];
  std::ranges::sort(rows, std::greater(),
                    [](const Json& row) { return row["cpu_ns"].get<double>(); });
  double all_ns = report["samples"]["unattributed_ns"];
  for (const Json& row : rows) all_ns += row["cpu_ns"].get<double>();
  double in_place = 0;
  for (size_t rank = 0; rank < kTopRows; ++rank) {
    const double share = by_perf[{rows[rank]["module"], rows[rank]["offset"]}];
    absl::PrintF("    %s: %.1f%%, by perf %.1f%% and row %d\n",
                 rows[rank]["name"].get<std::string>(),
                 100 * rows[rank]["cpu_ns"].get<double>() / all_ns, share,
                 std::ranges::find(perf_ranking, share) - perf_ranking.begin() + 1);
    // Rows that lie this close swap places between two runs of perf too.
    in_place += std::abs(share - perf_ranking[rank]) < 1 ? 1 : 0;
  }
  PrintFigure(title + ": top rows in perf's place", {in_place}, "", {.at_least = kTopRows});
}

void WriteInputsToRank(const TempFolder& folder) {
  std::mt19937 random(1);
  std::string lines;
  std::string objects = "[{}";
  for (int i = 0; i < 3'000'000; ++i) absl::StrAppend(&lines, random(), " ", random() % 1000, "\n");
  for (int i = 0; i < 1'000'000; ++i)
    absl::StrAppend(&objects, R"(,{"a":)", random() % 1000, R"(,"b":")", i, R"(","c":[1,2]})");
  folder.Write("long.txt", lines);
  folder.Write("short.txt", lines.substr(0, 6'000'000));
  folder.Write("objects.json", objects + "]");
}

}  // namespace

void BenchmarkRanking() {
  const TempFolder folder;
  WriteInputsToRank(folder);
  for (const char* program : {"xz", "jq", "sort"})
    folder.Copy(absl::StrCat("/usr/bin/", program), program);
  for (const char* library : {"liblzma.so.5", "libjq.so.1"})
    folder.Copy(absl::StrCat("/lib/x86_64-linux-gnu/", library), library);
  std::list<Process> rivals;
  for (unsigned cpu = 0; cpu < std::thread::hardware_concurrency(); ++cpu)
    rivals.emplace_back(RivalOn(static_cast<int>(cpu)));
  const Words xz = {"./xz", "-kf", "short.txt"};
  // Its second and third rows lie close, and take some thousand samples to tell apart.
  const Words jq = Words{"./jq", "map(.a) | add"} + Words(4, "objects.json");
  const Words own_libraries = {"env", "LD_LIBRARY_PATH=" + folder.path()};
  CompareTopRows("xz", xz, folder);
  CompareTopRows("jq", jq, folder);
  CompareTopRows("sort", {"./sort", "-o", "sorted.txt", "long.txt"}, folder);
  CompareTopRows("xz, with probes in its library", own_libraries + xz, folder);
  CompareTopRows("jq, with probes in its library", own_libraries + jq, folder);
}

}  // namespace tracer::test
