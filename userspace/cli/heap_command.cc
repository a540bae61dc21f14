#include <unistd.h>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/recording_options.h"
#include "cli/trace_arguments.h"
#include "export/heap_exports.h"
#include "os/user_files.h"
#include "tracefile/reader.h"

namespace tracer {
namespace {

class HeapCommand : public Command {
 public:
  Description Describe() const override {
    return {.name = "heap",
            .usage =
                "sudo tracer heap [OPTIONS] [--] COMMAND [ARGUMENTS]\n"
                "       sudo tracer heap [OPTIONS] -p PID | --cgroup PATH | --unit NAME\n"
                "       tracer heap [OPTIONS] --trace TRACE\n\n"
                "The exit status is 1 if --check finds an error.",
            .summary = "Show who allocates, what leaks, what is misused, and what is there twice.",
            .takes_command = true};
  }

  std::vector<Option> Options() override {
    std::vector<Option> recording = RecordingOptions(options_);
    std::erase_if(recording, [](const Option& option) {
      constexpr auto kWanted = std::to_array<absl::string_view>(
          {"--pid", "--children", "--cgroup", "--unit", "--force", "--no-follow", "--links",
           "--debug-file", "--budget", "--duration", "--ready-file", "--as-root", "--env"});
      return std::ranges::count(kWanted, option.LongName()) == 0;
    });
    std::vector<std::pair<std::string, HeapFigure>> figures;
    figures.reserve(kHeapFigures.size());
    for (const HeapFigure& figure : kHeapFigures) figures.emplace_back(figure.name, figure);
    return Joined(
        {{{"--exact", "", "See every block, whatever it costs, rather than a sample",
           SetFlag(heap_.sees_all)},
          {"--check", "",
           "Look for leaks, bad frees, overflows and uses after free; implies --exact",
           SetFlag(heap_.checks)},
          {"--duplicates", "", "Look for equal blocks that could be shared; implies --exact",
           SetFlag(heap_.finds_duplicates)},
          {"--format", "FORMAT", "text (the default), json, html, folded or pprof",
           SetChoice<Format>(format_, {{"text", Format::kText},
                                       {"json", Format::kJson},
                                       {"html", Format::kHtml},
                                       {"folded", Format::kFolded},
                                       {"pprof", Format::kPprof}})},
          {"--sort", "FIGURE",
           "Rank stacks by allocations, bytes, peak_bytes, live_bytes or temporary; folded stacks "
           "get that weight (bytes)",
           SetChoice<HeapFigure>(sort_, figures)},
          {"--limit", "N", "At most N stacks in each list; 0 for all", SetCount(limit_, 0)},
          OutputOption(path_),
          {"--save", "TRACE", "Keep the trace, for --trace, 'tracer merge' and 'tracer diff'",
           SetText(saved_path_)},
          {"--trace", "TRACE", "Run nothing, but read what --save wrote", SetText(trace_path_)},
          {"--probes", "KIND",
           "auto (the default) patches a launched command; kernel uses only the kernel's "
           "breakpoints",
           SetChoice<bool>(heap_.may_patch, {{"auto", true}, {"kernel", false}})},
          {"-q,--quiet", "", "Print no progress", SetFlag(quiet_)}},
         WithHelp(std::move(recording), "--budget",
                  "Sample so that overhead stays within this share of the run (5%)")});
  }

  absl::StatusOr<int> Run(const Arguments& arguments) override {
    options_.scope.command = arguments.words;
    options_.as_given = arguments.options;
    RETURN_IF_ERROR(CheckRequest());
    if (!trace_path_.empty()) {
      ASSIGN_OR_RETURN(const Profile profile, ReadWholeProfile(trace_path_));
      RETURN_IF_ERROR(CheckHasHeap(profile, trace_path_));
      return Show(profile);
    }
    const auto progress = [this](absl::string_view message) {
      if (!quiet_) PrintMessage(message);
    };
    ASSIGN_OR_RETURN(const std::unique_ptr<Recording> recording,
                     Recording::Start(OptionsForHeap(), {PrintWarning, progress}));
    const absl::Status recorded = recording->Run();
    absl::StatusOr<int> shown =
        recording->profile().samples.heap.runs > 0 ? Show(recording->profile()) : recorded;
    const int exit_code = recording->WaitForCommand();
    if (recorded.ok() && exit_code != kDeathByInterrupt) return shown;
    return ResultOfRecording(recorded, exit_code);
  }

 private:
  enum class Format { kText, kJson, kHtml, kFolded, kPprof };

  absl::Status CheckRequest() const {
    const ScopeOptions& scope = options_.scope;
    const bool records = !scope.command.empty() || !scope.pids.empty() || !scope.cgroup.empty() ||
                         !scope.unit.empty();
    if (records != trace_path_.empty()) {
      return absl::InvalidArgumentError(
          "give one of a command, -p and --trace, as in: sudo tracer heap ./app");
    }
    if (scope.command.size() == 1 && scope.command[0].ends_with(".trace"))
      return absl::InvalidArgumentError("to read a trace, put --trace before its name");
    if (!records && !saved_path_.empty())
      return absl::InvalidArgumentError("with --trace nothing is recorded; leave out --save");
    if (path_.empty()) {
      if (format_ != Format::kPprof || isatty(STDOUT_FILENO) == 0) return absl::OkStatus();
      return absl::InvalidArgumentError("pprof's format is no text; give a file with -o");
    }
    RETURN_IF_ERROR(UserFiles().CheckOutput(path_));
    if (path_ == saved_path_)
      return absl::InvalidArgumentError("-o would replace the trace; give another path");
    return CheckIsNotInput(path_, {trace_path_, saved_path_});
  }

  absl::Status CheckHasHeap(const Profile& profile, const std::string& path) const {
    const HeapProfile& heap = profile.samples.heap;
    if (heap.runs == 0) {
      return absl::NotFoundError(absl::StrCat(
          path, " has no figures of the heap; they are saved when 'tracer heap --save' ends"));
    }
    if ((heap_.checks && !heap.was_checked) ||
        (heap_.finds_duplicates && !heap.was_searched_for_duplicates)) {
      return absl::NotFoundError(
          absl::StrCat(path, " was recorded without ",
                       heap_.checks && !heap.was_checked ? "--check" : "--duplicates",
                       "; record it again with that"));
    }
    return absl::OkStatus();
  }

  RecordOptions OptionsForHeap() const {
    RecordOptions options = options_;
    HeapOptions& heap = options.programs.heap.emplace(heap_);
    heap.sees_all |= heap.checks || heap.finds_duplicates;
    options.exact = heap.sees_all;
    options.programs.records_waits = false;
    // These are for calls of functions, and the kernel takes long to clear larger ones.
    options.programs.max_contexts = 1 << 10;
    options.programs.ring_bytes = 1 << 20;
    options.arming.plan.probes = Probes::kNone;
    options.arming.sample_period_ns = 0;
    options.sample_rate_is_given = true;
    options.output.path = saved_path_.empty() ? "/dev/null" : saved_path_;
    if (format_ != Format::kText && path_.empty())
      options.command_streams[STDOUT_FILENO] = STDERR_FILENO;
    return options;
  }

  absl::StatusOr<std::string> Render(const HeapReport& report) const {
    if (format_ == Format::kText) return HeapAsText(report, StyleFor(path_));
    if (format_ == Format::kJson) return JsonDocument(HeapAsJson(report));
    if (format_ == Format::kHtml) return HeapAsHtml(report);
    if (format_ == Format::kFolded) return HeapAsFolded(report);
    return HeapAsPprof(report);
  }

  absl::StatusOr<int> Show(const Profile& profile) const {
    const HeapFigures figures(profile);
    ASSIGN_OR_RETURN(const std::string content,
                     Render({profile, figures, sort_, limit_ == 0U ? SIZE_MAX : limit_}));
    RETURN_IF_ERROR(PrintTo(path_, content));
    if (format_ != Format::kText || !path_.empty()) {
      for (const std::string& note : profile.run.notes) PrintWarning(note);
    }
    return figures.errors.empty() ? 0 : kExitFailedCheck;
  }

  RecordOptions options_;
  HeapOptions heap_;
  Format format_ = Format::kText;
  std::optional<HeapFigure> sort_;
  std::optional<size_t> limit_;
  std::string path_;
  std::string saved_path_;
  std::string trace_path_;
  bool quiet_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeHeapCommand() { return std::make_unique<HeapCommand>(); }

}  // namespace tracer
