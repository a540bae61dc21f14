#include <fcntl.h>
#include <sys/ttydefaults.h>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/recording_options.h"
#include "top/screen.h"

namespace tracer {
namespace {

class TopCommand : public Command {
 public:
  TopCommand() {
    options_.output.path = kNoFile;
    options_.update_every_ns = 1'000'000'000;
  }

  Description Describe() const override {
    return {.name = "top",
            .usage =
                "sudo tracer top [OPTIONS] -p PID | --cgroup PATH | --unit NAME\n"
                "       sudo tracer top [OPTIONS] -a -m PATH\n"
                "       sudo tracer top [OPTIONS] [--] COMMAND [ARGUMENTS]\n\n"
                "With no terminal, it prints each interval.",
            .summary = "Show what the functions are doing now.",
            .takes_command = true};
  }

  std::vector<Option> Options() override {
    return Joined(
        {{{"-i,--interval", "TIME", "From one table to the next (1s)",
           SetParsed(options_.update_every_ns, ParseInterval)},
          {"--sort", "KEY", "cpu (the default), self (in JSON), inclusive, calls, p99 or name",
           SetChoice<LiveOrder>(order_, {{"cpu", LiveOrder::kCpu},
                                         {"self", LiveOrder::kSelf},
                                         {"inclusive", LiveOrder::kInclusive},
                                         {"calls", LiveOrder::kRate},
                                         {"p99", LiveOrder::kP99},
                                         {"name", LiveOrder::kName}})},
          {"--format", "FORMAT", "text or json (a line each): print, even to a terminal",
           SetChoice<bool>(json_, {{"text", false}, {"json", true}})},
          {"--limit", "N", "When printing, at most N rows (20); 0 for all", SetCount(limit_, 0)}},
         WithHelp(RecordingOptions(options_), "--output", "Also keep a trace, in this file")});
  }

  absl::StatusOr<int> Run(const Arguments& arguments) override {
    options_.scope.command = arguments.words;
    options_.as_given = arguments.options;
    options_.output.keeps_totals = options_.output.path != kNoFile;
    options_.output.keeps_calls &= options_.output.keeps_totals;
    options_.programs.records_waits &= options_.output.keeps_totals;
    if (options_.output.rotation.is_on() && options_.output.path == kNoFile) {
      return absl::InvalidArgumentError("there is no file to rotate; name one with -o");
    }
    view_.emplace(order_.value_or(LiveOrder::kCpu));
    const bool has_terminal = isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0;
    return has_terminal && !json_ ? RunOnScreen() : RunPrinting();
  }

 private:
  static constexpr const char* kNoFile = "/dev/null";

  absl::StatusOr<int> RunPrinting() {
    options_.command_streams[STDOUT_FILENO] = STDERR_FILENO;
    absl::Status printed;
    const auto print = [&](const Profile& interval) {
      const size_t limit = limit_ == 0 ? SIZE_MAX : limit_;
      Snapshot snapshot = Snapshot::Of(interval);
      if (json_ == true) {
        printed.Update(
            Print(JsonLine(snapshot.AsJson(order_.value_or(LiveOrder::kSelf), limit)) + "\n"));
      } else if (!snapshot.functions.empty() ||
                 2 * snapshot.interval_ns > options_.update_every_ns) {
        view_->Show(std::move(snapshot));
        printed.Update(Print(view_->AsText(limit, StyleFor(""))));
      }
    };
    // A reader such as `head` has had enough once it closes the pipe.
    const auto is_read = [&printed] { return printed.ok(); };
    ASSIGN_OR_RETURN(const auto recording,
                     Recording::Start(options_, {PrintWarning, PrintMessage, print, is_read}));
    const absl::Status status = recording->Run();
    const int exit_code = recording->WaitForCommand();
    return ResultOfRecording(status, printed.ok() ? exit_code : 0);
  }

  absl::StatusOr<int> RunOnScreen() {
    ASSIGN_OR_RETURN(const auto guard, TerminalGuard::Start());
    const UniqueFd nothing(open(kNoFile, O_RDWR | O_CLOEXEC));
    options_.command_streams = {nothing.get(), nothing.get(),
                                isatty(STDERR_FILENO) != 0 ? nothing.get() : STDERR_FILENO};
    std::unique_ptr<Screen> screen;
    std::vector<std::string> postponed;
    std::optional<int> last_key;
    bool has_quit = false;
    const auto say = [&](absl::string_view message) {
      if (!screen) return PrintMessage(message);
      view_->SetNotice(postponed.emplace_back(message));
    };
    const auto show = [&](const Profile& interval) {
      view_->Show(Snapshot::Of(interval));
      if (screen) screen->Draw(*view_);
    };
    const auto attend = [&] {
      for (; !has_quit && (last_key = screen->NextKey()); screen->Draw(*view_))
        has_quit = !view_->Press(*last_key);
      if (has_quit) screen.reset();
      return !has_quit;
    };
    const auto warn = [&say](absl::string_view message) {
      say(absl::StrCat("warning: ", message));
    };
    ASSIGN_OR_RETURN(const auto recording,
                     Recording::Start(options_, {warn, say, show, attend, STDIN_FILENO}));
    ASSIGN_OR_RETURN(screen, Screen::Open(*guard));
    screen->Draw(*view_);
    const absl::Status status = recording->Run();
    screen.reset();
    for (const std::string& message : postponed) PrintMessage(message);
    const int exit_code = recording->WaitForCommand();
    const bool was_interrupted = last_key == CTRL('c') && exit_code == kDeathByInterrupt;
    return ResultOfRecording(status, has_quit && !was_interrupted ? 0 : exit_code);
  }

  RecordOptions options_;
  std::optional<LiveOrder> order_;
  std::optional<bool> json_;
  uint32_t limit_ = 20;
  std::optional<LiveView> view_;
};

}  // namespace

std::unique_ptr<Command> MakeTopCommand() { return std::make_unique<TopCommand>(); }

}  // namespace tracer
