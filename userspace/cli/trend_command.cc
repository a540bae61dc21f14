#include "absl/strings/str_join.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/recording_options.h"
#include "experiment/trend_runs.h"
#include "export/html.h"
#include "os/user_files.h"
#include "report/trend_report.h"

namespace tracer {
namespace {

absl::StatusOr<SizeArgument> ParseSizeArgument(const std::string& text) {
  const size_t equals = text.rfind('=');
  if (equals != std::string::npos && equals > 0 && equals + 1 < text.size())
    return SizeArgument{text.substr(0, equals), text.substr(equals + 1)};
  return absl::InvalidArgumentError(
      absl::StrCat("'", text, "' is not FUNCTION=ARG; write such as sort=count or sort=2"));
}

class TrendCommand : public Command {
 public:
  Description Describe() const override {
    return {.name = "trend",
            .usage =
                "sudo tracer trend [OPTIONS] --vary n=1000..64000:x2 [--] COMMAND {n}\n"
                "       sudo tracer trend [OPTIONS] --size-arg FUNCTION=ARG [--] COMMAND",
            .summary = "Say how each function's cost grows with the size of the input.",
            .takes_command = true};
  }

  std::vector<Option> Options() override {
    return Joined(
        {{{"--vary", "NAME=VALUES",
           "Sizes for {NAME}: FIRST..LAST:xFACTOR, FIRST..LAST:+STEP, a list, or files, by their "
           "bytes",
           SetParsed(variation_, ParseVariation), kReadsFiles},
          {"--size-arg", "FUNCTION=ARG",
           "Fit the duration of single calls to an argument, by name or position, in one run",
           SetParsed(size_argument_, ParseSizeArgument)},
          {"--runs", "N", "At each size (3)", SetCount(options_.runs, 1)},
          {"--blocks", "", "Also fit the loops of the flagged functions, to name their lines",
           SetFlag(options_.counts_blocks)},
          {"--count-time", "TIME",
           "The limit on counting the calls of hot functions, and again for --blocks (30s)",
           SetParsed(options_.count_time_ns, ParseDurationNs)},
          {"--predict", "SIZE", "Rank by the time at this size (ten times the largest)",
           SetCount(predicted_size_, 1)},
          {"--limit", "N", "At most N functions (15 as text); 0 for all", SetCount(limit_, 0)},
          {"--format", "FORMAT", "text (the default), json, or html with plots",
           SetChoice<Format>(
               format_,
               {{"text", Format::kText}, {"json", Format::kJson}, {"html", Format::kHtml}})},
          {"-o,--output", "FILE", "Write that format here, and print the text", SetText(path_)},
          {"--save", "FILE", "Also keep the result as JSON, for 'diff' and 'history'",
           SetText(saved_path_)}},
         repeated_.Options()});
  }

  absl::StatusOr<int> Run(const Arguments& arguments) override {
    if (arguments.words.empty() || variation_.has_value() == size_argument_.has_value()) {
      return absl::InvalidArgumentError(
          "give a command, and either --vary or --size-arg, as in: sudo tracer trend --vary "
          "n=1000..64000:x2 ./app {n}");
    }
    if (options_.counts_blocks && !variation_)
      return absl::InvalidArgumentError("--blocks needs several runs; use --vary");
    for (const std::string* path : {&path_, &saved_path_}) {
      if (!path->empty()) RETURN_IF_ERROR(UserFiles().CheckOutput(*path));
    }
    if (variation_) RETURN_IF_ERROR(CommandFor(arguments.words, variation_->variable, "").status());
    options_.command = arguments.words;
    options_.is_exact = repeated_.is_exact();
    options_.progress = repeated_.Progress();
    ASSIGN_OR_RETURN(ChildRecorder recorder, repeated_.MakeRecorder());
    ASSIGN_OR_RETURN(Trend trend,
                     variation_ ? MeasureTrend(*variation_, options_, recorder)
                                : MeasureAgainstArgument(*size_argument_, options_, recorder));
    trend.title = absl::StrJoin(arguments.words, " ");
    trend.predicted_size =
        predicted_size_ ? *predicted_size_ : kUsualPrediction * trend.largest_size;
    RankByPrediction(trend);
    RETURN_IF_ERROR(Show(trend));
    return 0;
  }

 private:
  enum class Format { kText, kJson, kHtml };

  absl::Status Show(const Trend& trend) const {
    constexpr size_t kUsualRows = 15;
    const size_t limit = limit_.value_or(0) == 0 ? SIZE_MAX : *limit_;
    const auto as_text = [&](const std::string& path) {
      return TrendAsText(trend, limit_ ? limit : kUsualRows, StyleFor(path));
    };
    if (!saved_path_.empty())
      RETURN_IF_ERROR(PrintTo(saved_path_, JsonDocument(TrendAsJson(trend))));
    if (!path_.empty()) RETURN_IF_ERROR(Print(as_text("")));
    if (format_ == Format::kText) return PrintTo(path_, as_text(path_));
    return PrintTo(path_, format_ == Format::kJson ? JsonDocument(TrendAsJson(trend, limit))
                                                   : TrendAsHtml(trend, limit));
  }

  std::optional<Variation> variation_;
  std::optional<SizeArgument> size_argument_;
  TrendOptions options_;
  std::optional<uint32_t> predicted_size_;
  std::optional<uint32_t> limit_;
  Format format_ = Format::kText;
  std::string path_;
  std::string saved_path_;
  RepeatedRecording repeated_;
};

}  // namespace

std::unique_ptr<Command> MakeTrendCommand() { return std::make_unique<TrendCommand>(); }

}  // namespace tracer
