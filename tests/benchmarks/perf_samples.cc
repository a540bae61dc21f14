#include "tests/benchmarks/perf_samples.h"

#include <map>
#include <set>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "binary/elf_file.h"
#include "tests/benchmarks/benchmark.h"

namespace tracer::test {
namespace {

// As offsets in the file. By binutils, since perf has no names for stripped code.
std::set<uint64_t> StartsOfFunctions(const std::string& path) {
  std::set<uint64_t> starts = {0};
  const absl::StatusOr<ElfFile> file = ElfFile::Open(path, path);
  if (!file.ok()) return starts;
  std::istringstream frames(RunProgram({"readelf", "-wfN", path}).out);
  for (std::string word; frames >> word;) {
    if (word.starts_with("pc="))
      starts.insert(file->CodeOffset(std::stoull(word.substr(3), nullptr, 16)).value_or(0));
  }
  return starts;
}

}  // namespace

std::vector<std::vector<CodePlace>> StacksByPerf(const TempFolder& folder, int most_frames) {
  std::istringstream lines(
      Succeeded(RunProgram({"perf", "script", "-i", "perf.data", "-F", "ip,dso", "--no-inline",
                            absl::StrCat("--max-stack=", most_frames)},
                           folder.path()))
          .out);
  std::map<std::string, std::set<uint64_t>> starts;
  std::vector<std::vector<CodePlace>> stacks(1);
  for (std::string line; std::getline(lines, line);) {
    const size_t bracket = line.find('(');
    if (bracket == std::string::npos) {
      if (!stacks.back().empty()) stacks.emplace_back();
      continue;
    }
    const std::string path = line.substr(bracket + 1, line.size() - bracket - 2);
    if (!starts.contains(path)) starts[path] = StartsOfFunctions(path);
    stacks.back().emplace_back(
        path, *std::prev(starts[path].upper_bound(std::stoull(line, nullptr, 16))));
  }
  if (stacks.back().empty()) stacks.pop_back();
  return stacks;
}

}  // namespace tracer::test
