#include "plan/planner.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "base/files.h"
#include "base/status.h"
#include "base/text.h"
#include "binary/demangle.h"
#include "code/split_stack.h"
#include "code/thunks.h"
#include "plan/callees.h"
#include "plan/fitting.h"
#include "plan/patch_planner.h"
#include "plan/tail_calls.h"
#include "plan/uretprobe_safety.h"
#include "plan/watching.h"

namespace tracer {
namespace {

constexpr absl::string_view kNamesRemedy =
    "install its debug package, give --debug-file, or use an unstripped build";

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
  BodyOnDemand(const SelectedFunction& function, CodeFacts& facts)
      : start_(function.symbol->range.start), cache_(facts.Of(*function.module).bodies) {}

  const absl::StatusOr<FunctionBody>& Get() {
    if (body_ == nullptr) body_ = cache_.At(start_);
    return *body_;
  }

 private:
  const uint64_t start_;
  BodyCache& cache_;
  BodyCache::Body body_;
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
        callee_finder_(modules_, facts),
        watch_planner_(options, plan_) {}

  ProbePlan Run() {
    SelectionResult selection;
    if (options_.probes != Probes::kNone) selection = Select(code_, options_.selection);
    plan_.matched = std::move(selection.matched);
    for (const Module* module : modules_.subspan(code_.first_new))
      watch_planner_.AddEvents(*module);
    if (!selection.functions.empty()) AddFunctions(std::move(selection));
    watch_planner_.Finish();
    return std::move(plan_);
  }

 private:
  void AddFunctions(SelectionResult selection) {
    why_unsafe_ = limits_.system_wide
                      ? "any process may use the file"
                      : WhyUretprobesAreUnsafe(modules_, limits_.has_seccomp_filter);
    // A child's plan may lack the modules whose patches it has inherited.
    if (code_.has_stubs && !why_unsafe_) why_unsafe_ = "some of its code is patched";
    FindSegmentManagers();
    if (limits_.may_patch) patch_planner_.emplace(code_, options_, facts_);
    for (const Module* module : modules_.subspan(code_.first_unwatched)) WatchStackMoves(*module);
    LeaveOutCallMachinery(selection.functions);
    plan_.functions.reserve(selection.functions.size());
    for (const SelectedFunction& selected : selection.functions) {
      if (const absl::Status added = AddFunction(selected); !added.ok())
        plan_.skipped.push_back({selected, std::string(added.message())});
    }
    WatchTailCallees();
    Thin(options_.thinning, *modules_.front(), bodies_, plan_);
    if (options_.thinning.frequent_calls && !options_.thinning.prior) {
      plan_.warnings.emplace_back("--dynamic-baseline does nothing without --prior TRACE");
    }
    if (patch_planner_) ResolveClashes();
    const size_t sites_left = KeepWhatFits(limits_, plan_);
    const TracedFunctions traced(plan_.functions);
    MarkLeaves(traced);
    for (PlannedFunction& function : plan_.functions)
      function.callees = callee_finder_.Find(function, traced);
    MarkJumpsToTraced(traced, plan_.functions);
    AddReturnSites(ModulesWithoutPatches(), traced, sites_left, facts_, plan_.functions);
    if (patch_planner_) patch_planner_->Gather(plan_);
    AddWarnings(selection.functions);
    for (const Module* module : modules_) facts_.Of(*module).bodies.Clear();
  }

  // A call that leaves by a jump ends where that function returns, so that one needs probes too.
  void WatchTailCallees() {
    absl::flat_hash_map<const FunctionSymbol*, size_t> indexes;
    std::vector<size_t> watched;
    for (size_t i = 0; i < plan_.functions.size(); ++i) {
      indexes[plan_.functions[i].selected.symbol] = i;
      if (plan_.functions[i].is_watched) watched.push_back(i);
    }
    for (size_t next = 0; next < watched.size(); ++next) {
      for (const SelectedFunction& callee : TailCalleesOf(plan_.functions[watched[next]])) {
        const auto excludes = [&](const std::string& pattern) {
          return IsNamedBy(pattern, callee);
        };
        if (!indexes.contains(callee.symbol) &&
            (std::ranges::any_of(options_.selection.excluded, excludes) ||
             IsCallMachinery(callee) || !AddFunction(callee).ok())) {
          continue;
        }
        const size_t index =
            indexes.try_emplace(callee.symbol, plan_.functions.size() - 1).first->second;
        PlannedFunction& function = plan_.functions[index];
        function.named = true;
        if (!std::exchange(function.is_watched, true)) watched.push_back(index);
      }
    }
  }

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
      return !HasWildcard(pattern) && IsNamedBy(pattern, function);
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
    // Go's never returns, but starts its caller afresh, whose calls would seem to lie beneath it.
    if (StartsWithAny(function.name, {"runtime.morestack.", "runtime.morestack_noctxt"}) ||
        function.name == "runtime.morestack")
      return true;
    const auto manager = segment_managers_.find(&module);
    if (manager == segment_managers_.end()) return false;
    const auto body = FunctionBody::Decode(module, function.symbol->range.start);
    return body.ok() && manager->second.Includes(module, *body);
  }

  // Retpolines and the code that grows a stack are part of other functions' calls. Only a user who
  // asked for them is told so.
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

  // Return sites may lie anywhere, and must not fall into patches that this plan knows nothing of.
  // The executable stays first, or is null.
  std::vector<const Module*> ModulesWithoutPatches() const {
    std::vector<const Module*> modules(modules_.begin(), modules_.end());
    if (code_.has_stubs) std::fill_n(modules.begin(), code_.first_new, nullptr);
    const Module* latest = nullptr;
    for (const auto& [module, range] : code_.patched) {
      if (std::exchange(latest, module) != module) std::ranges::replace(modules, module, nullptr);
    }
    return modules;
  }

  absl::StatusOr<FunctionFacts> ReadFacts(const SelectedFunction& selected, BodyOnDemand& decoded) {
    RETURN_IF_ERROR(decoded.Get().status());
    const Module& module = *selected.module;
    const FunctionBody& body = *decoded.Get();
    callee_finder_.Read(module, body);
    FunctionFacts facts{.parts = body.parts(),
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
    BodyOnDemand body(selected, facts_);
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
    RETURN_IF_ERROR(CheckWithinReach(code_, module, facts.parts));
    AddStackMoves(module, facts.stack_moves);
    RETURN_IF_ERROR(facts.entries.status());
    PlannedFunction function{.selected = selected,
                             .range = facts.parts[0],
                             .every = EveryFor(selected),
                             .throttling = ThrottlingOf(selected),
                             .trivial = facts.is_trivial,
                             .named = IsNamed(selected),
                             .on_split_stack = SplitsStacks(),
                             .called_by_runtime = IsCalledByRuntime(selected)};
    watch_planner_.Watch(function);
    if (patch_planner_) {
      const absl::Status patched = UsePatches(facts, body, function);
      if (patched.ok()) return function;
      function.why_unpatched = std::string(patched.message());
    }
    RETURN_IF_ERROR(UseKernelProbes(facts, body, function));
    return function;
  }

  static absl::Status UseExits(FunctionFacts& facts, BodyOnDemand& body, ExitsByProbes probed,
                               PlannedFunction& function) {
    if (!facts.exits) {
      RETURN_IF_ERROR(body.Get().status());
      facts.exits = FindExitSites(*function.selected.module, *body.Get());
    }
    RETURN_IF_ERROR(facts.exits->status());
    for (const ExitSite& exit : **facts.exits) probed.exits.push_back({exit});
    function.ending = std::move(probed);
    return absl::OkStatus();
  }

  absl::Status UsePatches(FunctionFacts& facts, BodyOnDemand& body, PlannedFunction& function) {
    if (SplitsStacks())
      return absl::FailedPreconditionError("a split stack may have no room for a stub");
    if (!facts.stack_moves.empty()) return absl::FailedPreconditionError("it switches stacks");
    RETURN_IF_ERROR(body.Get().status());
    if (options_.count_only) {
      RETURN_IF_ERROR(patch_planner_->AddPatches(*body.Get(), {}, function));
      function.every = UINT32_MAX;
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(UseExits(facts, body, {}, function));
    return patch_planner_->AddPatches(*body.Get(), facts.exits.value().value(), function);
  }

  // The kernel probes that replace a clashing patch may clash with others in turn.
  void ResolveClashes() {
    for (std::vector<size_t> clashing; !(clashing = PatchPlanner::FindClashes(plan_)).empty();) {
      std::ranges::reverse(clashing);
      for (const size_t index : clashing) {
        PlannedFunction& function = plan_.functions[index];
        function.patches.clear();
        function.why_unpatched = "it shares code with another function";
        BodyOnDemand body(function.selected, facts_);
        FunctionFacts& facts =
            *facts_.Of(*function.selected.module).functions.at(function.range.start);
        const absl::Status probed = UseKernelProbes(facts, body, function);
        if (probed.ok()) continue;
        plan_.skipped.push_back({function.selected, std::string(probed.message())});
        plan_.functions.erase(plan_.functions.begin() + static_cast<ptrdiff_t>(index));
      }
    }
  }

  absl::Status UseKernelProbes(FunctionFacts& facts, BodyOnDemand& body,
                               PlannedFunction& function) {
    const Module& module = *function.selected.module;
    const EntrySites& entries = *facts.entries;
    const auto serves = [&function](const EntrySite& entry) {
      return entry.has_floats || !function.needs_float_arguments();
    };
    function.entry =
        serves(entries.cheapest) ? entries.cheapest : entries.earliest.value_or(entries.cheapest);
    function.entry_in_new_segment = entries.in_new_segment;
    // Only its frame tells a loop that passes the entry from a new call.
    if (options_.count_only && !function.entry.repeats &&
        !entries.in_new_segment.value_or(EntrySite()).repeats) {
      function.every = UINT32_MAX;
      return absl::OkStatus();
    }
    ExitsByProbes probed;
    // Only a probe on it tells which exit a path took.
    if (options_.counts_paths) {
      RETURN_IF_ERROR(body.Get().status());
      ASSIGN_OR_RETURN(PathSites paths,
                       PathSites::Choose({module, *body.Get(), function.entry.address}));
      probed.paths = std::make_shared<const PathSites>(std::move(paths));
    } else if (entries.for_uretprobe && serves(*entries.for_uretprobe) &&
               WantsUretprobe(module, facts, body, *entries.for_uretprobe)) {
      function.entry = *entries.for_uretprobe;
      function.ending = ExitsByUretprobe();
      return absl::OkStatus();
    }
    return UseExits(facts, body, std::move(probed), function);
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
    if (safe) closures_[{&module, facts.parts[0].start}] = closure;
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
      if (options_.selection.TakesAllOf(module, &module == modules_.front()) &&
          !(code_.is_helper && module.IsSystemProgram()) && module.symbols().stripped() &&
          stripped.insert(&module).second) {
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
  std::optional<PatchPlanner> patch_planner_;
  ProbePlan plan_;
  std::vector<BodySummary> bodies_;  // For Thin.
  CalleeFinder callee_finder_;
  WatchPlanner watch_planner_;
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
