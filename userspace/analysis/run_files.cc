#include "analysis/run_files.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/status.h"
#include "profile/merge.h"
#include "tracefile/reader.h"

namespace tracer {

absl::StatusOr<std::vector<std::string>> FilesOfAllRuns(const std::vector<std::string>& paths) {
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    ASSIGN_OR_RETURN(const std::vector<std::string> more, FilesOfRuns(path));
    files.insert(files.end(), more.begin(), more.end());
  }
  return files;
}

absl::StatusOr<std::optional<Trend>> ReadTrendFile(const std::string& path) {
  if (IsTraceFile(path)) return std::nullopt;
  const absl::StatusOr<Json> document = ReadJsonFile(path);
  if (!document.ok() || !IsTrend(*document)) return std::nullopt;
  absl::StatusOr<Trend> trend = ReadTrend(*document);
  if (!trend.ok()) return WithContext(trend.status(), path);
  return *std::move(trend);
}

std::optional<Profile> ReadHeapOfRuns(const std::string& path) {
  ProfileMerger merger;
  const std::vector<std::string> files = FilesOfRuns(path).value_or(std::vector<std::string>());
  for (const std::string& file : files) {
    const absl::StatusOr<Profile> run = ReadWholeProfile(file);
    if (!run.ok() || run->samples.heap.runs == 0 || !merger.Add(*run).ok()) return std::nullopt;
  }
  return files.empty() ? std::nullopt : std::optional(merger.Take());
}

absl::StatusOr<RunSummary> ReadRun(const std::string& path) {
  if (IsTraceFile(path)) {
    ASSIGN_OR_RETURN(const Profile profile, ReadWholeProfile(path));
    if (profile.samples.heap.runs == 0) return Summarise(profile);
    return absl::InvalidArgumentError(
        path +
        " is of the heap, and has no times; 'tracer diff' compares it with another such trace");
  }
  const absl::StatusOr<Json> report = ReadJsonFile(path);
  if (report.ok() && IsTrend(*report)) {
    return absl::InvalidArgumentError(path + " is a trend; compare it with one other trend");
  }
  absl::StatusOr<RunSummary> run = report.ok() ? SummariseReport(*report) : report.status();
  if (run.ok()) return run;
  return WithRemedy(report.ok() ? WithContext(run.status(), path) : run.status(),
                    "give a trace, or what 'tracer report --format json' prints");
}

absl::StatusOr<std::vector<std::string>> FilesOfRuns(const std::string& path) {
  std::error_code error;
  if (!std::filesystem::is_directory(path, error)) return std::vector{path};
  std::map<std::string, std::vector<std::string>> by_extension;
  for (const auto& entry : std::filesystem::directory_iterator(path, error)) {
    if (entry.path().filename().string().starts_with('.')) continue;
    by_extension[entry.path().extension()].push_back(entry.path());
  }
  if (error) return absl::ErrnoToStatus(error.value(), "cannot read " + path);
  // A report beside its trace is no further run.
  for (const char* extension : {".trace", ".json"}) {
    std::vector<std::string>& files = by_extension[extension];
    std::ranges::sort(files);
    if (!files.empty()) return files;
  }
  return absl::NotFoundError(
      absl::StrCat(path, " holds no *.trace or *.json file; record runs into it with -o"));
}

absl::StatusOr<std::vector<RunSummary>> ReadRuns(const std::string& path) {
  ASSIGN_OR_RETURN(const std::vector<std::string> files, FilesOfRuns(path));
  std::vector<RunSummary> runs;
  for (const std::string& file : files) {
    ASSIGN_OR_RETURN(runs.emplace_back(), ReadRun(file));
  }
  return runs;
}

}  // namespace tracer
