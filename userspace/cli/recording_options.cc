#include "cli/recording_options.h"

#include <algorithm>
#include <bit>
#include <filesystem>

#include "absl/strings/str_replace.h"
#include "base/units.h"
#include "binary/debug_file.h"
#include "cli/console.h"
#include "history/history.h"
#include "options/recording_table.h"
#include "plan/watching.h"
#include "probes/features.h"
#include "tracefile/reader.h"

namespace tracer {
namespace {

// Repeated runs are short, and their hottest functions have nothing but samples.
constexpr uint64_t kRepeatedSampleRate = 1999;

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

// For the rules that watch what their pattern names.
template <typename Rule>
Setter AppendWatchingRule(std::vector<Rule>& rules,
                          absl::StatusOr<Rule> (*parse)(const std::string&), Selection& selection) {
  return [&rules, parse, &selection](const std::string& text) -> absl::Status {
    ASSIGN_OR_RETURN(Rule rule, parse(text));
    selection.AlsoSelect(rule.pattern);
    rules.push_back(std::move(rule));
    return absl::OkStatus();
  };
}

Setter AppendSpan(std::vector<SpanRule>& spans) {
  return [&spans](const std::string& text) -> absl::Status {
    ASSIGN_OR_RETURN(SpanRule span, ParseSpanRule(text));
    if (std::ranges::count(spans, span.name, &SpanRule::name) == 0)
      spans.push_back(std::move(span));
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
      RecordingOption("--function", AppendText(selection.functions)),
      RecordingOption("--exclude", AppendText(selection.excluded)),
      RecordingOption("--module", AppendModule(selection)),
      RecordingOption("--every", AppendEveryRule(options.arming.plan.every)),
      RecordingOption("--count-only", SetFlag(options.arming.plan.count_only)),
      RecordingOption("--paths", SetFlag(options.arming.plan.counts_paths)),
      RecordingOption("--probes",
                      SetChoice<Probes>(options.arming.plan.probes, {{"auto", Probes::kAuto},
                                                                     {"kernel", Probes::kKernel},
                                                                     {"patch", Probes::kPatch},
                                                                     {"none", Probes::kNone}})),
      RecordingOption("--returns", SetChoice<Returns>(options.arming.plan.returns,
                                                      {{"auto", Returns::kAuto},
                                                       {"ret", Returns::kRetSites},
                                                       {"uretprobe", Returns::kUretprobes}})),
      RecordingOption(
          "--links", SetChoice<LinkKind>(options.programs.links, {{"auto", LinkKind::kSession},
                                                                  {"multi", LinkKind::kMulti},
                                                                  {"perf", LinkKind::kPerfEvent}})),
      RecordingOption("--max-sites", SetCount(options.arming.max_sites, 1)),
      RecordingOption("--debug-file", AppendDebugFile(options.arming.debug_files)),
      RecordingOption("--keep", AppendText(options.arming.plan.kept)),
      RecordingOption("--args", SetFlag(options.arming.plan.records_all_values)),
      RecordingOption(
          "--arg", AppendWatchingRule(options.arming.plan.arguments, ParseArgumentRule, selection)),
      RecordingOption("--usdt", AppendText(options.arming.plan.usdt)),
      RecordingOption("--span", AppendSpan(options.arming.plan.spans)),
      RecordingOption("--strength", SetParsed(thinning.strength, ParseStrength)),
      RecordingOption("--projection", SetCount(thinning.deepest_level, 0)),
      RecordingOption("--static-baseline", SetCount(thinning.constant_instructions, 1)),
      RecordingOption("--dynamic-baseline", SetCount(thinning.frequent_calls, 1)),
      RecordingOption("--sampling-control", SetCount(thinning.timed_calls, 1)),
      RecordingOption("--prior", SetParsed(thinning.prior, ReadPrior)),
      RecordingOption("--changed-since", AppendOldBuild(thinning.old_builds)),
      RecordingOption("--from-history", TakeFromHistory(thinning)),
  };
}

std::vector<Option> RecordingOptions(RecordOptions& options) {
  ScopeOptions& scope = options.scope;
  std::vector<Option> all = {
      RecordingOption("--pid", AppendIds(scope.pids)),
      RecordingOption("--children", SetFlag(scope.children)),
      RecordingOption("--cgroup", SetText(scope.cgroup)),
      RecordingOption("--unit", SetText(scope.unit)),
      RecordingOption("--all", SetFlag(scope.system_wide)),
      RecordingOption("--force", SetFlag(scope.force)),
      RecordingOption("--no-follow", SetFlag(options.programs.follows_forks, false)),
  };
  std::ranges::move(PlanningOptions(options), std::back_inserter(all));
  all.insert(
      all.end(),
      {
          RecordingOption("--budget", SetParsed(options.budget.share, ParseBudget)),
          RecordingOption("--skip-hot", AddHotFunctions(options.arming.plan.known_hot)),
          RecordingOption("--sample-rate",
                          [&options](const std::string& text) {
                            options.sample_rate_is_given = true;
                            return SetParsed(options.arming.sample_period_ns,
                                             ParseSamplePeriod)(text);
                          }),
          RecordingOption("--sample-event", SetParsed(options.arming.sample_event, FindPerfEvent)),
          RecordingOption("--no-stacks", SetFlag(options.programs.copies_stacks, false)),
          RecordingOption("--no-waits", SetFlag(options.programs.records_waits, false)),
          RecordingOption("--jitter", SetFlag(options.programs.jitter)),
          RecordingOption("--count-all", SetFlag(options.counts_all)),
          RecordingOption("--exact", SetFlag(options.exact)),
          RecordingOption("--depth", SetCount(options.programs.max_depth, 1)),
          RecordingOption("--min-duration",
                          SetParsed(options.output.min_duration_ns, ParseDurationNs)),
          RecordingOption("--no-events", SetFlag(options.output.keeps_calls, false)),
          RecordingOption("--duration", SetParsed(options.duration_ns, ParseDurationNs)),
          RecordingOption("--output", SetText(options.output.path)),
          RecordingOption("--rotate-size", SetParsed(options.output.rotation.bytes, ParseBytes)),
          RecordingOption("--rotate-time",
                          SetParsed(options.output.rotation.duration_ns, ParseInterval)),
          RecordingOption("--rotate-keep", SetCount(options.output.rotation.files_kept, 1)),
          RecordingOption("--snapshot-over",
                          AppendWatchingRule(options.arming.plan.snapshots, ParseSnapshotRule,
                                             options.arming.plan.selection)),
          RecordingOption("--snapshot-gap",
                          SetParsed(options.output.snapshots.least_gap_ns, ParseInterval)),
          RecordingOption("--snapshot-keep", SetCount(options.output.snapshots.files_kept, 1)),
          RecordingOption("--ready-file", SetText(options.ready_file)),
          RecordingOption("--strict", SetFlag(options.strict)),
          RecordingOption("--as-root", SetFlag(options.as_root)),
          RecordingOption("--env", AppendVariable(options.environment)),
          RecordingOption("--buffer-size", SetParsed(options.programs.ring_bytes, ParseRingBytes)),
          RecordingOption("--max-contexts",
                          SetParsed(options.programs.max_contexts, ParseMaxContexts)),
      });
  return all;
}

std::vector<Option> RepeatedRecording::Options() {
  std::vector<Option> options = {{"--timeout", "TIME", "Fail if one run takes longer",
                                  SetParsed(recorder_.timeout_ns, ParseDurationNs)},
                                 {"-q,--quiet", "", "Print no progress", SetFlag(quiet_)}};
  const std::string rate_help = absl::StrCat("Clock samples for each second of CPU time (",
                                             kRepeatedSampleRate, "); 0 for none");
  for (Option& option : WithHelp(RecordingOptions(checked_), "--sample-rate", rate_help)) {
    if (option.Has(kForSingleRuns)) continue;
    option.set = [this, original = option](const std::string& value) {
      recorder_.recording.push_back(original.LongName() +
                                    (original.value_name.empty() ? "" : "=" + value));
      return original.Has(kReadsFiles) ? absl::OkStatus() : original.set(value);
    };
    options.push_back(std::move(option));
  }
  return options;
}

bool RepeatedRecording::CanSampleStacks() const {
  return checked_.arming.sample_period_ns > 0 && checked_.programs.copies_stacks &&
         CheckClockSamples().ok();
}

bool RepeatedRecording::CanCountAll() const {
  ProgramOptions programs = checked_.programs;
  programs.patches = !WhyOptionsRuleOutPatches(checked_);
  return MayBeSparse(programs);
}

absl::StatusOr<ChildRecorder> RepeatedRecording::MakeRecorder() const {
  RETURN_IF_ERROR(CheckPrivileges());
  ChildRecorder::Options options = recorder_;
  options.warning = PrintWarning;
  options.recording.insert(options.recording.begin(),
                           absl::StrCat("--sample-rate=", kRepeatedSampleRate));
  return ChildRecorder::Create(std::move(options));
}

std::function<void(absl::string_view)> RepeatedRecording::Progress() const {
  return [quiet = quiet_](absl::string_view message) {
    if (!quiet) PrintMessage(message);
  };
}

}  // namespace tracer
