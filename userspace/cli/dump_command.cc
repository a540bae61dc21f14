#include "cli/command.h"
#include "cli/console.h"
#include "cli/trace_arguments.h"
#include "report/dump.h"
#include "tracefile/reader.h"

namespace tracer {
namespace {

class DumpCommand : public Command {
 public:
  Description Describe() const override {
    return {.name = "dump",
            .usage = "tracer dump [OPTIONS] [TRACE]",
            .summary = "Print the recorded calls and events as JSON Lines."};
  }

  std::vector<Option> Options() override {
    std::vector<Option> options = {
        {"-f,--function", "GLOB", "Only these functions, spans or USDT probes",
         AppendText(patterns_)},
        {"--format", "FORMAT", "json, the only one", SetChoice<bool>(json_, {{"json", true}})},
    };
    std::ranges::move(ThreadFilterOptions(filter_), std::back_inserter(options));
    return options;
  }

  absl::StatusOr<int> Run(const Arguments& arguments) override {
    CallDumper dumper(patterns_, filter_);
    bool has_calls = false;
    const auto print = [&](const Profile& profile, absl::Span<const Call> calls) {
      has_calls = true;
      return Print(dumper.Format(profile, calls));
    };
    const auto print_events = [&](const Profile& profile, const Incidents& incidents) {
      return Print(dumper.FormatEvents(profile, incidents));
    };
    ASSIGN_OR_RETURN(const Trace trace, ReadTrace(TracePath(arguments), print, print_events));
    RETURN_IF_ERROR(trace.damage);
    RETURN_IF_ERROR(CheckPatterns(patterns_, trace.profile));
    RETURN_IF_ERROR(CheckFilter(filter_, trace.profile));
    WarnOfOmissions(trace.profile);
    if (!has_calls && !trace.profile.measured.contexts.empty()) {
      PrintWarning("this trace holds only totals; record without --no-events or --min-duration");
    }
    return 0;
  }

 private:
  std::vector<std::string> patterns_;
  ThreadFilter filter_;
  bool json_ = true;
};

}  // namespace

std::unique_ptr<Command> MakeDumpCommand() { return std::make_unique<DumpCommand>(); }

}  // namespace tracer
