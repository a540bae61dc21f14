#include "cli/command.h"
#include "cli/comparison_options.h"
#include "cli/console.h"
#include "cli/recording_options.h"
#include "experiment/alternation.h"

namespace tracer {
namespace {

class CompareCommand : public Command {
 public:
  Description Describe() const override {
    return {.name = "compare",
            .usage =
                "sudo tracer compare [OPTIONS] --base COMMAND --target COMMAND\n\n"
                "The exit status is 1 for a regression, and 3 if noise hides the answer.",
            .summary = "Run two commands in turn, and say which functions got slower.",
            .max_words = 0};
  }

  std::vector<Option> Options() override {
    return Joined({{
                       {"--base", "COMMAND", "A shell command that runs the old build",
                        SetText(alternation_.scripts[kBase])},
                       {"--target", "COMMAND", "A shell command that runs the new build",
                        SetText(alternation_.scripts[kTarget])},
                       {"--runs", "N", "Of each command (8, then 16 or 32 if noise calls for it)",
                        SetCount(alternation_.runs, 1)},
                       {"--save", "FOLDER", "Keep the traces, in base/ and target/ there",
                        SetText(alternation_.folder)},
                   },
                   output_.Options(),
                   repeated_.Options()});
  }

  absl::StatusOr<int> Run(const Arguments& /*arguments*/) override {
    if (alternation_.scripts[kBase].empty() || alternation_.scripts[kTarget].empty()) {
      return absl::InvalidArgumentError(
          "give two commands, as in: sudo tracer compare --base ./old --target './new input'");
    }
    RETURN_IF_ERROR(output_.CheckPath());
    ASSIGN_OR_RETURN(ChildRecorder recorder, repeated_.MakeRecorder());
    alternation_.comparison = output_.options();
    alternation_.has_pilot = !repeated_.is_exact();
    alternation_.progress = repeated_.Progress();
    ASSIGN_OR_RETURN(const Alternation result, CompareInAlternation(alternation_, recorder));
    return output_.Show(result.comparison);
  }

 private:
  AlternationOptions alternation_;
  ComparisonOutput output_;
  RepeatedRecording repeated_;
};

}  // namespace

std::unique_ptr<Command> MakeCompareCommand() { return std::make_unique<CompareCommand>(); }

}  // namespace tracer
