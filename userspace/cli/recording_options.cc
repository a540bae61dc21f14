#include "cli/recording_options.h"

#include <algorithm>
#include <bit>
#include <filesystem>

#include "absl/strings/str_replace.h"
#include "base/units.h"
#include "binary/debug_file.h"
#include "cli/console.h"
#include "history/history.h"
#include "probes/features.h"
#include "tracefile/reader.h"

namespace tracer {
namespace {

// Repeated runs are short, and their hottest functions have nothing but samples.
constexpr uint64_t kRepeatedSampleRate = 1999;

std::string SampleRateHelp(uint64_t rate) {
  return absl::StrCat("Clock samples for each second of CPU time (", rate, "); 0 for none");
}

absl::StatusOr<uint32_t> ParsePositive(const std::string& text) { return ParseCount(text, 1); }

Setter AppendEveryRule(std::vector<EveryRule>& rules) {
  return [&rules](const std::string& text) -> absl::Status {
    // The last one, since a name such as operator== has its own.
    const size_t equals = text.rfind('=');
    const bool has_pattern = equals != std::string::npos;
    ASSIGN_OR_RETURN(const uint32_t every,
                     ParsePositive(has_pattern ? text.substr(equals + 1) : text));
    rules.push_back({has_pattern ? text.substr(0, equals) : "", every});
    return absl::OkStatus();
  };
}

Setter AppendDebugFile(std::vector<std::string>& paths) {
  return [&paths](const std::string& path) {
    paths.push_back(path);
    return ElfFile::Open(path, path).status();
  };
}

absl::StatusOr<double> ParseBudget(const std::string& text) {
  ASSIGN_OR_RETURN(const double share, ParsePercent(text));
  if (share > 0 && share <= 1) return share;
  return absl::InvalidArgumentError(
      absl::StrCat("'", text, "' is out of range; give a percentage above 0 and up to 100"));
}

absl::StatusOr<uint32_t> ParseStrength(const std::string& text) {
  absl::StatusOr<uint32_t> strength = ParseCount(text, 0);
  if (strength.ok() && *strength <= 100) return strength;
  return absl::InvalidArgumentError(
      absl::StrCat("'", text, "' is not a whole number from 0 to 100"));
}

absl::StatusOr<std::shared_ptr<const Profile>> ReadPrior(const std::string& path) {
  ASSIGN_OR_RETURN(Profile profile, ReadWholeProfile(path));
  return std::make_shared<const Profile>(std::move(profile));
}

Setter AddHotFunctions(std::set<std::string>& names) {
  return [&names](const std::string& path) -> absl::Status {
    ASSIGN_OR_RETURN(const Profile profile, ReadWholeProfile(path));
    std::ranges::move(FindHotFunctions(profile), std::inserter(names, names.end()));
    return absl::OkStatus();
  };
}

Setter TakeFromHistory(Thinning& thinning) {
  return [&thinning](const std::string& workload) -> absl::Status {
    ASSIGN_OR_RETURN(const History history, History::Open());
    ASSIGN_OR_RETURN(const Revision head, history.Resolve(""));
    ASSIGN_OR_RETURN(const std::vector<Entry> base, history.FindBase(workload, head));
    if (base.empty()) {
      PrintWarning(absl::StrCat("--from-history does nothing, since ", history.NoBase(workload)));
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(Profile profile, history.ProfileOf(base[0]));
    thinning.prior = std::make_shared<const Profile>(std::move(profile));
    ASSIGN_OR_RETURN(std::vector<BuildFingerprints> builds, history.BuildsOf(base[0]));
    std::ranges::move(builds, std::back_inserter(thinning.old_builds));
    return absl::OkStatus();
  };
}

Setter AppendOldBuild(std::vector<BuildFingerprints>& builds) {
  return [&builds](const std::string& path) -> absl::Status {
    ASSIGN_OR_RETURN(const std::unique_ptr<Module> module, OpenWithDebugFile(path));
    if (module->symbols().stripped()) {
      return absl::FailedPreconditionError(absl::StrCat(
          path, " is stripped, so its functions cannot be matched; use an unstripped build"));
    }
    builds.push_back(FingerprintAll(*module));
    return absl::OkStatus();
  };
}

Setter AppendModule(Selection& selection) {
  return [&selection](const std::string& text) {
    namespace fs = std::filesystem;
    selection.modules.push_back(text);
    // Of a path, only the part that exists is resolved: the rest may be a glob, or not built yet.
    std::error_code error;
    const fs::path path = text.find('/') == std::string::npos
                              ? fs::canonical(text, error)
                              : fs::weakly_canonical(fs::absolute(text, error), error);
    if (!error) selection.resolved_paths[text] = path;
    return absl::OkStatus();
  };
}

Setter AppendVariable(std::vector<std::string>& environment) {
  return [&environment](const std::string& text) {
    const char* handed_over = std::getenv(absl::StrCat(kHandedOver, text).c_str());
    const bool has_value = text.find('=') != std::string::npos;
    if (text.starts_with('=') || (!has_value && handed_over == nullptr))
      return absl::InvalidArgumentError(absl::StrCat("'", text, "' is not NAME=VALUE"));
    environment.push_back(has_value ? text : absl::StrCat(text, "=", handed_over));
    return absl::OkStatus();
  };
}

absl::StatusOr<uint64_t> ParseRingBytes(const std::string& text) {
  constexpr uint64_t kSmallest = 4 << 10;
  constexpr uint64_t kLargest = 1 << 30;
  ASSIGN_OR_RETURN(const uint64_t bytes, ParseBytes(text));
  if (bytes < kSmallest || bytes > kLargest) {
    return absl::InvalidArgumentError(absl::StrCat("'", text, "' is out of range; give 4K to 1G"));
  }
  return std::bit_ceil(bytes);
}

// "2 kHz" becomes "2k".
std::string WithoutHertz(const std::string& text) {
  return absl::StrReplaceAll(text, {{" kHz", "k"}, {"Hz", ""}, {"hz", ""}});
}

absl::StatusOr<uint64_t> ParseSamplePeriod(const std::string& text) {
  constexpr uint32_t kMost = 20'000;
  ASSIGN_OR_RETURN(const uint32_t rate, ParseCount(WithoutHertz(text), 0));
  if (rate <= kMost) return rate == 0 ? 0 : 1'000'000'000 / rate;
  return absl::InvalidArgumentError(absl::StrCat("'", text, "' is too high; give at most ", kMost));
}

absl::StatusOr<uint32_t> ParseMaxContexts(const std::string& text) {
  constexpr uint32_t kMost = 1 << 24;
  ASSIGN_OR_RETURN(const uint32_t count, ParsePositive(text));
  if (count <= kMost) return count;
  return absl::InvalidArgumentError(absl::StrCat("'", text, "' is too many; give at most ", kMost));
}

}  // namespace

std::vector<Option> PlanningOptions(RecordOptions& options) {
  Selection& selection = options.arming.plan.selection;
  Thinning& thinning = options.arming.plan.thinning;
  return {
      {"-f,--function", "GLOB",
       "Trace these functions, in any module. Without it: all of the executable and of its "
       "libraries outside the system's folders",
       AppendText(selection.functions)},
      {"-x,--exclude", "GLOB", "Leave these functions out", AppendText(selection.excluded)},
      {"-m,--module", "GLOB", "Only these modules, by path or file name", AppendModule(selection)},
      {"--every", "[GLOB=]N", "Count all calls, but time only every Nth",
       AppendEveryRule(options.arming.plan.every)},
      {"--count-only", "", "Probe only entries: count calls, but time none",
       SetFlag(options.arming.plan.count_only)},
      {"--paths", "", "Also count the blocks and paths of the -f functions, for 'tracer paths'",
       SetFlag(options.arming.plan.counts_paths)},
      {"--returns", "HOW",
       "How exits are seen: auto (the default) for the cheapest safe way, ret, or uretprobe, which "
       "may crash the target",
       SetChoice<Returns>(options.arming.plan.returns, {{"auto", Returns::kAuto},
                                                        {"ret", Returns::kRetSites},
                                                        {"uretprobe", Returns::kUretprobes}})},
      {"--links", "KIND",
       "auto (the default), or attach as older kernels must: multi as on Linux 6.10, or perf as on "
       "6.1",
       SetChoice<LinkKind>(options.programs.links, {{"auto", LinkKind::kSession},
                                                    {"multi", LinkKind::kMulti},
                                                    {"perf", LinkKind::kPerfEvent}})},
      {"--max-sites", "N", "Probe at most N instructions (with perf links, 500 by default)",
       SetCount(options.arming.max_sites, 1)},
      {"--debug-file", "FILE", "Symbols and DWARF for a stripped module, from the same build",
       AppendDebugFile(options.arming.debug_files), true},
      {"--keep", "GLOB", "Never drop these functions, or detach their probes",
       AppendText(options.arming.plan.kept)},
      {"--strength", "0-100",
       "Drop functions beforehand by the next four rules, the more the higher",
       SetParsed(thinning.strength, ParseStrength)},
      {"--projection", "LEVEL", "Drop functions that lie deeper than this in the call graph",
       SetCount(thinning.deepest_level, 0)},
      {"--static-baseline", "N",
       "Drop functions that have no loop, and at most N instructions with their callees",
       SetCount(thinning.constant_instructions, 1)},
      {"--dynamic-baseline", "N",
       "Drop functions that had over N calls of even length in --prior, or were merely wrapped",
       SetCount(thinning.frequent_calls, 1)},
      {"--sampling-control", "N", "Time about N calls of each function",
       SetCount(thinning.timed_calls, 1)},
      {"--prior", "TRACE", "An earlier trace for those rules; alone, --dynamic-baseline 10000",
       SetParsed(thinning.prior, ReadPrior), true},
      {"--changed-since", "OLD_BINARY",
       "Never drop functions whose code differs from this build's; alone, drop all others",
       AppendOldBuild(thinning.old_builds), true},
      {"--from-history", "WORKLOAD",
       "Take --prior and --changed-since from the nearest ancestor in 'tracer history'",
       TakeFromHistory(thinning), true},
  };
}

std::vector<Option> RecordingOptions(RecordOptions& options) {
  ScopeOptions& scope = options.scope;
  std::vector<Option> all = {
      {"-p,--pid", "PID[,PID]", "Attach to running processes", AppendIds(scope.pids)},
      {"--cgroup", "PATH", "Attach to all processes in a cgroup", SetText(scope.cgroup)},
      {"--unit", "NAME", "Attach to all processes of a systemd unit", SetText(scope.unit)},
      {"-a,--all", "", "Trace every process that maps the files given with -m, now or later",
       SetFlag(scope.system_wide)},
      {"--force", "", "Allow a process under a debugger, or -a for the C library or the loader",
       SetFlag(scope.force)},
      {"--no-follow", "", "Leave child processes untraced",
       SetFlag(options.programs.follows_forks, false)},
  };
  std::ranges::move(PlanningOptions(options), std::back_inserter(all));
  all.insert(
      all.end(),
      {
          {"--budget", "PERCENT",
           "Detach the hottest probes to keep overhead within this share of the run (5%), or 0.5 s "
           "if that is more",
           SetParsed(options.budget.share, ParseBudget)},
          {"--skip-hot", "TRACE",
           "Throttle from the start what was too hot for probes in that trace",
           AddHotFunctions(options.arming.plan.known_hot), true},
          {"--sample-rate", "HZ", SampleRateHelp(1'000'000'000 / ArmingOptions().sample_period_ns),
           SetParsed(options.arming.sample_period_ns, ParseSamplePeriod)},
          {"--jitter", "", "With --every, time a call at a varying place in each N",
           SetFlag(options.programs.jitter)},
          {"--exact", "", "Never detach a probe, whatever it costs", SetFlag(options.exact)},
          {"--args", "", "Record the arguments and results of calls",
           SetFlag(options.programs.records_values)},
          {"--depth", "D", "Ignore calls under more than D traced frames",
           SetCount(options.programs.max_depth, 1)},
          {"--min-duration", "TIME", "Keep shorter calls out of the file; totals stay whole",
           SetParsed(options.journal.min_duration_ns, ParseDurationNs)},
          {"--no-events", "", "Keep all calls out of the file; totals stay whole",
           SetFlag(options.journal.keeps_calls, false)},
          {"-d,--duration", "TIME", "Stop recording after a time such as 500ms or 10s",
           SetParsed(options.duration_ns, ParseDurationNs)},
          {"-o,--output", "FILE", "The trace file (tracer.trace)", SetText(options.journal.output)},
          {"--rotate-size", "BYTES", "Begin a new file, named by the time, at a size such as 100M",
           SetParsed(options.journal.rotation.bytes, ParseBytes)},
          {"--rotate-time", "TIME", "Begin a new file after a time such as 1h",
           SetParsed(options.journal.rotation.duration_ns, ParseInterval)},
          {"--rotate-keep", "N", "Remove all but the newest N of those files",
           SetCount(options.journal.rotation.files_kept, 1)},
          {"--ready-file", "FILE", "Create this file once the probes are armed",
           SetText(options.ready_file)},
          {"--strict", "", "Fail at once if a pattern matches nothing", SetFlag(options.strict)},
          {"--as-root", "", "Under sudo, run the command as root rather than as you",
           SetFlag(options.as_root)},
          {"--env", "NAME=VALUE", "Set a variable for the command; the trace does not hold it",
           AppendVariable(options.environment)},
          {"--buffer-size", "BYTES", "The ring buffer's size (16M)",
           SetParsed(options.programs.ring_bytes, ParseRingBytes)},
          {"--max-contexts", "N", "The most nodes in the call tree (262144)",
           SetParsed(options.programs.max_contexts, ParseMaxContexts)},
      });
  return all;
}

std::vector<Option> RepeatedRecording::Options() {
  constexpr auto kOfSingleRuns = std::to_array<absl::string_view>(
      {"--pid", "--cgroup", "--unit", "--all", "--force", "--output", "--ready-file", "--no-events",
       "--min-duration", "--duration", "--args", "--paths", "--count-only", "--rotate-size",
       "--rotate-time", "--rotate-keep"});
  std::vector<Option> options = {{"--timeout", "TIME", "Fail if one run takes longer",
                                  SetParsed(recorder_.timeout_ns, ParseDurationNs)},
                                 {"-q,--quiet", "", "Print no progress", SetFlag(quiet_)}};
  for (Option& option :
       WithHelp(RecordingOptions(checked_), "--sample-rate", SampleRateHelp(kRepeatedSampleRate))) {
    if (std::ranges::count(kOfSingleRuns, option.LongName()) > 0) continue;
    option.set = [this, original = option](const std::string& value) {
      recorder_.recording.push_back(original.LongName() +
                                    (original.value_name.empty() ? "" : "=" + value));
      return original.reads_files ? absl::OkStatus() : original.set(value);
    };
    options.push_back(std::move(option));
  }
  return options;
}

absl::StatusOr<Recorder> RepeatedRecording::MakeRecorder() const {
  RETURN_IF_ERROR(CheckPrivileges());
  Recorder::Options options = recorder_;
  options.warning = PrintWarning;
  options.recording.insert(options.recording.begin(),
                           absl::StrCat("--sample-rate=", kRepeatedSampleRate));
  return Recorder::Create(std::move(options));
}

std::function<void(absl::string_view)> RepeatedRecording::Progress() const {
  return [quiet = quiet_](absl::string_view message) {
    if (!quiet) PrintMessage(message);
  };
}

}  // namespace tracer
