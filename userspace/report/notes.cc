#include "report/notes.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/files.h"
#include "base/text.h"
#include "base/units.h"
#include "binary/demangle.h"

namespace tracer {
namespace {

constexpr size_t kMostReasons = 3;

// Those with most samples first. Nothing if there is none.
std::optional<std::string> NameFunctions(const Profile& profile,
                                         bool (*is_meant)(const FunctionInfo&)) {
  std::vector<uint64_t> samples(profile.functions.size());
  for (const ContextSamples& row : profile.samples.by_context) samples[row.function] += row.count;
  std::vector<FunctionId> ids;
  for (FunctionId id = 0; id < samples.size(); ++id) {
    if (is_meant(profile.functions[id])) ids.push_back(id);
  }
  if (ids.empty()) return std::nullopt;
  std::ranges::stable_sort(ids, std::greater(), [&](FunctionId id) { return samples[id]; });
  std::vector<std::string> names;
  names.reserve(ids.size());
  for (const FunctionId id : ids) names.push_back(BriefName(profile.functions[id].name));
  return FirstFew(std::move(names));
}

void NoteHotFunctions(const Profile& profile, std::vector<std::string>& notes) {
  using Function = const FunctionInfo&;
  if (const auto names =
          NameFunctions(profile, [](Function of) { return of.throttled_at_ns.has_value(); })) {
    const bool could_be_counted = std::ranges::any_of(
        profile.functions, [](Function of) { return of.throttled_at_ns && of.sparse_since_ns; });
    notes.push_back(absl::StrCat(
        "Throttled ", *names,
        ": called too often to trace within the budget, so calls were counted only at "
        "first, if at all. To trace them exactly, use --keep NAME, or --exact for all.",
        could_be_counted ? " To count those with patches, use --count-all." : ""));
  }
  if (const auto names = NameFunctions(
          profile, [](Function of) { return of.sparse_since_ns && !of.throttled_at_ns; })) {
    notes.push_back(absl::StrCat(
        "Timed only some calls of ", *names,
        ", to stay within the budget. All were counted, but shares by caller, thread or process "
        "are rough. To time all, use --keep NAME."));
  }
}

void NoteModuleWithoutProbes(const Profile& profile, const ProfileFigures& figures,
                             std::vector<std::string>& notes) {
  std::vector<uint64_t> cpu_ns(profile.modules.size());
  std::vector<bool> has_probes(profile.modules.size());
  for (FunctionId id = 0; id < profile.functions.size(); ++id) {
    const FunctionInfo& function = profile.functions[id];
    cpu_ns[function.module] += figures.functions[id].cpu.ns.value_or(0);
    if (!function.unprobed) has_probes[function.module] = true;
  }
  for (size_t module = 0; module < cpu_ns.size(); ++module) {
    const std::string& path = profile.modules[module].path;
    if (has_probes[module] || path.starts_with('[') || cpu_ns[module] <= figures.total_cpu_ns / 3)
      continue;
    notes.push_back(absl::StrCat(FormatShare(cpu_ns[module], figures.total_cpu_ns),
                                 " of the CPU time is in ", FileName(path),
                                 ", which has no probes. To count and time its functions, use -m ",
                                 ShellWord(FileName(path)), "."));
  }
}

void NoteMissingStacks(const ClockSamples& samples, std::vector<std::string>& notes) {
  // A few are in every run, as from within an exec.
  constexpr uint64_t kFewest = 10;
  constexpr uint64_t kLeastShare = 20;
  const uint64_t all = samples.stacks.CountAll() + samples.stackless;
  const uint64_t least = std::max(kFewest, all / kLeastShare);
  if (const uint64_t cut = all - samples.stackless - samples.stacks.CountWhole(); cut >= least) {
    notes.push_back(absl::StrCat(
        FormatShare(cut, all),
        " of the stacks were cut short, so their outer callers lack that time. The usual causes "
        "are code without unwind tables, coroutines, and very deep stacks."));
  }
  if (samples.stackless >= least) {
    notes.push_back(
        absl::StrCat(FormatShare(samples.stackless, all),
                     " of the samples lost their stacks for want of room; lower --sample-rate."));
  }
  if (samples.event.lost > 0) {
    notes.push_back(absl::StrCat("The samples of ", FormatCount(samples.event.lost), " ",
                                 samples.event.name,
                                 " were lost for want of room; lower --sample-rate."));
  }
}

std::optional<std::string> NoteOnCostOfArming(const RunInfo& run) {
  constexpr uint64_t kLeastNs = 50'000'000;
  if (run.arming_overhead_ns < kLeastNs) return std::nullopt;
  return absl::StrCat("Before the recording, arming took ", FormatDuration(run.arming_ns),
                      " and cost the target about ", FormatDuration(run.arming_overhead_ns), ".");
}

}  // namespace

std::vector<std::string> NotesOnLosses(const Losses& losses) {
  std::vector<std::string> notes;
  const auto note = [&notes](uint64_t count, absl::string_view what) {
    if (count > 0) notes.push_back(absl::StrCat(Counted(count, "call"), " ", what));
  };
  note(losses.ring_full,
       "left no record because the ring buffer overflowed. Counts and totals are whole, but not "
       "percentiles or 'dump'; raise --buffer-size or use --every.");
  note(losses.frames_full, "lost their times because too many were in progress; use --depth.");
  note(losses.uretprobe_depth,
       "lost their times because the kernel nests only 64 uretprobes; use --returns auto.");
  note(losses.uncounted, "were lost altogether for want of kernel memory, so counts are too low.");
  note(losses.values, "lost their arguments or result because the ring buffer overflowed.");
  if (losses.events > 0) {
    notes.push_back(absl::StrCat(Counted(losses.events, "hit"),
                                 " of USDT probes left no event and made no span, because the ring "
                                 "buffer overflowed; raise --buffer-size."));
  }
  note(losses.contexts_full,
       "came after the call tree was full, so only their direct callers are known; raise "
       "--max-contexts.");
  return notes;
}

std::vector<std::string> NotesOnSkipped(const Profile& profile) {
  std::vector<std::string> notes;
  std::map<absl::string_view, std::vector<const SkippedFunction*>> by_reason;
  for (const SkippedFunction& function : profile.skipped)
    by_reason[function.reason].push_back(&function);
  size_t left = profile.skipped.size();
  std::vector<std::pair<absl::string_view, std::vector<const SkippedFunction*>>> commonest(
      by_reason.begin(), by_reason.end());
  std::ranges::stable_sort(commonest, std::greater(),
                           [](const auto& entry) { return entry.second.size(); });
  commonest.resize(std::min(commonest.size(), kMostReasons));
  for (const auto& [reason, functions] : commonest) {
    std::vector<std::string> names;
    for (const SkippedFunction* function : functions) {
      names.push_back(BriefName(function->name));
    }
    notes.push_back(absl::StrCat("Skipped ", FirstFew(std::move(names)), ": ", reason, "."));
    left -= functions.size();
  }
  if (left > 0) {
    notes.push_back(absl::StrCat("Skipped ", Counted(left, "other function"),
                                 "; 'tracer report --format json' lists all."));
  }
  return notes;
}

std::string NoteOnArmingGaps(const ArmingGaps& gaps) {
  std::vector<std::string> causes;
  if (gaps.processes > 0) causes.push_back(Counted(gaps.processes, "process"));
  if (gaps.execs > 0) causes.push_back(Counted(gaps.execs, "exec"));
  if (gaps.library_changes > 0) causes.push_back(Counted(gaps.library_changes, "library change"));
  return absl::StrCat("Probes were armed late for ", absl::StrJoin(causes, ", "),
                      gaps.longest_ns > 0
                          ? absl::StrCat(" (after up to ", FormatDuration(gaps.longest_ns), ")")
                          : "",
                      ", so calls in that gap were missed.");
}

std::optional<std::string> NoteOnExceededBudget(const Profile& profile) {
  const RunInfo& run = profile.run;
  if (run.budget_ns == 0 || run.overhead_ns <= run.budget_ns) return std::nullopt;
  // Watching a switch of threads costs some microseconds, whatever is probed.
  constexpr uint64_t kLeastCostOfWaitNs = 2'000;
  uint64_t waits = 0;
  for (const WaitFigures& group : ComputeWaitFigures(profile.samples.waits)) waits += group.count;
  const bool waited_often = waits * kLeastCostOfWaitNs > run.overhead_ns / 10;
  return absl::StrCat(
      "The budget was exceeded by ", FormatDuration(run.overhead_ns - run.budget_ns),
      ": tracing cost ", FormatDuration(run.overhead_ns), ", and ", FormatDuration(run.budget_ns),
      " was allowed. Fewer functions cost less",
      waited_often
          ? absl::StrCat(", but watching its ", FormatCount(waits), " waits has a cost too.")
          : ".");
}

std::optional<std::string> NoteOnUnstoredCalls(const RunInfo& run) {
  for (const std::string& option : run.options) {
    if (option.starts_with("--min-duration="))
      return absl::StrCat("It was recorded with ", option, ", so shorter calls are left out.");
  }
  return std::nullopt;
}

std::vector<std::string> NotesOnLostCalls(const Profile& profile) {
  std::vector<std::string> notes;
  if (!profile.run.complete) {
    notes.emplace_back("This trace is incomplete: it is still being written, or was cut short.");
  }
  std::ranges::move(NotesOnLosses(profile.losses), std::back_inserter(notes));
  if (profile.gaps.total() > 0) notes.push_back(NoteOnArmingGaps(profile.gaps));
  return notes;
}

std::vector<std::string> NotesOnMissedCalls(const Profile& profile) {
  std::vector<std::string> notes = NotesOnLostCalls(profile);
  NoteHotFunctions(profile, notes);
  std::ranges::move(NotesOnSkipped(profile), std::back_inserter(notes));
  return notes;
}

std::vector<std::string> NotesOnOmissions(const Profile& profile) {
  std::vector<std::string> notes = NotesOnMissedCalls(profile);
  uint64_t unfinished = 0;
  for (const auto& [id, tally] : profile.measured.contexts) unfinished += tally.unfinished_calls;
  if (unfinished > 0) {
    notes.push_back(absl::StrCat(Counted(unfinished, "call"), " had not returned when the ",
                                 profile.run.exit_code ? "thread" : "recording", " ended."));
  }
  notes.insert(notes.end(), profile.run.notes.begin(), profile.run.notes.end());
  return notes;
}

std::vector<std::string> NotesOnReport(const Profile& profile, const ProfileFigures& figures) {
  std::vector<std::string> notes = NotesOnOmissions(profile);
  if (profile.samples.heap.runs > 0)
    notes.emplace_back("This trace is of the heap, which 'tracer heap --trace' shows.");
  else if (!profile.run.scope.empty() && profile.contexts.empty() && figures.total_cpu_ns == 0)
    notes.emplace_back(
        "The target was idle, or blocked all the time. Calls and waits that began before the "
        "attach are not seen; /proc/PID/task/*/wchan shows where it is blocked.");
  if (std::optional<std::string> note = NoteOnExceededBudget(profile))
    notes.push_back(*std::move(note));
  if (std::optional<std::string> note = NoteOnCostOfArming(profile.run))
    notes.push_back(*std::move(note));
  NoteMissingStacks(profile.samples, notes);
  if (profile.CountProbed() > 0 && HasEnoughSamples(profile))
    NoteModuleWithoutProbes(profile, figures, notes);
  return notes;
}

}  // namespace tracer
