#include <set>

#include "analysis/order_method.h"
#include "analysis/run_files.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/comparison_options.h"
#include "cli/console.h"
#include "cli/trace_arguments.h"
#include "export/html.h"
#include "history/history.h"
#include "report/commit_report.h"
#include "tracefile/reader.h"

namespace tracer {
namespace {

// What `git bisect run` takes for "this commit cannot be tested".
constexpr int kExitSkipCommit = 125;

absl::StatusOr<std::string> ParseWorkload(const std::string& text) {
  constexpr size_t kLongest = 80;  // Escaped, it must fit in a file name.
  if (!text.empty() && text.size() <= kLongest) return text;
  return absl::InvalidArgumentError(absl::StrCat("give a name of 1 to ", kLongest, " bytes"));
}

absl::StatusOr<std::vector<RunSummary>> SummariesOf(const History& history,
                                                    const std::vector<Entry>& entries) {
  std::vector<RunSummary> runs;
  for (const Entry& entry : entries) {
    if (entry.is_trend) {
      ASSIGN_OR_RETURN(const Trend trend, history.TrendOf(entry));
      runs.push_back(Summarise(trend));
    } else {
      ASSIGN_OR_RETURN(const Profile profile, history.ProfileOf(entry));
      runs.push_back(Summarise(profile));
    }
  }
  return runs;
}

class HistoryCommand : public Command {
 protected:
  Option WorkloadOption() {
    return {"-w,--workload", "NAME",
            "A name that keeps the runs of different jobs apart ('default')",
            SetParsed(workload_, ParseWorkload)};
  }

  std::string workload_ = "default";
};

class AddCommand : public HistoryCommand {
 public:
  Description Describe() const override {
    return {.name = "history add",
            .usage = "tracer history add [OPTIONS] [TRACE | FOLDER... | TREND]",
            .summary = "Store the totals of runs against the current commit.",
            .max_words = SIZE_MAX};
  }

  std::vector<Option> Options() override {
    return {WorkloadOption(),
            {"--commit", "REVISION", "The commit that was traced, if it is not the one checked out",
             SetText(commit_)},
            TextOrJsonOption(json_)};
  }

  absl::StatusOr<int> Run(const Arguments& arguments) override {
    ASSIGN_OR_RETURN(const History history, History::Open());
    ASSIGN_OR_RETURN(const Revision revision, history.Resolve(commit_));
    ASSIGN_OR_RETURN(const std::vector<std::string> files, FilesNamedBy(arguments));
    std::set<std::string> warnings;
    ASSIGN_OR_RETURN(const std::optional<Trend> trend, ReadTrendFile(files[0]));
    const bool is_trend = trend && files.size() == 1;
    RETURN_IF_ERROR(is_trend ? history.AddTrend(workload_, revision, *trend)
                             : AddRuns(history, revision, files, warnings));
    if (revision.dirty) {
      warnings.emplace("tracked files have changes, so this is marked dirty and is never a base");
    }
    for (const std::string& warning : warnings) PrintWarning(warning);
    RETURN_IF_ERROR(
        Print(json_ ? JsonDocument({{"schema", kJsonSchema},
                                    {"workload", workload_},
                                    {"commit", revision.commit},
                                    {"dirty", revision.dirty},
                                    {"runs", files.size()}})
                    : StyleFor("").Paragraph(absl::StrCat(
                          "Stored ", Counted(files.size(), is_trend ? "trend" : "run"),
                          " of the workload '", workload_, "' at ", revision.Short(), "."))));
    return 0;
  }

 private:
  absl::Status AddRuns(const History& history, const Revision& revision,
                       const std::vector<std::string>& files,
                       std::set<std::string>& warnings) const {
    std::vector<Profile> profiles;
    for (const std::string& file : files) {
      ASSIGN_OR_RETURN(profiles.emplace_back(), ReadWholeProfile(file));
      if (const int status = profiles.back().run.exit_code.value_or(0); status != 0) {
        warnings.insert(absl::StrCat("the run in ", file, " ended with status ", status,
                                     ", so it may have done less work"));
      }
      if (profiles.back().run.complete) continue;
      return absl::FailedPreconditionError(
          absl::StrCat(file, " is incomplete, and would mislead as a base; record it again"));
    }
    for (const Profile& profile : profiles) {
      ASSIGN_OR_RETURN(const auto more, history.Add(workload_, revision, profile));
      warnings.insert(more.begin(), more.end());
    }
    return absl::OkStatus();
  }

  std::string commit_;
  bool json_ = false;
};

class LogCommand : public HistoryCommand {
 public:
  Description Describe() const override {
    return {.name = "history log",
            .usage = "tracer history log [OPTIONS] [REVISION | RANGE]",
            .summary = "Show the time of a function, or of the whole run, across commits."};
  }

  std::vector<Option> Options() override {
    return {
        WorkloadOption(),
        {"-f,--function", "GLOB", "Only these functions", AppendText(patterns_)},
        {"--limit", "N", "At most N commits (50); 0 for all", SetCount(limit_, 0)},
        {"--format", "FORMAT", "text (the default), json, or html with a chart",
         SetChoice<Format>(
             format_, {{"text", Format::kText}, {"json", Format::kJson}, {"html", Format::kHtml}})},
        OutputOption(path_)};
  }

  absl::StatusOr<int> Run(const Arguments& arguments) override {
    ASSIGN_OR_RETURN(const History history, History::Open());
    ASSIGN_OR_RETURN(std::vector<LoggedRevision> log,
                     history.Log(workload_, arguments.words.empty() ? "HEAD" : arguments.words[0]));
    if (log.empty()) {
      return absl::NotFoundError(absl::StrCat("none of these commits has a run of the workload '",
                                              workload_, "'; ", history.RemedyForNoRun(workload_)));
    }
    if (limit_ > 0 && log.size() > limit_) {
      PrintMessage(absl::StrCat("showing ", limit_, " of ", log.size(), "; --limit 0 shows all"));
      log.resize(limit_);
    }
    std::vector<CommitRuns> commits;
    for (const auto& [revision, commit, entries] : log) {
      commits.push_back({commit.id, revision.dirty, commit.date, commit.subject});
      ASSIGN_OR_RETURN(commits.back().runs, SummariesOf(history, entries));
    }
    ASSIGN_OR_RETURN(CommitSeries series, FollowFunctions(std::move(commits), patterns_));
    series.workload = workload_;
    if (format_ == Format::kText)
      RETURN_IF_ERROR(PrintTo(path_, CommitsAsText(series, !patterns_.empty(), StyleFor(path_))));
    if (format_ == Format::kJson)
      RETURN_IF_ERROR(PrintTo(path_, JsonDocument(CommitsAsJson(series))));
    if (format_ == Format::kHtml) RETURN_IF_ERROR(PrintTo(path_, CommitsAsHtml(series)));
    return 0;
  }

 private:
  enum class Format { kText, kJson, kHtml };

  std::vector<std::string> patterns_;
  uint32_t limit_ = 50;
  Format format_ = Format::kText;
  std::string path_;
};

class CheckCommand : public HistoryCommand {
 public:
  Description Describe() const override {
    return {.name = "history check",
            .usage =
                "tracer history check [OPTIONS] [TRACE | FOLDER... | TREND]\n\n"
                "With no TRACE it takes the runs stored at this commit, or else tracer.trace. The\n"
                "exit status is 1 for a regression, and 3 if noise hides the answer. During 'git\n"
                "bisect' the base is the good commit's, and no answer is status 125.",
            .summary = "Compare runs with those of the nearest ancestor that has any.",
            .max_words = SIZE_MAX};
  }

  std::vector<Option> Options() override {
    return Joined({{WorkloadOption(),
                    {"--commit", "REVISION",
                     "The commit to check, if it is not the one checked out", SetText(commit_)},
                    {"--base", "REVISION", "Compare with this commit, or its nearest ancestor",
                     SetText(base_)},
                    {"--allow-no-base", "", "Pass if no ancestor has a run, as at the first commit",
                     SetFlag(allows_no_base_)}},
                   output_.Options()});
  }

  absl::StatusOr<int> Run(const Arguments& arguments) override {
    ASSIGN_OR_RETURN(const History history, History::Open());
    absl::StatusOr<int> exit_code = Check(history, arguments);
    if (!history.IsBisecting()) return exit_code;
    // Git would take any other failure to mean that the commit is bad.
    if (!exit_code.ok()) return WithExitCode(exit_code.status(), kExitSkipCommit);
    return *exit_code == kExitTooNoisy ? kExitSkipCommit : *exit_code;
  }

 private:
  absl::StatusOr<int> Check(const History& history, const Arguments& arguments) const {
    ASSIGN_OR_RETURN(const Revision revision, history.Resolve(commit_));
    ASSIGN_OR_RETURN(const std::vector<Entry> entries,
                     history.FindBase(workload_, revision, base_));
    if (entries.empty()) {
      if (!allows_no_base_)
        return absl::NotFoundError(history.NoBase(workload_) +
                                   " (--allow-no-base passes a first run)");
      PrintWarning("nothing was checked: " + history.NoBase(workload_));
      return 0;
    }
    std::string title = revision.Short();
    ASSIGN_OR_RETURN(Comparison comparison,
                     entries[0].is_trend
                         ? CompareTrends(history, entries[0], revision, arguments)
                         : CompareRuns(history, entries, revision, arguments, title));
    comparison.titles = {entries[0].revision.Short(), title};
    return output_.Show(comparison);
  }

  absl::StatusOr<Comparison> CompareRuns(const History& history, const std::vector<Entry>& entries,
                                         const Revision& revision, const Arguments& arguments,
                                         std::string& title) const {
    ASSIGN_OR_RETURN(const std::vector<RunSummary> base, SummariesOf(history, entries));
    ASSIGN_OR_RETURN(const std::vector<RunSummary> target,
                     ReadTarget(history, revision, arguments, title));
    // The trace of an earlier commit may still be lying about.
    const auto is_in_base = [&base](const RunSummary& run) {
      return run.run.started_unix_ns != 0 &&
             std::ranges::any_of(base, [&run](const RunSummary& old) {
               return old.run.started_unix_ns == run.run.started_unix_ns;
             });
    };
    if (std::ranges::any_of(target, is_in_base)) {
      return absl::FailedPreconditionError(
          absl::StrCat("the run to check (", title, ") is the one stored at ",
                       entries[0].revision.Short(), "; record the present code first"));
    }
    return Compare(base, target, output_.options());
  }

  absl::StatusOr<Comparison> CompareTrends(const History& history, const Entry& entry,
                                           const Revision& revision,
                                           const Arguments& arguments) const {
    ASSIGN_OR_RETURN(const Trend base, history.TrendOf(entry));
    const std::vector<Entry> stored = history.EntriesAt(workload_, revision);
    std::optional<Trend> target;
    if (arguments.words.size() == 1) {
      ASSIGN_OR_RETURN(target, ReadTrendFile(arguments.words[0]));
    } else if (arguments.words.empty() && !stored.empty()) {
      ASSIGN_OR_RETURN(target, history.TrendOf(stored[0]));
    }
    if (target) return CompareOrders(base, *target, output_.options());
    return absl::InvalidArgumentError(absl::StrCat(
        "the workload '", workload_, "' holds trends; give one result of 'tracer trend --save'"));
  }

  absl::StatusOr<std::vector<RunSummary>> ReadTarget(const History& history,
                                                     const Revision& revision,
                                                     const Arguments& arguments,
                                                     std::string& title) const {
    const std::vector<Entry> stored = history.EntriesAt(workload_, revision);
    // What is stored for a dirty tree may be of other changes than the present ones.
    const bool has_newer = revision.dirty && IsTraceFile(TracePath(arguments));
    if (arguments.words.empty() && !stored.empty() && !has_newer)
      return SummariesOf(history, stored);
    if (arguments.words.empty() && !commit_.empty()) {
      return absl::NotFoundError(absl::StrCat(title, " has no run of the workload '", workload_,
                                              "'; name a trace, or store one"));
    }
    ASSIGN_OR_RETURN(const std::vector<std::string> files, FilesNamedBy(arguments));
    absl::StrAppend(&title, ", from ", FirstFew(arguments.words.empty() ? files : arguments.words));
    std::vector<RunSummary> runs;
    for (const std::string& file : files) {
      ASSIGN_OR_RETURN(runs.emplace_back(), ReadRun(file));
    }
    return runs;
  }

  std::string commit_;
  std::string base_;
  bool allows_no_base_ = false;
  ComparisonOutput output_;
};

}  // namespace

std::unique_ptr<Command> MakeHistoryAddCommand() { return std::make_unique<AddCommand>(); }
std::unique_ptr<Command> MakeHistoryLogCommand() { return std::make_unique<LogCommand>(); }
std::unique_ptr<Command> MakeHistoryCheckCommand() { return std::make_unique<CheckCommand>(); }

}  // namespace tracer
