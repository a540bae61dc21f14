#include "analysis/order_method.h"
#include "analysis/run_files.h"
#include "cli/command.h"
#include "cli/comparison_options.h"
#include "cli/trace_arguments.h"

namespace tracer {
namespace {

class DiffCommand : public Command {
 public:
  Description Describe() const override {
    return {
        .name = "diff",
        .usage =
            "tracer diff [OPTIONS] BASE TARGET\n\n"
            "Each is a trace, a JSON report, a folder of repeated runs, or a saved trend.\n"
            "The exit status is 1 for a regression, and 3 if noise hides the answer.",
        .summary =
            "Say which functions are slower, or allocate more, in one recording than in another.",
        .max_words = 2};
  }

  std::vector<Option> Options() override { return output_.Options(); }

  absl::StatusOr<int> Run(const Arguments& arguments) override {
    if (arguments.words.size() != 2) {
      return absl::InvalidArgumentError(
          "give two recordings, as in 'tracer diff old.trace new.trace'");
    }
    RETURN_IF_ERROR(CheckIsNotInput(output_.path(), arguments.words));
    if (const std::optional<Profile> base = ReadHeapOfRuns(arguments.words[kBase])) {
      if (const std::optional<Profile> target = ReadHeapOfRuns(arguments.words[kTarget])) {
        ASSIGN_OR_RETURN(const HeapComparison heaps,
                         CompareHeaps(*base, *target, output_.options()));
        return output_.Show(heaps);
      }
    }
    ASSIGN_OR_RETURN(Comparison comparison,
                     CompareFiles(arguments.words[kBase], arguments.words[kTarget]));
    comparison.titles = {arguments.words[kBase], arguments.words[kTarget]};
    return output_.Show(comparison);
  }

 private:
  absl::StatusOr<Comparison> CompareFiles(const std::string& base_path,
                                          const std::string& target_path) const {
    ASSIGN_OR_RETURN(const std::optional<Trend> old_trend, ReadTrendFile(base_path));
    if (old_trend) {
      ASSIGN_OR_RETURN(const std::optional<Trend> new_trend, ReadTrendFile(target_path));
      if (new_trend) return CompareOrders(*old_trend, *new_trend, output_.options());
    }
    ASSIGN_OR_RETURN(const std::vector<RunSummary> base, ReadRuns(base_path));
    ASSIGN_OR_RETURN(const std::vector<RunSummary> target, ReadRuns(target_path));
    return Compare(base, target, output_.options());
  }

  ComparisonOutput output_;
};

}  // namespace

std::unique_ptr<Command> MakeDiffCommand() { return std::make_unique<DiffCommand>(); }

}  // namespace tracer
