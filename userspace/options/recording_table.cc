#include "options/recording_table.h"

#include <array>
#include <optional>
#include <utility>

namespace tracer {
namespace {

struct OptionRow {
  absl::string_view names;
  const char* value_name;
  const char* help;
  uint32_t traits = 0;
};

constexpr auto kRecordingTable = std::to_array<OptionRow>({
    {"-f,--function", "GLOB",
     "Trace these functions, in any module. Without it: all of the executable and of its "
     "libraries outside the system's folders",
     kSelectsFunctions},
    {"-x,--exclude", "GLOB", "Leave these functions out", kSelectsFunctions},
    {"-m,--module", "GLOB", "Only these modules, by path or file name", kSelectsFunctions},
    {"--every", "[GLOB=]N", "Count all calls, but time only every Nth", kPassesOverCalls},
    {"--count-only", "", "Probe only entries: count calls, but time none", kForSingleRuns},
    {"--paths", "", "Also count the blocks and paths of the -f functions, for 'tracer paths'",
     kForSingleRuns},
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
    {"--debug-file", "FILE", "Symbols and DWARF for a stripped module, from the same build",
     kReadsFiles | kKeepsRunsComparable},
    {"--keep", "GLOB", "Never drop these functions, or detach their probes"},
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
    {"-p,--pid", "PID[,PID]", "Attach to running processes",
     kForSingleRuns | kKeepsRunsComparable | kAttaches},
    {"--children", "", "With -p, also the descendants that are running already", kForSingleRuns},
    {"--cgroup", "PATH", "Attach to all processes in a cgroup", kForSingleRuns | kAttaches},
    {"--unit", "NAME", "Attach to all processes of a systemd unit", kForSingleRuns | kAttaches},
    {"-a,--all", "", "Trace every process that maps the files given with -m, now or later",
     kForSingleRuns | kAttaches},
    {"--force", "", "Allow a process under a debugger, or -a for the C library or the loader",
     kForSingleRuns | kKeepsRunsComparable},
    {"--no-follow", "", "Leave child processes untraced"},
    {"--budget", "PERCENT",
     "Detach the hottest probes to keep overhead within this share of the run (5%), or 0.5 s "
     "if that is more"},
    {"--skip-hot", "TRACE", "Throttle from the start what was too hot for probes in that trace",
     kReadsFiles},
    {"--sample-rate", "HZ", "Clock samples for each second of CPU time (499); 0 for none"},
    {"--sample-event", "NAME",
     "Also sample on this event, named as by perf: page-faults, cycles, cache-misses and more"},
    {"--no-stacks", "",
     "Samples and waits carry no stacks, so functions without probes get no callers"},
    {"--no-waits", "", "Measure how long threads wait, but not for what or for whom"},
    {"--jitter", "", "With --every, time a call at a varying place in each N", kPassesOverCalls},
    {"--count-all", "", "Go on counting even the hottest patched functions, whatever it costs"},
    {"--exact", "", "Never detach a probe, whatever it costs"},
    {"--args", "", "Record the arguments and results of calls", kForSingleRuns},
    {"--depth", "D", "Ignore calls under more than D traced frames", kPassesOverCalls},
    {"--min-duration", "TIME", "Keep shorter calls out of the file; totals stay whole",
     kForSingleRuns | kKeepsRunsComparable},
    {"--no-events", "", "Keep all calls out of the file; totals stay whole",
     kForSingleRuns | kKeepsRunsComparable},
    {"-d,--duration", "TIME", "Stop recording after a time such as 500ms or 10s", kForSingleRuns},
    {"-o,--output", "FILE", "The trace file (tracer.trace)", kForSingleRuns | kKeepsRunsComparable},
    {"--rotate-size", "BYTES", "Begin a new file, named by the time, at a size such as 100M",
     kForSingleRuns | kSplitsTrace},
    {"--rotate-time", "TIME", "Begin a new file after a time such as 1h",
     kForSingleRuns | kSplitsTrace},
    {"--rotate-keep", "N", "Remove all but the newest N of those files", kForSingleRuns},
    {"--ready-file", "FILE", "Create this file once the probes are armed",
     kForSingleRuns | kKeepsRunsComparable},
    {"--strict", "", "Fail at once if a pattern matches nothing", kKeepsRunsComparable},
    {"--as-root", "", "Under sudo, run the command as root rather than as you"},
    {"--env", "NAME=VALUE", "Set a variable for the command; the trace does not hold it", kSecret},
    {"--buffer-size", "BYTES", "The ring buffer's size (16M)", kKeepsRunsComparable},
    {"--max-contexts", "N", "The most nodes in the call tree (262144)"},
    {"--prometheus", "FILE", "Keep metrics in this file, for node_exporter's textfile collector",
     kForSingleRuns | kKeepsRunsComparable},
    {"--prometheus-functions", "N", "The most functions with series of their own (100)",
     kForSingleRuns | kKeepsRunsComparable},
    {"-q,--quiet", "", "Print only warnings and errors", kKeepsRunsComparable},
});

std::optional<OptionRow> FindOptionRow(absl::string_view long_name) {
  for (const OptionRow& row : kRecordingTable) {
    if (row.names.substr(row.names.find("--")) == long_name) return row;
  }
  return std::nullopt;
}

}  // namespace

Option RecordingOption(absl::string_view long_name, Setter set) {
  // A wrong name stops the build, which makes the man page from all commands' options.
  const OptionRow row = FindOptionRow(long_name).value();
  return {.names = std::string(row.names),
          .value_name = row.value_name,
          .help = row.help,
          .set = std::move(set),
          .traits = row.traits};
}

bool RecordingOptionHas(absl::string_view use, OptionTrait trait) {
  const std::optional<OptionRow> row = FindOptionRow(use.substr(0, use.find('=')));
  return row && (row->traits & trait) != 0;
}

}  // namespace tracer
