// The stacks of real programs against those of `perf record --call-graph dwarf`, and their cost.
#include <filesystem>
#include <map>
#include <random>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/json.h"
#include "tests/benchmarks/benchmark.h"
#include "tests/benchmarks/perf_samples.h"
#include "tests/benchmarks/workloads.h"

namespace tracer::test {
namespace {

constexpr const char* kSourceForClang = R"(
#include <iostream>
#include <map>
#include <regex>
int main(int, char** words) {
  std::map<std::string, std::wregex> known = {{words[0], std::wregex(L"a+")}};
  std::cout << std::regex_replace(words[0], std::regex(words[1]), "") << known.size();
})";

void RecordWithPerf(const std::string& call_graph, const Words& command, const TempFolder& folder) {
  Succeeded(RunProgram(
      Words{"perf", "record", "-qNe", "cpu-clock", "-F", "499", "-m", "64M", call_graph} + command,
      folder.path()));
}

Json ReportIn(const TempFolder& folder, const std::string& view) {
  return Json::parse(
      Succeeded(RunProgram({TracerPath(), "report", "--format=json", view}, folder.path())).out);
}

// In percent. The start-up code in which every thread begins is left out, as tracer does.
std::map<CodePlace, double> InclusiveSharesByPerf(const TempFolder& folder) {
  std::vector<std::vector<CodePlace>> stacks = StacksByPerf(folder, 1024);
  std::map<CodePlace, double> shares;
  for (std::vector<CodePlace>& stack : stacks) {
    do {
      stack.pop_back();
    } while (!stack.empty() && stack.back().first.ends_with("/libc.so.6"));
    for (const CodePlace& place : std::set(stack.begin(), stack.end())) {
      if (place.first.starts_with('/')) shares[place] += 100 / static_cast<double>(stacks.size());
    }
  }
  return shares;
}

void CompareInclusiveShares(const Json& report, const TempFolder& folder) {
  constexpr size_t kTopFunctions = 20;
  std::map<CodePlace, std::pair<std::string, double>> ours;
  double all_ns = report["samples"]["unattributed_ns"];
  for (const Json& row : report["functions"]) {
    all_ns += row["cpu_ns"].get<double>();
    if (row["kind"] == "native")
      ours[{row["module"], row["offset"]}] = {row["name"], row["cpu_inclusive_ns"]};
  }
  std::multimap<double, CodePlace, std::greater<>> ranked;
  for (const auto& [place, share] : InclusiveSharesByPerf(folder)) ranked.emplace(share, place);
  Samples differences;
  for (const auto& [share, place] : ranked) {
    const auto& [name, ns] = ours[place];
    differences.push_back(std::abs(100 * ns / all_ns - share));
    if (differences.back() > 3)
      absl::PrintF("    %s: %.1f%%, by perf %.1f%%\n", name, 100 * ns / all_ns, share);
    if (differences.size() == kTopFunctions) break;
  }
  PrintFigure("top 20: largest difference from perf's share", {std::ranges::max(differences)},
              "points", {.at_most = 3});
}

void MeasureCostOfStacks(const Words& command, const TempFolder& folder) {
  std::array<Samples, 2> own_shares;  // Of a core, in percent.
  const auto measure = [&](const Words& options, Samples& shares) {
    const TracedRun run = RunTraced(options, command, folder);
    double target_seconds = 0;
    for (const ProcessRun& process : run.profile.processes)
      target_seconds += static_cast<double>(process.cpu_ns) / 1e9;
    shares.push_back(100 * (run.cpu_seconds - target_seconds) / run.seconds);
    return run.seconds;
  };
  const std::vector<Samples> seconds =
      Alternate(5, {[&] { return measure({"--no-stacks"}, own_shares[0]); },
                    [&] { return measure({}, own_shares[1]); }});
  PrintFigure("the program's time, to that with --no-stacks", Ratios(seconds[1], seconds[0]), "x",
              {.at_most = 1.02});
  std::ranges::transform(own_shares[1], own_shares[0], own_shares[1].begin(), std::minus());
  PrintFigure("what stacks add to tracer's CPU time", own_shares[1], "%", {.at_most = 5});
}

void MeasureStacks(const std::string& title, const Words& command, const TempFolder& folder) {
  absl::PrintF(" %s\n", title);
  MeasureCostOfStacks(command, folder);
  const Json report = ReportIn(folder, "--view=flat");
  const Json& samples = report["samples"];
  const double whole = samples["whole_stacks"];
  const double others = samples["cut_stacks"].get<double>() + samples["lost_stacks"].get<double>();
  PrintFigure("stacks that reach the root", {100 * whole / (whole + others)}, "%",
              {.at_least = 98});
  // With its usual 8 kB of each stack, perf would not reach the outer callers.
  RecordWithPerf("--call-graph=dwarf,65528", command, folder);
  CompareInclusiveShares(report, folder);

  RecordWithPerf("--call-graph=dwarf", command, folder);
  const auto bytes = [&folder](const char* name) {
    return static_cast<double>(std::filesystem::file_size(folder / name));
  };
  PrintFigure("perf's file, to the trace", {bytes("perf.data") / bytes("tracer.trace")}, "x",
              {.at_least = 20});
  const Words perf_report = {"perf", "report", "-i", "perf.data", "--stdio"};
  // Looking up inlined frames can take it minutes. The ratio is then a lower bound.
  const Words limited = {"sh", "-c", R"(timeout 15 "$@" || [ $? = 124 ])", "sh"};
  const std::vector<Costs> reports = CostsOf(
      3, {{TracerPath(), "report"}, limited + perf_report, perf_report + Words{"--no-inline"}},
      folder);
  PrintFigure("report", reports[0].seconds, "s");
  PrintFigure("perf report's time, to that", Ratios(reports[1].seconds, reports[0].seconds), "x",
              {.at_least = 10});
  PrintFigure("likewise, without its inlined frames",
              Ratios(reports[2].seconds, reports[0].seconds), "x");
}

Words RipgrepWorkload(const TempFolder& folder) {
  std::mt19937 random(1);
  std::string lines;
  for (int i = 0; i < 1'000'000; ++i) absl::StrAppend(&lines, "ä", random(), " ", random(), "\n");
  folder.Write("lines.txt", lines);
  return Words{folder.Copy("/usr/bin/rg", "rg"), "-j1", "-or", "$2$1", R"(\b(\w+7) (\d+[1-5])\b)"} +
         Words(8, "lines.txt");
}

}  // namespace

void BenchmarkStacks() {
  const TempFolder folder;
  MeasureStacks("CPython", PythonWorkload(folder, 5), folder);
  MeasureStacks("clang", {"clang++", "-O2", "-c", folder.Write("work.cc", kSourceForClang)},
                folder);
  MeasureStacks("ripgrep", RipgrepWorkload(folder), folder);
}

}  // namespace tracer::test
