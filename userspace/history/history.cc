#include "history/history.h"

#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/status.h"
#include "base/text.h"
#include "history/builds.h"
#include "tracefile/reader.h"
#include "tracefile/writer.h"

namespace tracer {
namespace {

// Each run has a ref of its own, named by its content, so no two writers or clones ever conflict.
constexpr absl::string_view kRefs = "refs/tracer/";
constexpr absl::string_view kDirtySuffix = "-dirty";
constexpr const char* kTraceFile = "totals.trace";
constexpr const char* kTrendFile = "trend.json";
constexpr const char* kBuildsFile = "builds.json";

// Any text as one part of a ref's name.
std::string EscapeForRef(absl::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    const bool plain = absl::ascii_isalnum(letter) || letter == '-' || letter == '_';
    escaped += plain ? std::string(1, letter) : absl::StrFormat("%%%02x", uint8_t(letter));
  }
  return escaped;
}

std::string UnescapeFromRef(absl::string_view escaped) {
  std::string text;
  for (size_t i = 0; i < escaped.size(); ++i) {
    uint32_t byte = 0;
    const bool is_escape =
        escaped[i] == '%' && absl::SimpleHexAtoi(escaped.substr(i + 1, 2), &byte);
    text += is_escape ? static_cast<char>(byte) : escaped[i];
    if (is_escape) i += 2;
  }
  return text;
}

}  // namespace

absl::StatusOr<std::string> ParseWorkload(const std::string& text) {
  constexpr size_t kLongest = 80;  // Escaped, it must fit in a file name.
  if (!text.empty() && text.size() <= kLongest) return text;
  return absl::InvalidArgumentError(absl::StrCat("give a name of 1 to ", kLongest, " bytes"));
}

std::string Revision::Short() const {
  constexpr size_t kDigits = 10;
  return absl::StrCat(commit.substr(0, kDigits), dirty ? kDirtySuffix : "");
}

absl::StatusOr<History> History::Open() {
  ASSIGN_OR_RETURN(Git git, Git::Open());
  History history(git);
  ASSIGN_OR_RETURN(const auto refs, history.git_.Refs(std::string(kRefs)));
  for (const auto& [name, tree] : refs) {
    const std::vector<absl::string_view> parts =
        absl::StrSplit(absl::StripPrefix(name, kRefs), '/');
    if (parts.size() != 4 || (parts[0] != "runs" && parts[0] != "trends")) continue;
    absl::string_view commit = parts[2];
    const bool dirty = absl::ConsumeSuffix(&commit, kDirtySuffix);
    history.entries_.emplace(commit,
                             Entry{.workload = UnescapeFromRef(parts[1]),
                                   .revision = {.commit = std::string(commit), .dirty = dirty},
                                   .tree = tree,
                                   .is_trend = parts[0] == "trends"});
  }
  // With --term-old the good commits have another word before their ids.
  ASSIGN_OR_RETURN(const auto marks, history.git_.Refs("refs/bisect/"));
  for (const auto& [name, commit] : marks) {
    if (absl::EndsWith(name, commit) && !absl::StartsWith(name, "refs/bisect/skip-")) {
      history.good_commits_.push_back(commit);
    }
  }
  return history;
}

absl::StatusOr<Revision> History::Resolve(const std::string& name) const {
  Revision revision;
  ASSIGN_OR_RETURN(revision.commit, git_.CommitOf(name.empty() ? "HEAD" : name));
  if (name.empty()) {
    ASSIGN_OR_RETURN(revision.dirty, git_.IsDirty());
  }
  return revision;
}

absl::Status History::Store(const Entry& place,
                            const std::map<std::string, std::string>& files) const {
  if (std::ranges::count(Workloads(), place.workload) > 0 &&
      HasTrends(place.workload) != place.is_trend) {
    return absl::FailedPreconditionError(absl::StrCat("the workload '", place.workload, "' holds ",
                                                      place.is_trend ? "runs" : "trends",
                                                      " already; name another with --workload"));
  }
  ASSIGN_OR_RETURN(const std::string tree, git_.WriteTree(files));
  return git_.SetRef(
      absl::StrCat(kRefs, place.is_trend ? "trends/" : "runs/", EscapeForRef(place.workload), "/",
                   place.revision.commit, place.revision.dirty ? kDirtySuffix : "", "/", tree),
      tree);
}

absl::Status History::AddTrend(const std::string& workload, const Revision& revision,
                               const Trend& trend) const {
  return Store({workload, revision, "", true}, {{kTrendFile, JsonLine(TrendAsJson(trend))}});
}

bool History::HasTrends(const std::string& workload) const {
  return std::ranges::any_of(entries_, [&](const auto& entry) {
    return entry.second.workload == workload && entry.second.is_trend;
  });
}

absl::StatusOr<Trend> History::TrendOf(const Entry& entry) const {
  if (!entry.is_trend)
    return absl::FailedPreconditionError(
        absl::StrCat("the workload '", entry.workload, "' holds runs, not trends; name another"));
  ASSIGN_OR_RETURN(const std::string text, git_.ReadFileOfTree(entry.tree, kTrendFile));
  ASSIGN_OR_RETURN(const Json document, ParseJson(text, "the trend of " + entry.revision.Short()));
  return ReadTrend(document);
}

absl::StatusOr<std::vector<std::string>> History::Add(const std::string& workload,
                                                      const Revision& revision,
                                                      const Profile& profile) const {
  ASSIGN_OR_RETURN(const std::string totals, EncodeTotals(profile));
  const EncodedBuilds builds = EncodeBuilds(profile);
  RETURN_IF_ERROR(Store({workload, revision}, {{kTraceFile, totals}, {kBuildsFile, builds.json}}));
  if (builds.missing.empty()) return std::vector<std::string>();
  return std::vector{absl::StrCat(
      FirstFew(builds.missing),
      " changed after the run or is not here, so --from-history cannot tell what changes in it")};
}

std::vector<Entry> History::EntriesAt(const std::string& workload, const Revision& revision) const {
  std::vector<Entry> entries;
  for (auto [next, end] = entries_.equal_range(revision.commit); next != end; ++next) {
    const Entry& entry = next->second;
    if (entry.workload == workload && entry.revision == revision) entries.push_back(entry);
  }
  return entries;
}

absl::StatusOr<std::vector<Entry>> History::FindBase(const std::string& workload,
                                                     const Revision& revision,
                                                     const std::string& start) const {
  std::vector<std::string> starts = good_commits_;
  if (!start.empty()) {
    starts.resize(1);
    ASSIGN_OR_RETURN(starts[0], git_.CommitOf(start));
  }
  const bool skips_own = starts.empty() && !revision.dirty;
  if (starts.empty()) starts = {revision.commit};
  ASSIGN_OR_RETURN(const std::vector<std::string> commits, git_.NearestFirst(starts));
  for (const std::string& commit : absl::MakeSpan(commits).subspan(skips_own ? 1 : 0)) {
    if (std::vector<Entry> entries = EntriesAt(workload, {commit}); !entries.empty())
      return entries;
  }
  return std::vector<Entry>();
}

std::string History::NoBase(const std::string& workload) const {
  return absl::StrCat("no ", IsBisecting() ? "good" : "earlier",
                      " commit has a run of the workload '", workload, "' from a clean tree; ",
                      RemedyForNoRun(workload));
}

std::string History::RemedyForNoRun(const std::string& workload) const {
  const std::vector<std::string> known = Workloads();
  if (known.empty()) {
    return "use 'tracer history add', or: git fetch origin 'refs/tracer/*:refs/tracer/*'";
  }
  if (std::ranges::count(known, workload) == 0) {
    return Suggest(workload, known, "--workload may be " + FirstFew(known));
  }
  return git_.IsShallow() ? "this clone is shallow, so run: git fetch --unshallow"
                          : "store one with 'tracer history add'";
}

absl::StatusOr<std::vector<LoggedRevision>> History::Log(const std::string& workload,
                                                         const std::string& range) const {
  std::vector<std::string> wanted;
  for (const auto& [commit, entry] : entries_) wanted.push_back(commit);
  ASSIGN_OR_RETURN(const std::vector<CommitInfo> commits, git_.Describe(range, wanted));
  std::vector<LoggedRevision> log;
  for (const CommitInfo& commit : commits) {
    for (const bool dirty : {true, false}) {
      const Revision revision{commit.id, dirty};
      std::vector<Entry> entries = EntriesAt(workload, revision);
      if (!entries.empty()) log.push_back({revision, commit, std::move(entries)});
    }
  }
  return log;
}

std::vector<std::string> History::Workloads() const {
  std::set<std::string> names;
  for (const auto& [commit, entry] : entries_) names.insert(entry.workload);
  return {names.begin(), names.end()};
}

absl::StatusOr<Profile> History::ProfileOf(const Entry& entry) const {
  if (entry.is_trend)
    return absl::FailedPreconditionError(
        absl::StrCat("the workload '", entry.workload, "' holds trends, not runs; name another"));
  ASSIGN_OR_RETURN(const std::string content, git_.ReadFileOfTree(entry.tree, kTraceFile));
  ASSIGN_OR_RETURN(const UniqueFd file, MakeMemoryFile(content));
  absl::StatusOr<Profile> profile = ReadWholeProfile(PathOfDescriptor(file.get()));
  if (profile.ok()) return profile;
  return WithContext(profile.status(), "the run ", entry.tree, " of ", entry.revision.Short());
}

absl::StatusOr<std::vector<RunSummary>> History::SummariesOf(
    const std::vector<Entry>& entries) const {
  std::vector<RunSummary> runs;
  for (const Entry& entry : entries) {
    if (entry.is_trend) {
      ASSIGN_OR_RETURN(const Trend trend, TrendOf(entry));
      runs.push_back(Summarise(trend));
    } else {
      ASSIGN_OR_RETURN(const Profile profile, ProfileOf(entry));
      runs.push_back(Summarise(profile));
    }
  }
  return runs;
}

absl::StatusOr<std::vector<BuildFingerprints>> History::BuildsOf(const Entry& entry) const {
  ASSIGN_OR_RETURN(const std::string json, git_.ReadFileOfTree(entry.tree, kBuildsFile));
  return DecodeBuilds(json);
}

}  // namespace tracer
