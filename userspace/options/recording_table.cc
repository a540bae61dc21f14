#include "options/recording_table.h"

#include <array>
#include <optional>
#include <utility>

namespace tracer {
namespace {

struct OptionRow {
  absl::string_view names;
  const char* value_name = "";
  const char* help = "";
  uint32_t traits = 0;
  const char* heading = nullptr;  // Such a row is no option, but names the group that follows.
};

constexpr auto kRecordingTable = std::to_array<OptionRow>({
    {.heading = "Everyday options"},
    {"-f,--function", "GLOB",
     "Trace these functions, in any module. Without it: all of the executable and of its "
     "libraries outside the system's folders",
     kSelectsFunctions},
    {"-x,--exclude", "GLOB", "Leave these functions out", kSelectsFunctions},
    {"-m,--module", "GLOB", "Only these modules, by path or file name", kSelectsFunctions},
    {"-p,--pid", "PID[,PID]", "Attach to running processes",
     kForSingleRuns | kKeepsRunsComparable | kAttaches},
    {"-d,--duration", "TIME", "Stop recording after a time such as 500ms or 10s", kForSingleRuns},
    {"-o,--output", "FILE", "The trace file (tracer.trace)", kForSingleRuns | kKeepsRunsComparable},
    {"-q,--quiet", "", "Print only warnings and errors", kKeepsRunsComparable},

    {.heading = "Which processes to trace"},
    {"--children", "", "With -p, also the descendants that are running already", kForSingleRuns},
    {"--cgroup", "PATH", "Attach to all processes in a cgroup", kForSingleRuns | kAttaches},
    {"--unit", "NAME", "Attach to all processes of a systemd unit", kForSingleRuns | kAttaches},
    {"-a,--all", "", "Trace every process that maps the files given with -m, now or later",
     kForSingleRuns | kAttaches},
    {"--no-follow", "", "Leave child processes untraced"},
    {"--force", "", "Allow a process under a debugger, or -a for the C library or the loader",
     kForSingleRuns | kKeepsRunsComparable},

    {.heading = "Running the command"},
    {"--env", "NAME=VALUE", "Set a variable for the command; the trace does not hold it", kSecret},
    {"--as-root", "", "Under sudo, run the command as root rather than as you"},
    {"--strict", "", "Fail at once if a pattern matches nothing", kKeepsRunsComparable},
    {"--ready-file", "FILE", "Create this file once the probes are armed",
     kForSingleRuns | kKeepsRunsComparable},

    {.heading = "Overhead and exactness"},
    {"--budget", "PERCENT",
     "Keep overhead within this share of the run (5%), or 0.5 s if that is more, by timing "
     "fewer calls of the hottest functions or detaching their probes"},
    {"--count-all", "", "Go on counting even the hottest patched functions, whatever it costs"},
    {"--keep", "GLOB", "Never drop these functions, or detach their probes"},
    {"--exact", "", "Never detach a probe, whatever it costs"},
    {"--every", "[GLOB=]N", "Count all calls, but time only every Nth", kPassesOverCalls},
    {"--jitter", "", "With --every, time a call at a varying place in each N", kPassesOverCalls},
    {"--count-only", "", "Probe only entries: count calls, but time none", kForSingleRuns},
    {"--depth", "D", "Ignore calls under more than D traced frames", kPassesOverCalls},
    {"--skip-hot", "TRACE", "Throttle from the start what was too hot for probes in that trace",
     kReadsFiles},

    {.heading = "Explaining slow calls"},
    {"--args", "", "Record the arguments and results of calls", kForSingleRuns},
    {"--arg", "GLOB:N=TYPE",
     "Record argument N (from 1, or result) of these functions or USDT probes as str, int, long, "
     "uint, hex, double or float",
     kForSingleRuns},
    {"--usdt", "PROVIDER:NAME",
     "Record the hits of these USDT probes, a glob, with their arguments"},
    {"--span", "START..END", "Treat the time between two USDT probes on one thread as a call"},
    {"--snapshot-over", "GLOB=TIME",
     "Keep recent detail in memory only, and save it beside the output when such a call takes "
     "longer",
     kForSingleRuns},
    {"--snapshot-gap", "TIME", "The least time between two snapshots (10s)", kForSingleRuns},
    {"--snapshot-keep", "N", "Remove all but the newest N snapshots of this recording (20)",
     kForSingleRuns},
    {"--no-waits", "", "Measure how long threads wait, but not for what or for whom"},
    {"--paths", "", "Also count the blocks and paths of the -f functions, for 'tracer paths'",
     kForSingleRuns},

    {.heading = "Samples and symbols"},
    {"--sample-rate", "HZ", "Clock samples for each second of CPU time (499); 0 for none"},
    {"--sample-event", "NAME",
     "Also sample on this event, named as by perf: page-faults, cycles, cache-misses and more"},
    {"--no-stacks", "",
     "Samples and waits carry no stacks, so functions without probes get no callers"},
    {"--debug-file", "FILE", "Symbols and DWARF for a stripped module, from the same build",
     kReadsFiles | kKeepsRunsComparable},

    {.heading = "Long runs and the size of the trace"},
    {"--min-duration", "TIME", "Keep shorter calls out of the file; totals stay whole",
     kForSingleRuns | kKeepsRunsComparable},
    {"--no-events", "", "Keep all calls out of the file; totals stay whole",
     kForSingleRuns | kKeepsRunsComparable},
    {"--rotate-size", "BYTES", "Begin a new file, named by the time, at a size such as 100M",
     kForSingleRuns | kSplitsTrace},
    {"--rotate-time", "TIME", "Begin a new file after a time such as 1h",
     kForSingleRuns | kSplitsTrace},
    {"--rotate-keep", "N", "Remove all but the newest N of those files", kForSingleRuns},
    {"--prometheus", "FILE", "Keep metrics in this file, for node_exporter's textfile collector",
     kForSingleRuns | kKeepsRunsComparable},
    {"--prometheus-functions", "N", "The most functions with series of their own (100)",
     kForSingleRuns | kKeepsRunsComparable},

    {.heading = "Dropping functions before the run"},
    {"--strength", "0-100",
     "Drop functions beforehand by the next four rules, the more the higher"},
    {"--projection", "LEVEL", "Drop functions that lie deeper than this in the call graph"},
    {"--static-baseline", "N",
     "Drop functions that have no loop, and at most N instructions with their callees"},
    {"--dynamic-baseline", "N",
     "Drop functions that had over N calls of even length in --prior, or were merely wrapped"},
    {"--sampling-control", "N", "Time about N calls of each function", kPassesOverCalls},
    {"--prior", "TRACE", "An earlier trace for those rules; alone, --dynamic-baseline 10000",
     kReadsFiles},
    {"--changed-since", "OLD_BINARY",
     "Never drop functions whose code differs from this build's; alone, drop all others",
     kReadsFiles},
    {"--from-history", "WORKLOAD",
     "Take --prior and --changed-since from the nearest ancestor in 'tracer history'", kReadsFiles},

    {.heading = "Mechanisms and limits"},
    {"--probes", "KIND",
     "auto (the default) patches a launched command where that is safe; patch, wherever its code "
     "has room; kernel uses only the kernel's breakpoints; none probes no function"},
    {"--returns", "HOW",
     "How exits are seen: auto (the default) for the cheapest safe way, ret, or uretprobe, which "
     "may crash the target"},
    {"--links", "KIND",
     "auto (the default), or attach as older kernels must: multi as on Linux 6.10, or perf as on "
     "6.1"},
    {"--max-sites", "N", "Probe at most N instructions (with perf links, 500 by default)"},
    {"--buffer-size", "BYTES", "The ring buffer's size (16M)", kKeepsRunsComparable},
    {"--max-contexts", "N", "The most nodes in the call tree (262144)"},
});

// Without a setter.
std::optional<Option> FindRecordingOption(absl::string_view long_name) {
  const char* group = "";
  for (size_t rank = 0; rank < kRecordingTable.size(); ++rank) {
    const OptionRow& row = kRecordingTable.at(rank);
    if (row.heading != nullptr) {
      group = row.heading;
    } else if (row.names.substr(row.names.find("--")) == long_name) {
      return Option{.names = std::string(row.names),
                    .value_name = row.value_name,
                    .help = row.help,
                    .traits = row.traits,
                    .group = group,
                    .rank = rank};
    }
  }
  return std::nullopt;
}

}  // namespace

Option RecordingOption(absl::string_view long_name, Setter set) {
  // A wrong name stops the build, which makes the man page from all commands' options.
  Option option = FindRecordingOption(long_name).value();
  option.set = std::move(set);
  return option;
}

bool RecordingOptionHas(absl::string_view use, OptionTrait trait) {
  const std::optional<Option> option = FindRecordingOption(use.substr(0, use.find('=')));
  return option && option->Has(trait);
}

}  // namespace tracer
