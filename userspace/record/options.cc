#include "record/options.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "absl/strings/match.h"
#include "base/status.h"
#include "base/text.h"
#include "os/user_files.h"
#include "probes/features.h"
#include "target/cgroups.h"

namespace tracer {
namespace {

void WarnOfIdleOptions(const RecordOptions& options, const Messages& messages) {
  const PlanOptions& plan = options.arming.plan;
  if (options.programs.jitter && plan.every.empty() && !plan.thinning.timed_calls &&
      plan.thinning.strength == 0) {
    messages.warning("--jitter does nothing without --every or --sampling-control");
  }
  if (options.output.rotation.files_kept && !options.output.rotation.is_on()) {
    messages.warning("--rotate-keep does nothing without --rotate-size or --rotate-time");
  }
  if (plan.records_all_values && !options.output.keeps_calls) {
    messages.warning("--args does nothing where single calls are not kept");
  }
  if (!plan.arguments.empty() && !options.output.keeps_calls)
    messages.warning("--arg does nothing where single calls are not kept");
  const SnapshotOptions& snapshots = options.output.snapshots;
  if (plan.snapshots.empty() && (snapshots.files_kept != SnapshotOptions().files_kept ||
                                 snapshots.least_gap_ns != SnapshotOptions().least_gap_ns))
    messages.warning("--snapshot-gap and --snapshot-keep do nothing without --snapshot-over");
  if (options.exact && options.budget.share != Budget().share) {
    messages.warning("--budget does nothing with --exact");
  }
  if (options.exact && !plan.known_hot.empty())
    messages.warning("--skip-hot does nothing with --exact");
}

bool IsSamePath(const std::string& a, const std::string& b) {
  std::error_code ignored;
  const auto plain = [&](const std::string& path) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored);
  };
  return plain(a) == plain(b);
}

// Whoever waits for it would otherwise begin too soon. One with content is not ours.
void RemoveOldReadyFile(const std::string& path) {
  UserFiles().TryAccess([&path] {
    struct stat status {};
    if (lstat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_size == 0)
      unlink(path.c_str());
  });
}

absl::Status CheckOutputs(const RecordOptions& options) {
  const UserFiles files;
  RETURN_IF_ERROR(files.CheckOutput(options.output.path));
  if (options.ready_file.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(files.CheckOutput(options.ready_file));
  if (IsSamePath(options.ready_file, options.output.path))
    return absl::InvalidArgumentError("--ready-file would replace the trace; give another path");
  return absl::OkStatus();
}

}  // namespace

std::optional<std::string> WhyOptionsRuleOutPatches(const RecordOptions& options) {
  const PlanOptions& plan = options.arming.plan;
  if (plan.probes == Probes::kKernel) return "--probes kernel was given";
  if (plan.probes == Probes::kNone) return "--probes none was given";
  if (plan.counts_paths) return "--paths needs probes on its branches";
  if (plan.returns == Returns::kUretprobes) return "--returns uretprobe was given";
  if (plan.probes == Probes::kAuto && !options.programs.follows_forks)
    return "with --no-follow, children would add to the counts of its stubs";
  return std::nullopt;
}

absl::Status CheckOptionsAgree(const RecordOptions& options) {
  const PlanOptions& plan = options.arming.plan;
  const ScopeOptions& scope = options.scope;
  const bool attaches =
      !scope.pids.empty() || !scope.cgroup.empty() || !scope.unit.empty() || scope.system_wide;
  if (plan.probes == Probes::kPatch && attaches) {
    return absl::InvalidArgumentError(
        "a running process is never patched; launch the command under tracer, or leave out "
        "--probes patch");
  }
  if (const auto why = WhyOptionsRuleOutPatches(options); why && plan.probes == Probes::kPatch)
    return absl::InvalidArgumentError(absl::StrCat("--probes patch cannot be used, since ", *why));
  if ((plan.probes_nothing() && scope.system_wide) ||
      (plan.probes == Probes::kNone && plan.counts_paths))
    return absl::InvalidArgumentError("-a and --paths need probes; leave out --probes none");
  const bool rotates = options.output.rotation.is_on();
  if (std::error_code ignored; rotates && std::filesystem::is_other(options.output.path, ignored))
    return absl::InvalidArgumentError("a device or a pipe cannot be rotated; give -o a file");
  if (std::error_code ignored;
      !plan.snapshots.empty() &&
      (rotates || std::filesystem::is_other(options.output.path, ignored))) {
    return absl::InvalidArgumentError(
        "--snapshot-over names its files after the output; give -o a file, and leave out the "
        "--rotate options");
  }
  if (!plan.snapshots.empty() && !options.output.keeps_calls) {
    return absl::InvalidArgumentError(
        "a snapshot is made of single calls and waits; leave out --no-events");
  }
  for (const SnapshotRule& rule : plan.snapshots) {
    const auto matches = [&rule](const SpanRule& span) {
      return MatchesAny(rule.pattern, {span.name});
    };
    if (absl::StrContains(rule.pattern, "..") && std::ranges::none_of(plan.spans, matches)) {
      return absl::InvalidArgumentError(absl::StrCat(
          "--snapshot-over '", rule.pattern, "' matches no span; name it just as in --span"));
    }
  }
  if (plan.probes_nothing() && !(plan.snapshots.empty() && plan.arguments.empty())) {
    return absl::InvalidArgumentError(
        "--arg and --snapshot-over need probes; leave out --probes none");
  }
  if (!options.environment.empty() && options.scope.command.empty())
    return absl::InvalidArgumentError("--env cannot change a running process; leave it out");
  if (plan.counts_paths && plan.selection.functions.empty())
    return absl::InvalidArgumentError(
        "paths cost a probe on each branch; name the functions with -f");
  if (plan.counts_paths && (plan.count_only || options.programs.max_depth > 0 || rotates)) {
    return absl::InvalidArgumentError(
        "paths need every call from start to end, in one file; leave out --count-only, --depth and "
        "the --rotate options");
  }
  return absl::OkStatus();
}

absl::StatusOr<RecordOptions> SettleOptions(RecordOptions options, const Scope& scope,
                                            const Messages& messages) {
  WarnOfIdleOptions(options, messages);
  ProgramOptions& programs = options.programs;
  ArmingOptions& arming = options.arming;
  ASSIGN_OR_RETURN(const LinkKind best, BestLinkKind());
  programs.links = std::min(programs.links, best);
  programs.uretprobes_may_nest_deeply = arming.plan.returns == Returns::kUretprobes;
  programs.system_wide = options.scope.system_wide;
  programs.holds = !options.scope.command.empty();
  programs.cgroup_id = scope.cgroup.empty() ? 0 : CgroupId(scope.cgroup);
  programs.governed = !options.exact;
  programs.counts_paths = arming.plan.counts_paths;
  programs.patches = programs.holds && !WhyOptionsRuleOutPatches(options);
  programs.records_values =
      arming.plan.records_all_values || !arming.plan.arguments.empty() || arming.plan.has_events();
  programs.reads_floats = arming.plan.has_events() ||
                          std::ranges::any_of(arming.plan.arguments, [](const ArgumentRule& rule) {
                            return rule.type.kind == ValueType::Kind::kFloat;
                          });
  // A record of a wait costs the target and us some microseconds, which must be a small part of
  // this.
  constexpr double kBudgetPerWaitNs = 200'000;
  programs.wait_spacing_ns = static_cast<uint32_t>(
      std::min(kBudgetPerWaitNs / (options.exact ? 1 : options.budget.share), 1e9));
  options.output.snapshots.is_on = !arming.plan.snapshots.empty();
  if (arming.plan.probes == Probes::kNone && !programs.heap) {
    const Selection& selection = arming.plan.selection;
    if (!selection.functions.empty() || !selection.modules.empty() || options.exact ||
        options.counts_all || arming.plan.records_all_values)
      messages.progress(
          "with --probes none, all code is sampled, and options for probes do nothing");
    if (arming.sample_period_ns == 0 && !arming.sample_event && !programs.records_waits &&
        !arming.plan.has_events())
      messages.warning("with --probes none and --sample-rate 0, only processes are recorded");
  } else if (options.counts_all && !options.exact && !MayBeSparse(programs)) {
    messages.warning(
        "--count-all does nothing for a running process, or with --probes kernel, --depth or "
        "--no-follow; --exact counts all calls there");
  }
  if (programs.system_wide) arming.plan.selection.modules = scope.files;

  if (programs.links == LinkKind::kPerfEvent) RETURN_IF_ERROR(CheckPerfEventProbes());
  if (const absl::Status sampling =
          arming.sample_period_ns == 0 ? absl::OkStatus() : CheckClockSamples();
      !sampling.ok()) {
    messages.warning(sampling.message());
    arming.sample_period_ns = 0;
  }
  if (arming.sample_event && arming.sample_event->IsClock()) arming.sample_event.reset();
  if (arming.sample_event) RETURN_IF_ERROR(CheckPerfEvent(*arming.sample_event));
  programs.samples_event = arming.sample_event.has_value();
  programs.copies_stacks &= arming.sample_period_ns > 0 || programs.samples_event ||
                            programs.records_waits || programs.heap;
  RETURN_IF_ERROR(CheckOutputs(options));
  RemoveOldReadyFile(options.ready_file);
  return options;
}

std::optional<std::string> FitSampleRate(RecordOptions& options, const TimerCosts& costs,
                                         const SwitchingLoad& load) {
  uint64_t& period_ns = options.arming.sample_period_ns;
  if (options.exact || options.sample_rate_is_given) return std::nullopt;
  const uint64_t affordable_ns = AffordableSamplePeriodNs(period_ns, costs, load, options.budget);
  if (std::exchange(period_ns, affordable_ns) == affordable_ns) return std::nullopt;
  return absl::StrCat("The clock was sampled only ", 1'000'000'000 / period_ns,
                      " times a second, since the target's threads sleep so often that more would "
                      "slow it; --sample-rate overrides that.");
}

}  // namespace tracer
