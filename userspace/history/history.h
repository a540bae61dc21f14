// Runs stored against commits. docs/history.md gives the layout.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "analysis/trend.h"
#include "code/fingerprint.h"
#include "history/git.h"
#include "profile/profile.h"

namespace tracer {

// What was built.
struct Revision {
  std::string commit;
  bool dirty = false;  // With changes on top of it.

  std::string Short() const;
  bool operator==(const Revision&) const = default;
};

// One stored run, or trend.
struct Entry {
  std::string workload;
  Revision revision;
  std::string tree;
  bool is_trend = false;
};

struct LoggedRevision {
  Revision revision;
  CommitInfo commit;
  std::vector<Entry> entries;
};

absl::StatusOr<std::string> ParseWorkload(const std::string& text);

class History {
 public:
  static absl::StatusOr<History> Open();

  // An empty name stands for the working tree.
  absl::StatusOr<Revision> Resolve(const std::string& name) const;

  // Returns warnings. Adding a run twice changes nothing.
  absl::StatusOr<std::vector<std::string>> Add(const std::string& workload,
                                               const Revision& revision,
                                               const Profile& profile) const;

  absl::Status AddTrend(const std::string& workload, const Revision& revision,
                        const Trend& trend) const;
  // A workload has either runs or trends.
  bool HasTrends(const std::string& workload) const;

  std::vector<Entry> EntriesAt(const std::string& workload, const Revision& revision) const;
  // The runs of the nearest ancestor that has any from a clean tree. During a bisection that is
  // nearest to the good commits, since a bad one may have runs too. With `start`, it is that commit
  // or the nearest to it.
  absl::StatusOr<std::vector<Entry>> FindBase(const std::string& workload, const Revision& revision,
                                              const std::string& start = "") const;
  // Why that found none, and what to do.
  std::string NoBase(const std::string& workload) const;
  std::string RemedyForNoRun(const std::string& workload) const;
  bool IsBisecting() const { return !good_commits_.empty(); }

  // Newest first.
  absl::StatusOr<std::vector<LoggedRevision>> Log(const std::string& workload,
                                                  const std::string& range) const;
  std::vector<std::string> Workloads() const;

  absl::StatusOr<Trend> TrendOf(const Entry& entry) const;
  absl::StatusOr<Profile> ProfileOf(const Entry& entry) const;
  absl::StatusOr<std::vector<RunSummary>> SummariesOf(const std::vector<Entry>& entries) const;
  absl::StatusOr<std::vector<BuildFingerprints>> BuildsOf(const Entry& entry) const;

 private:
  explicit History(Git git) : git_(git) {}

  absl::Status Store(const Entry& place, const std::map<std::string, std::string>& files) const;

  Git git_;
  std::multimap<std::string, Entry> entries_;  // By commit, as they were on opening.
  std::vector<std::string> good_commits_;
};

}  // namespace tracer
