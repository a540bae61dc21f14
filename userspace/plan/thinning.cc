#include "plan/thinning.h"

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/text.h"
#include "binary/demangle.h"
#include "code/fingerprint.h"
#include "profile/figures.h"

namespace tracer {
namespace {

constexpr uint32_t kUsualCalls = 10'000;

// From 100,000 at strength 0 to 1,000 at 100.
uint32_t CallsAt(uint32_t strength) {
  return static_cast<uint32_t>(std::lround(kUsualCalls * std::pow(10, (50.0 - strength) / 50)));
}

// What an earlier trace says about the planned functions.
class Prior {
 public:
  Prior(const Profile& profile, absl::Span<const PlannedFunction> functions,
        const Module& executable)
      : profile_(profile),
        figures_(ComputeFigures(profile, Times::kLessProbeCost)),
        ids_(functions.size()) {
    absl::flat_hash_map<std::pair<absl::string_view, absl::string_view>, FunctionId> by_name;
    for (FunctionId id = 0; id < profile.functions.size(); ++id) {
      const FunctionInfo& function = profile.functions[id];
      if (figures_.functions[id].calls == 0) continue;
      by_name[{FileName(profile.modules[function.module].path), function.symbol}] = id;
      // A program may have been renamed.
      if (function.module == 0) by_name[{"", function.symbol}] = id;
    }
    for (size_t i = 0; i < functions.size(); ++i) {
      const SelectedFunction& function = functions[i].selected;
      auto found = by_name.find({FileName(function.module->path()), function.name});
      if (found == by_name.end() && function.module == &executable)
        found = by_name.find({"", function.name});
      if (found == by_name.end()) continue;
      ids_[i] = found->second;
      indexes_[found->second] = i;
    }
    for (const Edge& edge : figures_.edges) {
      callers_[edge.callee].push_back(edge.caller);
      ++callee_counts_[edge.caller];
    }
  }

  void AddEdges(std::vector<GraphNode>& graph) const {
    for (const Edge& edge : figures_.edges) {
      if (indexes_.contains(edge.caller) && indexes_.contains(edge.callee)) {
        graph[indexes_.at(edge.caller)].callees.push_back(indexes_.at(edge.callee));
      }
    }
  }

  // Nothing where it was not counted to the end.
  std::optional<uint64_t> Calls(size_t index) const {
    if (!ids_[index] || profile_.functions[*ids_[index]].throttled_at_ns) return std::nullopt;
    return figures_.functions[*ids_[index]].calls;
  }

  bool IsFrequentAndConstant(size_t index, uint64_t frequent_calls) const {
    if (!ids_[index] || Calls(index).value_or(UINT64_MAX) <= frequent_calls) return false;
    const auto found = profile_.measured.durations.find(*ids_[index]);
    if (found == profile_.measured.durations.end()) return false;
    const Histogram& durations = found->second;
    return (durations.Percentile(75) - durations.Percentile(25)) * 20 <= durations.Percentile(50);
  }

  // Its only caller calls nothing else, calls it once, and does next to nothing itself.
  bool IsWrapped(size_t index) const {
    const auto callers = ids_[index] ? callers_.find(*ids_[index]) : callers_.end();
    if (callers == callers_.end() || callers->second.size() != 1 || !Calls(index)) return false;
    const FunctionId caller = callers->second[0];
    const Figures& outer = figures_.functions[caller];
    return indexes_.contains(caller) && profile_.functions[caller].name != "main" &&
           callee_counts_.at(caller) == 1 && outer.calls == Calls(index) &&
           outer.exclusive.ns.value_or(0) * 10 < outer.inclusive.ns.value_or(0);
  }

 private:
  const Profile& profile_;
  const ProfileFigures figures_;
  std::vector<std::optional<FunctionId>> ids_;
  absl::flat_hash_map<FunctionId, size_t> indexes_;
  absl::flat_hash_map<FunctionId, std::vector<FunctionId>> callers_;
  absl::flat_hash_map<FunctionId, int> callee_counts_;
};

// Compares functions with those of earlier builds.
class OldBuilds {
 public:
  OldBuilds(const Thinning& thinning, const Module& executable)
      : builds_(thinning.old_builds), executable_(executable) {}

  // Nothing if there is no earlier build of its module.
  std::optional<bool> HasChanged(const PlannedFunction& function, uint64_t fingerprint) {
    const Module& module = *function.selected.module;
    const auto [old, is_new] = of_module_.try_emplace(&module);
    if (is_new) old->second = BuildOf(module);
    if (old->second == nullptr) return std::nullopt;
    const auto found = old->second->functions.find(Spellings(function.selected.name).back());
    return found == old->second->functions.end() ||
           std::ranges::count(found->second, fingerprint) == 0;
  }

 private:
  const BuildFingerprints* BuildOf(const Module& module) const {
    const std::vector<std::string> names = module.Spellings();
    auto found = std::ranges::find_if(builds_, [&names](const BuildFingerprints& old) {
      return std::ranges::find_first_of(names, old.module_names) != names.end();
    });
    // A program may have been renamed.
    if (found == builds_.end() && &module == &executable_) {
      found = std::ranges::find(builds_, true, &BuildFingerprints::is_program);
    }
    return found == builds_.end() ? nullptr : &*found;
  }

  const std::vector<BuildFingerprints>& builds_;
  const Module& executable_;
  absl::flat_hash_map<const Module*, const BuildFingerprints*> of_module_;
};

class Thinner {
 public:
  Thinner(Thinning rules, const Module& executable, absl::Span<const PlannedFunction> functions,
          absl::Span<const BodySummary> bodies)
      : rules_(std::move(rules)), bodies_(bodies), old_builds_(rules_, executable) {
    std::vector<GraphNode> graph = BuildStaticGraph(functions, bodies);
    constant_sizes_ = ComputeConstantSizes(graph);
    if (rules_.prior) prior_.emplace(*rules_.prior, functions, executable).AddEdges(graph);
    const auto* main = std::ranges::find(
        functions, "main", [](const auto& function) { return function.selected.name; });
    levels_ = ComputeLevels(
        graph, main == functions.end() ? std::nullopt : std::optional(main - functions.begin()));
    ApplyStrength();
  }

  // The reason to drop it, or else nothing.
  std::optional<std::string> Decide(size_t index, PlannedFunction& function) {
    const std::optional<bool> changed =
        old_builds_.HasChanged(function, bodies_[index].fingerprint);
    if (changed == true || function.named || function.is_kept() ||
        function.selected.name == "main") {
      function.why = changed == true ? "changed" : "always kept";
      return std::nullopt;
    }
    if (std::optional<std::string> reason = WhyDrop(index, changed.has_value())) return reason;
    function.why = absl::StrCat("level ", levels_[index]);
    if (rules_.timed_calls && function.every == 1) ChooseEvery(index, function);
    return std::nullopt;
  }

 private:
  bool HasRules() const {
    return rules_.deepest_level || rules_.constant_instructions || rules_.frequent_calls ||
           rules_.timed_calls;
  }

  void ApplyStrength() {
    const auto by_default = [](std::optional<uint32_t>& rule, uint32_t value) {
      rule = rule.value_or(value);
    };
    if (const uint32_t strength = rules_.strength; strength > 0) {
      std::vector<uint32_t> sorted = levels_;
      std::ranges::sort(sorted);
      by_default(rules_.deepest_level, sorted[(sorted.size() - 1) * (100 - strength) / 100]);
      by_default(rules_.constant_instructions, 4 * strength);
      by_default(rules_.frequent_calls, CallsAt(strength));
      by_default(rules_.timed_calls, CallsAt(strength));
    }
    if (prior_ && !HasRules()) rules_.frequent_calls = kUsualCalls;
  }

  std::optional<std::string> WhyDrop(size_t index, bool unchanged) const {
    if (unchanged && !HasRules()) return "diff tracing: its instructions have not changed";
    if (rules_.deepest_level && levels_[index] > *rules_.deepest_level) {
      return absl::StrCat("call graph projection: it lies deeper than level ",
                          *rules_.deepest_level);
    }
    if (rules_.constant_instructions && constant_sizes_[index] &&
        constant_sizes_[index] <= rules_.constant_instructions) {
      return "static baseline: its code takes constant time";
    }
    if (!prior_ || !rules_.frequent_calls) return std::nullopt;
    if (prior_->IsFrequentAndConstant(index, *rules_.frequent_calls)) {
      return "dynamic baseline: it was frequent, and took about the same time in each call";
    }
    if (prior_->IsWrapped(index)) return "dynamic baseline: its only caller merely wraps it";
    return std::nullopt;
  }

  void ChooseEvery(size_t index, PlannedFunction& function) const {
    // Without a count, take calls to double with each level.
    constexpr uint32_t kMostDoublings = 24;
    const std::optional<uint64_t> counted = prior_ ? prior_->Calls(index) : std::nullopt;
    const uint64_t calls =
        counted.value_or(uint64_t{1} << std::min(levels_[index], kMostDoublings));
    function.every = std::clamp<uint64_t>(calls / *rules_.timed_calls, 1, UINT32_MAX);
    if (function.every == 1) return;
    absl::StrAppend(&function.why, ", sampling control: every ", function.every,
                    counted ? absl::StrCat(" of ", Counted(calls, "call")) : "");
  }

  Thinning rules_;
  absl::Span<const BodySummary> bodies_;
  OldBuilds old_builds_;
  std::optional<Prior> prior_;
  std::vector<std::optional<uint64_t>> constant_sizes_;
  std::vector<uint32_t> levels_;
};

}  // namespace

std::vector<std::string> FindHotFunctions(const Profile& profile) {
  constexpr uint64_t kMuchIsOneIn = 100;
  const ProfileFigures figures = ComputeFigures(profile, Times::kLessProbeCost);
  std::vector<std::string> names;
  for (FunctionId id = 0; id < profile.functions.size(); ++id) {
    const Figures& measured = figures.functions[id];
    const uint64_t cost_ns = measured.calls * figures.costs[id].total_ns;
    if (profile.functions[id].has_unseen_calls() ||
        cost_ns > std::max(measured.exclusive.ns.value_or(0), figures.total_ns / kMuchIsOneIn)) {
      names.push_back(Spellings(profile.functions[id].symbol).back());
    }
  }
  return names;
}

bool HasAnyRule(const Thinning& thinning) {
  return thinning.strength > 0 || thinning.deepest_level || thinning.constant_instructions ||
         thinning.timed_calls || thinning.prior || !thinning.old_builds.empty();
}

void Thin(const Thinning& thinning, const Module& executable, absl::Span<const BodySummary> bodies,
          ProbePlan& plan) {
  if (plan.functions.empty() || !HasAnyRule(thinning)) return;
  Thinner thinner(thinning, executable, plan.functions, bodies);
  std::vector<PlannedFunction> kept;
  for (size_t i = 0; i < plan.functions.size(); ++i) {
    if (std::optional<std::string> reason = thinner.Decide(i, plan.functions[i])) {
      plan.skipped.push_back({plan.functions[i].selected, *std::move(reason)});
    } else {
      kept.push_back(std::move(plan.functions[i]));
    }
  }
  plan.functions = std::move(kept);
}

}  // namespace tracer
