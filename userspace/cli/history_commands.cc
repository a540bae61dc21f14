#include "base/text.h"
#include "cli/command.h"
#include "cli/comparison_options.h"
#include "cli/console.h"
#include "cli/trace_arguments.h"
#include "export/html.h"
#include "history/adding.h"
#include "history/checking.h"
#include "report/commit_report.h"

namespace tracer {
namespace {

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
    ASSIGN_OR_RETURN(const Addition added, AddToHistory(history, workload_, revision, files));
    for (const std::string& warning : added.warnings) PrintWarning(warning);
    RETURN_IF_ERROR(
        Print(json_ ? JsonDocument({{"schema", kJsonSchema},
                                    {"workload", workload_},
                                    {"commit", revision.commit},
                                    {"dirty", revision.dirty},
                                    {"runs", files.size()}})
                    : StyleFor("").Paragraph(absl::StrCat(
                          "Stored ", Counted(files.size(), added.is_trend ? "trend" : "run"),
                          " of the workload '", workload_, "' at ", revision.Short(), "."))));
    return 0;
  }

 private:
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
        {"--format", "FORMAT",
         "text (the default), json, or html, with charts and the verdict of each commit",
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
      ASSIGN_OR_RETURN(commits.back().runs, history.SummariesOf(entries));
      if (format_ == Format::kHtml && !revision.dirty)
        commits.back().check = CheckOf(history, commit.id);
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

  // One commit that cannot be checked must not keep the others off the page.
  std::optional<Comparison> CheckOf(const History& history, const std::string& commit) const {
    HistoryCheck check;
    check.workload = workload_;
    check.commit = commit;
    const absl::StatusOr<std::optional<Comparison>> comparison = CompareWithBase(history, check);
    if (!comparison.ok())
      PrintWarning(absl::StrCat(commit, " has no verdict: ", comparison.status().message()));
    return comparison.value_or(std::nullopt);
  }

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
    return Joined(
        {{WorkloadOption(),
          {"--commit", "REVISION", "The commit to check, if it is not the one checked out",
           SetText(request_.commit)},
          {"--base", "REVISION", "Compare with this commit, or its nearest ancestor",
           SetText(request_.base)},
          {"--allow-no-base", "", "Pass if no ancestor has a run, as at the first commit",
           SetFlag(allows_no_base_)}},
         output_.Options()});
  }

  absl::StatusOr<int> Run(const Arguments& arguments) override {
    ASSIGN_OR_RETURN(const History history, History::Open());
    return ExitCodeForGit(history, Check(history, arguments));
  }

 private:
  absl::StatusOr<int> Check(const History& history, const Arguments& arguments) {
    request_.workload = workload_;
    request_.paths = arguments.words;
    request_.usual_trace = TracePath({});
    request_.comparison = output_.options();
    ASSIGN_OR_RETURN(const std::optional<Comparison> comparison,
                     CompareWithBase(history, request_));
    if (comparison) return output_.Show(*comparison);
    if (!allows_no_base_)
      return absl::NotFoundError(history.NoBase(workload_) +
                                 " (--allow-no-base passes a first run)");
    PrintWarning("nothing was checked: " + history.NoBase(workload_));
    return 0;
  }

  HistoryCheck request_;
  bool allows_no_base_ = false;
  ComparisonOutput output_;
};

}  // namespace

std::unique_ptr<Command> MakeHistoryAddCommand() { return std::make_unique<AddCommand>(); }
std::unique_ptr<Command> MakeHistoryLogCommand() { return std::make_unique<LogCommand>(); }
std::unique_ptr<Command> MakeHistoryCheckCommand() { return std::make_unique<CheckCommand>(); }

}  // namespace tracer
