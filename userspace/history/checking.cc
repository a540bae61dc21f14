#include "history/checking.h"

#include <algorithm>

#include "analysis/order_method.h"
#include "analysis/run_files.h"
#include "base/exit_codes.h"
#include "base/status.h"
#include "base/text.h"
#include "tracefile/reader.h"

namespace tracer {
namespace {

// What `git bisect run` takes for "this commit cannot be tested".
constexpr int kExitSkipCommit = 125;

class RevisionChecker {
 public:
  RevisionChecker(const History& history, const HistoryCheck& check, const Revision& revision)
      : history_(history),
        check_(check),
        is_dirty_(revision.dirty),
        stored_(history.EntriesAt(check.workload, revision)),
        title_(revision.Short()) {}

  absl::StatusOr<Comparison> CompareWith(const std::vector<Entry>& base) {
    ASSIGN_OR_RETURN(Comparison comparison,
                     base[0].is_trend ? CompareTrends(base[0]) : CompareRuns(base));
    comparison.titles = {base[0].revision.Short(), title_};
    return comparison;
  }

 private:
  absl::StatusOr<Comparison> CompareRuns(const std::vector<Entry>& entries) {
    ASSIGN_OR_RETURN(const std::vector<RunSummary> base, history_.SummariesOf(entries));
    ASSIGN_OR_RETURN(const std::vector<RunSummary> target, ReadTarget());
    // The trace of an earlier commit may still be lying about.
    const auto is_in_base = [&base](const RunSummary& run) {
      return run.run.started_unix_ns != 0 &&
             std::ranges::any_of(base, [&run](const RunSummary& old) {
               return old.run.started_unix_ns == run.run.started_unix_ns;
             });
    };
    if (std::ranges::any_of(target, is_in_base)) {
      return absl::FailedPreconditionError(
          absl::StrCat("the run to check (", title_, ") is the one stored at ",
                       entries[0].revision.Short(), "; record the present code first"));
    }
    return Compare(base, target, check_.comparison);
  }

  absl::StatusOr<Comparison> CompareTrends(const Entry& entry) const {
    ASSIGN_OR_RETURN(const Trend base, history_.TrendOf(entry));
    std::optional<Trend> target;
    if (check_.paths.size() == 1) {
      ASSIGN_OR_RETURN(target, ReadTrendFile(check_.paths[0]));
    } else if (check_.paths.empty() && !stored_.empty()) {
      ASSIGN_OR_RETURN(target, history_.TrendOf(stored_[0]));
    }
    if (target) return CompareOrders(base, *target, check_.comparison);
    return absl::InvalidArgumentError(
        absl::StrCat("the workload '", check_.workload,
                     "' holds trends; give one result of 'tracer trend --save'"));
  }

  absl::StatusOr<std::vector<RunSummary>> ReadTarget() {
    const bool is_named = !check_.paths.empty();
    // What is stored for a dirty tree may be of other changes than the present ones.
    const bool has_newer = is_dirty_ && IsTraceFile(check_.usual_trace);
    if (!is_named && !stored_.empty() && !has_newer) return history_.SummariesOf(stored_);
    if (!is_named && !check_.commit.empty()) {
      return absl::NotFoundError(absl::StrCat(title_, " has no run of the workload '",
                                              check_.workload, "'; name a trace, or store one"));
    }
    ASSIGN_OR_RETURN(const std::vector<std::string> files,
                     FilesOfAllRuns(is_named ? check_.paths : std::vector{check_.usual_trace}));
    absl::StrAppend(&title_, ", from ", FirstFew(is_named ? check_.paths : files));
    std::vector<RunSummary> runs;
    for (const std::string& file : files) {
      ASSIGN_OR_RETURN(runs.emplace_back(), ReadRun(file));
    }
    return runs;
  }

  const History& history_;
  const HistoryCheck& check_;
  const bool is_dirty_;
  const std::vector<Entry> stored_;  // At the revision that is checked.
  std::string title_;
};

}  // namespace

absl::StatusOr<std::optional<Comparison>> CompareWithBase(const History& history,
                                                          const HistoryCheck& check) {
  ASSIGN_OR_RETURN(const Revision revision, history.Resolve(check.commit));
  ASSIGN_OR_RETURN(const std::vector<Entry> base,
                   history.FindBase(check.workload, revision, check.base));
  if (base.empty()) return std::nullopt;
  return RevisionChecker(history, check, revision).CompareWith(base);
}

absl::StatusOr<int> ExitCodeForGit(const History& history, absl::StatusOr<int> exit_code) {
  if (!history.IsBisecting()) return exit_code;
  if (!exit_code.ok()) return WithExitCode(exit_code.status(), kExitSkipCommit);
  return *exit_code == kExitTooNoisy ? kExitSkipCommit : *exit_code;
}

}  // namespace tracer
