#include "advice/advice_report.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/recording_options.h"
#include "os/user_files.h"

namespace tracer {
namespace {

class AdviseCommand : public Command {
 public:
  Description Describe() const override {
    return {.name = "advise",
            .usage = "sudo tracer advise [OPTIONS] [--] COMMAND [ARGUMENTS]",
            .summary = "Suggest changes to the code, with the time that each would save.",
            .takes_command = true};
  }

  std::vector<Option> Options() override {
    return Joined({{TextOrJsonOption(json_), OutputOption(path_)}, repeated_.Options()});
  }

  absl::StatusOr<int> Run(const Arguments& arguments) override {
    if (arguments.words.empty())
      return absl::InvalidArgumentError("give a command, as in: sudo tracer advise ./app");
    if (!path_.empty()) RETURN_IF_ERROR(UserFiles().CheckOutput(path_));
    ASSIGN_OR_RETURN(ChildRecorder recorder, repeated_.MakeRecorder());
    repeated_.Progress()("a first run, for the times");
    // Even a stub would distort the time of a tiny function.
    const std::string how = repeated_.CanSampleStacks() ? "--probes=none" : "--no-events";
    ASSIGN_OR_RETURN(const Profile timed, recorder.Record(arguments.words, {how}));
    const TimedProgram program(timed);
    for (const std::string& path : program.unread_modules())
      PrintWarning(
          absl::StrCat("no advice on ", path, ", which is gone or has changed since it ran"));
    Advisors advisors(program);
    RETURN_IF_ERROR(Watch(arguments.words, recorder, advisors));
    const std::vector<Advice> advice = advisors.Conclude();
    RETURN_IF_ERROR(PrintTo(path_, json_ ? JsonDocument(AdviceAsJson(advice, program.total_ns()))
                                         : AdviceAsText(advice, program, StyleFor(path_))));
    return 0;
  }

 private:
  absl::Status Watch(const std::vector<std::string>& command, ChildRecorder& recorder,
                     Advisors& advisors) const {
    const std::set<std::string> symbols = advisors.SymbolsToWatch();
    if (symbols.empty()) return absl::OkStatus();
    repeated_.Progress()(absl::StrCat("a second run, for the counts, arguments and results of ",
                                      Counted(symbols.size(), "function")));
    std::vector<std::string> options = {"--args", "--sample-rate=0"};
    if (repeated_.CanCountAll()) options.emplace_back("--count-all");
    for (const std::string& symbol : symbols) options.push_back("--function=" + symbol);
    const std::string path = recorder.ScratchPath("calls");
    ASSIGN_OR_RETURN(const Profile watched, recorder.Record(command, options, path));
    return advisors.Observe(path, watched);
  }

  bool json_ = false;
  std::string path_;
  RepeatedRecording repeated_;
};

}  // namespace

std::unique_ptr<Command> MakeAdviseCommand() { return std::make_unique<AdviseCommand>(); }

}  // namespace tracer
