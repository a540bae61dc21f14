#include "plan/planner.h"

#include <algorithm>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "base/files.h"
#include "base/status.h"
#include "base/text.h"
#include "binary/demangle.h"
#include "code/split_stack.h"
#include "code/thunks.h"
#include "plan/callees.h"
#include "plan/tail_calls.h"
#include "plan/uretprobe_safety.h"
#include "x86/platform.h"

namespace tracer {
namespace {

constexpr absl::string_view kNamesRemedy =
    "install its debug package, give --debug-file, or use an unstripped build";

absl::Status CheckKind(const SelectedFunction& function) {
  if (function.module->IsGo() &&
      function.module->symbols().FindFunction(kMarkOfGoRegisterAbi) == nullptr) {
    return absl::FailedPreconditionError("its Go is too old; build it with Go 1.17 or later");
  }
  if (function.symbol->resolver) {
    return absl::FailedPreconditionError(
        "it is an IFUNC that does not show which code it picks; select its implementations");
  }
  if (absl::StartsWith(function.name, "Builtins_")) {
    return absl::FailedPreconditionError("V8 copies its builtins, and would copy the breakpoints");
  }
  if (function.name == "__restore_rt") {
    return absl::FailedPreconditionError("unwinders recognise it by its bytes");
  }
  if (absl::StartsWith(function.name, "runtime.sigreturn")) {
    return absl::FailedPreconditionError("it is no function, but the way out of a signal handler");
  }
  // Its return address is not where a probe would look, so it would take the time of what follows.
  // The names serve for a loader that has no unwind table.
  if (function.module->unwind_table().FrameIsSetUp(function.symbol->range.start) ||
      StartsWithAny(function.name, {"_dl_runtime_resolve", "_dl_runtime_profile"})) {
    return absl::FailedPreconditionError(
        "it is no function: a jump enters it, with words already on the stack");
  }
  return absl::OkStatus();
}

bool IsTrivial(const FunctionBody& body) {
  constexpr size_t kMostInstructions = 12;
  const absl::Span<const Instruction> run = body.StraightRun(body.range().start);
  return run.size() <= kMostInstructions && run.back().flow == Flow::kReturn &&
         std::ranges::all_of(run, &Instruction::CanBeProbed);
}

bool IsNamedBy(const std::string& pattern, const SelectedFunction& function) {
  return MatchesAny(pattern, Spellings(function.name)) ||
         std::ranges::any_of(function.symbol->names, [&](absl::string_view name) {
           return name != function.name && MatchesAny(pattern, Spellings(name));
         });
}

// Decodes a function only if the facts that are known do not suffice, and then once.
class BodyOnDemand {
 public:
  explicit BodyOnDemand(const SelectedFunction& function) : function_(function) {}

  const absl::StatusOr<FunctionBody>& Get() {
    if (!body_) body_ = FunctionBody::Decode(*function_.module, function_.symbol->range.start);
    return *body_;
  }

 private:
  const SelectedFunction& function_;
  std::optional<absl::StatusOr<FunctionBody>> body_;
};

class Planner {
 public:
  Planner(const ProcessCode& code, const PlanOptions& options, const PlanLimits& limits,
          CodeFacts& facts)
      : code_(code),
        modules_(code.modules),
        options_(options),
        limits_(limits),
        facts_(facts),
        callee_finder_(modules_, facts) {}

  ProbePlan Run() {
    SelectionResult selection = Select(code_, options_.selection);
    plan_.matched = std::move(selection.matched);
    if (selection.functions.empty()) return std::move(plan_);
    why_unsafe_ = limits_.system_wide
                      ? "any process may use the file"
                      : WhyUretprobesAreUnsafe(modules_, limits_.has_seccomp_filter);
    FindSegmentManagers();
    for (const Module* module : modules_.subspan(code_.first_unwatched)) WatchStackMoves(*module);
    LeaveOutCallMachinery(selection.functions);
    for (const SelectedFunction& selected : selection.functions) {
      if (const absl::Status added = AddFunction(selected); !added.ok())
        plan_.skipped.push_back({selected, std::string(added.message())});
    }
    Thin(options_.thinning, *modules_.front(), bodies_, plan_);
    if (options_.thinning.frequent_calls && !options_.thinning.prior) {
      plan_.warnings.emplace_back("--dynamic-baseline does nothing without --prior TRACE");
    }
    const size_t sites_left = KeepWhatFits();
    const TracedFunctions traced(plan_.functions);
    MarkLeaves(traced);
    for (PlannedFunction& function : plan_.functions)
      function.callees = callee_finder_.Find(function, traced);
    MarkJumpsToTraced(traced, plan_.functions);
    AddReturnSites(modules_, traced, sites_left, facts_, plan_.functions);
    AddWarnings(selection.functions);
    return std::move(plan_);
  }

 private:
  bool Matches(const char* option, const std::string& pattern, const SelectedFunction& function) {
    if (!IsNamedBy(pattern, function)) return false;
    plan_.matched.emplace(option, pattern);
    return true;
  }

  uint32_t EveryFor(const SelectedFunction& function) {
    uint32_t general = 1;
    std::optional<uint32_t> specific;
    for (const EveryRule& rule : options_.every) {
      if (rule.pattern.empty()) {
        general = rule.every;
      } else if (Matches("--every", rule.pattern, function)) {
        specific = rule.every;
      }
    }
    return specific.value_or(general);
  }

  bool IsKept(const SelectedFunction& function) {
    return std::ranges::count_if(options_.kept, [&](const std::string& pattern) {
             return Matches("--keep", pattern, function);
           }) > 0;
  }

  Throttling ThrottlingOf(const SelectedFunction& function) {
    if (IsKept(function) || options_.counts_paths) return Throttling::kNever;
    const bool is_known_hot =
        !options_.known_hot.empty() && options_.known_hot.contains(Spellings(function.name).back());
    return is_known_hot ? Throttling::kFromStart : Throttling::kByBudget;
  }

  bool IsNamed(const SelectedFunction& function) const {
    return std::ranges::any_of(options_.selection.functions, [&](const std::string& pattern) {
      return pattern.find_first_of("*?") == std::string::npos && IsNamedBy(pattern, function);
    });
  }

  void FindSegmentManagers() {
    for (const Module* module : modules_) {
      if (std::optional<SegmentManager> manager = FindSegmentManager(*module))
        segment_managers_[module] = *std::move(manager);
    }
  }

  bool SplitsStacks() const { return !segment_managers_.empty(); }

  void WatchStackMoves(const Module& module) {
    AddStackMoves(module, FindRuntimeStackMoves(module));
    // It ends a call that left its new segment by a jump into untraced code.
    if (const auto found = segment_managers_.find(&module); found != segment_managers_.end())
      AddStackMoves(module, {{.land_address = found->second.return_address, .is_return = true}});
  }

  bool IsCallMachinery(const SelectedFunction& function) const {
    const Module& module = *function.module;
    if (ThunkAt(module, function.symbol->range.start)) return true;
    const auto manager = segment_managers_.find(&module);
    if (manager == segment_managers_.end()) return false;
    const auto body = FunctionBody::Decode(module, function.symbol->range.start);
    return body.ok() && manager->second.Includes(module, *body);
  }

  // Retpolines and __morestack are part of other functions' calls. Only a user who asked for them
  // is told so.
  void LeaveOutCallMachinery(std::vector<SelectedFunction>& selected) {
    const auto machinery = std::stable_partition(
        selected.begin(), selected.end(),
        [this](const SelectedFunction& function) { return !IsCallMachinery(function); });
    for (auto function = machinery; function != selected.end(); ++function) {
      if (machinery == selected.begin() || IsNamed(*function))
        plan_.skipped.push_back(
            {*function, "it is no function, but part of other functions' calls"});
    }
    selected.erase(machinery, selected.end());
  }

  // The kernel accepts a probe on such code, but plants no breakpoint.
  absl::Status CheckWithinReach(const Module& module, const AddressRange& function) const {
    if (module.file().ConstantsAt(function.start).empty()) {
      return absl::FailedPreconditionError(
          "it is in a writable segment, which the kernel does not probe");
    }
    for (const auto& [owner, range] : code_.replaced) {
      if (owner == &module && range.Overlaps(function))
        return absl::FailedPreconditionError(kWhyReplacedIsSkipped);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<FunctionFacts> ReadFacts(const SelectedFunction& selected, BodyOnDemand& decoded) {
    RETURN_IF_ERROR(decoded.Get().status());
    const Module& module = *selected.module;
    const FunctionBody& body = *decoded.Get();
    callee_finder_.Read(module, body);
    FunctionFacts facts{.range = body.range(),
                        .is_trivial = IsTrivial(body),
                        .entries = FindEntrySites(module, body)};
    // Goroutines have their own frames, so their switches need no probes.
    if (!module.IsGo()) facts.stack_moves = FindStackMoves(body);
    if (facts.entries.ok() && facts.entries->for_uretprobe)
      facts.is_lone_ret = body.At(facts.entries->for_uretprobe->address)->flow == Flow::kReturn;
    return facts;
  }

  absl::Status AddFunction(const SelectedFunction& selected) {
    const Module& module = *selected.module;
    RETURN_IF_ERROR(CheckKind(selected));
    BodyOnDemand body(selected);
    const auto [entry, is_new] =
        facts_.Of(module).functions.try_emplace(selected.symbol->range.start);
    if (is_new) entry->second = ReadFacts(selected, body);
    RETURN_IF_ERROR(entry->second.status());
    // A file that was rewritten meanwhile may no longer decode.
    if (HasAnyRule(options_.thinning)) RETURN_IF_ERROR(body.Get().status());
    ASSIGN_OR_RETURN(PlannedFunction function, PlanFunction(selected, *entry->second, body));
    plan_.functions.push_back(std::move(function));
    if (HasAnyRule(options_.thinning)) bodies_.push_back(SummariseBody(module, *body.Get()));
    if (!options_.thinning.old_builds.empty())
      bodies_.back().fingerprint = Fingerprint(module, *body.Get());
    return absl::OkStatus();
  }

  absl::StatusOr<PlannedFunction> PlanFunction(const SelectedFunction& selected,
                                               FunctionFacts& facts, BodyOnDemand& body) {
    const Module& module = *selected.module;
    RETURN_IF_ERROR(CheckWithinReach(module, facts.range));
    AddStackMoves(module, facts.stack_moves);
    ASSIGN_OR_RETURN(const EntrySites entries, absl::StatusOr<EntrySites>(facts.entries));
    PlannedFunction function{.selected = selected,
                             .range = facts.range,
                             .every = EveryFor(selected),
                             .throttling = ThrottlingOf(selected),
                             .trivial = facts.is_trivial,
                             .named = IsNamed(selected),
                             .entry = entries.cheapest,
                             .entry_in_new_segment = entries.in_new_segment,
                             .on_split_stack = SplitsStacks(),
                             .called_by_runtime = IsCalledByRuntime(selected)};
    // Only its frame tells a loop that passes the entry from a new call.
    if (options_.count_only && !function.entry.repeats &&
        !entries.in_new_segment.value_or(EntrySite()).repeats) {
      function.every = UINT32_MAX;
      return function;
    }
    ExitsByProbes probed;
    // Only a probe on it tells which exit a path took.
    if (options_.counts_paths) {
      RETURN_IF_ERROR(body.Get().status());
      ASSIGN_OR_RETURN(PathSites paths,
                       PathSites::Choose({module, *body.Get(), function.entry.address}));
      probed.paths = std::make_shared<const PathSites>(std::move(paths));
    } else if (entries.for_uretprobe &&
               WantsUretprobe(module, facts, body, *entries.for_uretprobe)) {
      function.entry = *entries.for_uretprobe;
      function.ending = ExitsByUretprobe();
      return function;
    }
    if (!facts.exits) {
      RETURN_IF_ERROR(body.Get().status());
      facts.exits = FindExitSites(module, *body.Get());
    }
    RETURN_IF_ERROR(facts.exits->status());
    for (const ExitSite& exit : **facts.exits) probed.exits.push_back({exit});
    function.ending = std::move(probed);
    return function;
  }

  bool WantsUretprobe(const Module& module, FunctionFacts& facts, BodyOnDemand& body,
                      const EntrySite& entry) {
    // The kernel drops the pending returns that lie below a new segment, and the target dies.
    const bool forced = options_.returns == Returns::kUretprobes && !SplitsStacks();
    if (options_.returns == Returns::kRetSites || module.IsGo()) return false;
    // Only a session can decline the uretprobe when a loop passes the entry again.
    if (!limits_.has_session_links && (!forced || entry.repeats)) return false;
    if (!why_unsafe_ && !facts.closure && body.Get().ok())
      facts.closure = facts_.Of(module).call_graph.ClosureOf(*body.Get());
    const CallClosure* closure = why_unsafe_ ? nullptr : facts.closure.value_or(nullptr);
    const bool safe = closure != nullptr && ImportsAreHarmless(*closure, modules_);
    if (safe) closures_[{&module, facts.range.start}] = closure;
    if (forced && !safe) ++risky_uretprobes_;
    // The kernel gives it to every process with a breakpoint there, and others that use a library
    // may not bear it. A lone `ret` is entry and exit in one trap.
    return forced || (safe && &module == modules_.front() && !facts.is_lone_ret);
  }

  void AddStackMoves(const Module& module, absl::Span<const StackMove> moves) {
    for (const StackMove& move : moves) {
      if (landings_.emplace(&module, move.land_address).second) {
        plan_.stack_moves.push_back({&module, move, SplitsStacks()});
      }
    }
  }

  // Prefers `main` and named functions, then large functions, which tend to take the time. Returns
  // the sites left.
  size_t KeepWhatFits() {
    const auto rank = [this](size_t index) {
      const PlannedFunction& function = plan_.functions[index];
      return std::pair(function.selected.name == "main" || function.named || function.is_kept(),
                       function.range.size());
    };
    std::vector<size_t> order(plan_.functions.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), rank);

    size_t sites_left = limits_.max_sites;
    std::vector<size_t> fitting;
    for (const size_t index : order) {
      const PlannedFunction& function = plan_.functions[index];
      if (fitting.size() == limits_.max_functions) {
        Skip(function, Counted(limits_.max_functions, "function"), "");
      } else if (function.site_count() > sites_left) {
        Skip(function, Counted(limits_.max_sites, "probe"), limits_.why_max_sites);
      } else {
        sites_left -= function.site_count();
        fitting.push_back(index);
      }
    }
    std::ranges::sort(fitting);
    std::vector<PlannedFunction> kept;
    kept.reserve(fitting.size());
    for (const size_t index : fitting) kept.push_back(std::move(plan_.functions[index]));
    plan_.functions = std::move(kept);
    return sites_left;
  }

  void Skip(const PlannedFunction& function, absl::string_view limit, absl::string_view why) {
    plan_.skipped.push_back({function.selected, absl::StrCat("it is beyond the limit of ", limit,
                                                             why, "; select fewer with -f")});
  }

  void MarkLeaves(const TracedFunctions& traced) {
    for (PlannedFunction& function : plan_.functions) {
      const Module& module = *function.selected.module;
      const auto found = closures_.find(std::pair(&module, function.range.start));
      if (found == closures_.end() || !limits_.has_session_links || function.entry.repeats)
        continue;
      const CallClosure& closure = *found->second;
      function.may_skip_frame =
          std::ranges::none_of(closure.functions,
                               [&](uint64_t callee) { return traced.Find(module, {callee}); }) &&
          std::ranges::none_of(closure.imports, [&](absl::string_view callee) {
            return traced.Find(module, {.import = callee});
          });
    }
  }

  void AddWarnings(absl::Span<const SelectedFunction> selected) {
    if (risky_uretprobes_ > 0) {
      plan_.warnings.push_back(
          absl::StrCat("--returns uretprobe may crash the target: ",
                       why_unsafe_.value_or(absl::StrCat(Counted(risky_uretprobes_, "function"),
                                                         " may unwind, switch or read the stack")),
                       "; --returns auto is safe"));
    }
    absl::flat_hash_set<const Module*> stripped;
    for (const SelectedFunction& function : selected) {
      const Module& module = *function.module;
      if (options_.selection.functions.empty() && !(code_.is_helper && module.IsSystemProgram()) &&
          module.symbols().stripped() && stripped.insert(&module).second) {
        plan_.warnings.push_back(absl::StrCat(FileName(module.path()),
                                              " is stripped, so functions are called sub_ADDRESS; ",
                                              kNamesRemedy));
      }
    }
  }

  const ProcessCode& code_;
  const absl::Span<const Module* const> modules_;
  const PlanOptions& options_;
  const PlanLimits& limits_;
  CodeFacts& facts_;
  std::optional<std::string> why_unsafe_;
  ProbePlan plan_;
  std::vector<BodySummary> bodies_;  // For Thin.
  CalleeFinder callee_finder_;
  absl::flat_hash_map<const Module*, SegmentManager> segment_managers_;
  absl::flat_hash_map<std::pair<const Module*, uint64_t>, const CallClosure*> closures_;
  absl::flat_hash_set<std::pair<const Module*, uint64_t>> landings_;
  size_t risky_uretprobes_ = 0;
};

}  // namespace

ProbePlan PlanProbes(const ProcessCode& code, const PlanOptions& options,
                     const PlanLimits& limits) {
  CodeFacts facts;
  return PlanProbes(code, options, limits, facts);
}

ProbePlan PlanProbes(const ProcessCode& code, const PlanOptions& options, const PlanLimits& limits,
                     CodeFacts& facts) {
  return Planner(code, options, limits, facts).Run();
}

absl::Status ExplainEmptyPlan(const ProbePlan& plan, const Module& executable) {
  if (!plan.skipped.empty()) {
    const UnplannedFunction& first = plan.skipped.front();
    return absl::FailedPreconditionError(
        absl::StrCat("no selected function can be probed; ", Demangle(first.selected.name), ": ",
                     first.reason, " ('tracer list' gives every reason)"));
  }
  if (executable.symbols().stripped()) {
    return absl::FailedPreconditionError(absl::StrCat(
        executable.path(), " has no function symbols because it was stripped; ", kNamesRemedy));
  }
  return absl::NotFoundError("the selection leaves no function; exclude fewer with -x");
}

}  // namespace tracer
