#include "analysis/matching.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "analysis/settings.h"
#include "base/files.h"
#include "binary/demangle.h"

namespace tracer {
namespace {

// By a module's file name.
using NamesInModules = std::map<std::string, std::set<std::string>>;

NamesInModules NamesOf(absl::Span<const RunSummary> runs) {
  NamesInModules modules;
  for (const RunSummary& run : runs) {
    for (const FunctionSummary& function : run.functions) {
      modules[std::string(FileName(function.module))].insert(StableName(function.name));
    }
  }
  return modules;
}

std::string WithoutDigitsAndSigns(std::string name) {
  std::erase_if(name, [](char letter) { return !absl::ascii_isalpha(letter); });
  return name;
}

// For each module of the base that the target lacks by name: the one that took its place. That has
// the same name but for its version, or else most of the same functions.
std::map<std::string, std::string> FindRenamedModules(const NamesInModules& base,
                                                      const NamesInModules& target) {
  std::vector<std::tuple<double, std::string, std::string>> pairs;
  for (const auto& [old_name, old_functions] : base) {
    for (const auto& [new_name, new_functions] : target) {
      if (target.contains(old_name) || base.contains(new_name)) continue;
      const auto common = std::ranges::count_if(
          old_functions, [&in = new_functions](const auto& name) { return in.contains(name); });
      const double likeness =
          static_cast<double>(common) / std::min(old_functions.size(), new_functions.size()) +
          (WithoutDigitsAndSigns(old_name) == WithoutDigitsAndSigns(new_name) ? 1 : 0);
      if (likeness >= 0.5) pairs.emplace_back(likeness, old_name, new_name);
    }
  }
  std::ranges::sort(pairs, std::greater());
  std::map<std::string, std::string> renamed;
  std::set<std::string> taken;
  for (const auto& [likeness, old_name, new_name] : pairs) {
    if (!renamed.contains(old_name) && taken.insert(new_name).second) renamed[old_name] = new_name;
  }
  return renamed;
}

// A function's clones in one run, added up.
struct InRun {
  double exclusive_ns = 0;
  double cpu_ns = 0;
  double waiting_ns = 0;
  double calls = 0;
  double calls_of_parts = 0;  // A function calls its own `.part`, unless the rest was inlined.
};

// What decides a function's measure, over all runs.
struct Evidence {
  std::array<std::vector<InRun>, 2> runs;
  std::array<bool, 2> ever_uncounted{};
  bool ever_without_probes = false;
  bool has_doubtful_exclusive = false;
  std::vector<size_t> callers;
};

class Matcher {
 public:
  Matcher(absl::Span<const RunSummary> base, absl::Span<const RunSummary> target)
      : runs_{base, target}, renamed_(FindRenamedModules(NamesOf(base), NamesOf(target))) {}

  MatchedRuns Run() {
    bool has_samples = true;
    // The target comes first, so that its paths and lines are the ones shown.
    for (const Side side : {kTarget, kBase}) {
      for (size_t run = 0; run < runs_[side].size(); ++run) {
        AddRun(side, run);
        const auto period_ns = static_cast<double>(runs_[side][run].sample_period_ns);
        has_samples &= period_ns > 0;
        matched_.sample_period_ns = std::max(matched_.sample_period_ns, period_ns);
      }
    }
    if (SelectDifferently(runs_[kBase], runs_[kTarget])) DoubtAbsences();
    DoubtCallersOfUnevenlyProbed();
    for (size_t index = 0; index < evidence_.size(); ++index) FillSeries(index, has_samples);
    for (size_t index = 0; index < evidence_.size(); ++index) FindHost(index);
    return std::move(matched_);
  }

 private:
  size_t IndexOf(Side side, const FunctionSummary& function) {
    std::string module(FileName(function.module));
    if (side == kBase && renamed_.contains(module)) module = renamed_.at(module);
    const std::string name = StableName(function.name);
    // A name made from an address means nothing in another build.
    const std::string build =
        absl::StartsWith(name, "sub_") && std::ranges::all_of(name.substr(4), absl::ascii_isxdigit)
            ? function.build_id
            : "";
    const auto [entry, is_new] = indexes_.try_emplace({module, name, build}, evidence_.size());
    if (is_new) {
      matched_.functions.push_back(
          {name, function.module, function.source_file, function.source_line});
      evidence_.push_back(
          {{std::vector<InRun>(runs_[kBase].size()), std::vector<InRun>(runs_[kTarget].size())}});
    }
    return entry->second;
  }

  void AddRun(Side side, size_t run) {
    const RunSummary& summary = runs_[side][run];
    std::vector<size_t> indexes;
    double waiting_ns = 0;
    for (const FunctionSummary& function : summary.functions) {
      indexes.push_back(IndexOf(side, function));
      AddFunction(side, run, function, indexes.back());
      waiting_ns += static_cast<double>(std::min(function.waiting_ns, function.self_ns));
    }
    for (size_t i = 0; i < indexes.size(); ++i) {
      std::vector<size_t>& known = evidence_[indexes[i]].callers;
      for (const size_t caller : summary.functions[i].callers) {
        if (indexes[caller] != indexes[i] && std::ranges::count(known, indexes[caller]) == 0) {
          known.push_back(indexes[caller]);
        }
      }
    }
    matched_.whole[side].busy_ns.push_back(static_cast<double>(summary.TotalNs()) - waiting_ns);
    matched_.whole[side].waiting_ns.push_back(waiting_ns);
  }

  void AddFunction(Side side, size_t run, const FunctionSummary& function, size_t index) {
    Evidence& evidence = evidence_[index];
    InRun& sums = evidence.runs[side][run];
    sums.exclusive_ns += static_cast<double>(function.exclusive_ns);
    sums.cpu_ns += static_cast<double>(function.cpu_ns);
    sums.waiting_ns += static_cast<double>(function.waiting_ns);
    (absl::StrContains(function.name, ".part.") ? sums.calls_of_parts : sums.calls) +=
        static_cast<double>(function.calls.value_or(0));
    evidence.ever_uncounted[side] |= !function.calls;
    evidence.ever_without_probes |= function.unprobed || function.throttled;
    // What is left after subtracting a large cost is mostly the error of that cost.
    evidence.has_doubtful_exclusive |= !function.exclusive_is_whole || function.throttled ||
                                       function.raw_exclusive_ns / 2 > function.exclusive_ns;
    MatchedFunction& matched = matched_.functions[index];
    matched.is_probed |= !function.unprobed;
    const double weight = (side == kTarget ? 1.0 : -1.0) / static_cast<double>(runs_[side].size());
    for (const auto& [caller, ns] : function.cpu_ns_by_caller)
      matched.growth_ns_by_caller[StableName(caller)] += weight * static_cast<double>(ns);
    matched.sides[side].total_cpu_ns +=
        static_cast<double>(function.total_cpu_ns) / static_cast<double>(runs_[side].size());
    matched.sides[side].seen = true;
    matched.sides[side].calls_are_whole &= function.calls_are_whole;
  }

  // What a side did not select, only its clock samples could have seen.
  void DoubtAbsences() {
    for (size_t index = 0; index < evidence_.size(); ++index) {
      if (matched_.functions[index].IsOnBothSides()) continue;
      Evidence& evidence = evidence_[index];
      evidence.ever_without_probes = evidence.has_doubtful_exclusive = true;
      evidence.ever_uncounted[matched_.functions[index].sides[kBase].seen ? kTarget : kBase] = true;
    }
  }

  // A caller's exclusive time contains that of a callee only while the callee has no probes.
  void DoubtCallersOfUnevenlyProbed() {
    for (size_t index = 0; index < evidence_.size(); ++index) {
      if (!evidence_[index].ever_without_probes || !matched_.functions[index].is_probed) continue;
      for (const size_t caller : evidence_[index].callers) {
        evidence_[caller].has_doubtful_exclusive = true;
      }
    }
  }

  void FillSeries(size_t index, bool has_samples) {
    const Evidence& evidence = evidence_[index];
    MatchedFunction& function = matched_.functions[index];
    if (has_samples && evidence.has_doubtful_exclusive) {
      function.measure = Measure::kSamples;
    } else if (evidence_[index].ever_without_probes) {
      function.measure = Measure::kNone;
    }
    for (const Side side : {kBase, kTarget}) {
      Series& series = function.sides[side];
      const bool counted =
          !evidence.ever_uncounted[side] && (series.seen || !evidence.ever_uncounted[1 - side]);
      for (const InRun& run : evidence.runs[side]) {
        const bool sampled = function.measure == Measure::kSamples;
        series.waiting_ns.push_back(sampled ? run.waiting_ns
                                            : std::min(run.waiting_ns, run.exclusive_ns));
        series.busy_ns.push_back(sampled ? run.cpu_ns
                                         : run.exclusive_ns - series.waiting_ns.back());
        if (counted) series.calls.push_back(std::max(run.calls, run.calls_of_parts));
      }
    }
  }

  void FindHost(size_t index) {
    constexpr int kMostCallers = 100;  // They may go round in a circle.
    if (matched_.functions[index].IsOnBothSides()) return;
    size_t caller = index;
    for (int step = 0; step < kMostCallers && !evidence_[caller].callers.empty(); ++step) {
      caller = evidence_[caller].callers[0];
      if (!matched_.functions[caller].IsOnBothSides()) continue;
      matched_.functions[index].host = caller;
      return;
    }
  }

  const std::array<absl::Span<const RunSummary>, 2> runs_;
  const std::map<std::string, std::string> renamed_;
  absl::flat_hash_map<std::array<std::string, 3>, size_t> indexes_;
  std::vector<Evidence> evidence_;
  MatchedRuns matched_;
};

}  // namespace

std::string StableName(absl::string_view name) { return WithoutCloneSuffix(Demangle(name)); }

std::vector<double> Series::TimesNs() const {
  std::vector<double> times(busy_ns.size());
  std::ranges::transform(busy_ns, waiting_ns, times.begin(), std::plus());
  return times;
}

void Series::AddTimes(const Series& other) {
  busy_ns.resize(other.busy_ns.size());
  waiting_ns.resize(other.waiting_ns.size());
  std::ranges::transform(busy_ns, other.busy_ns, busy_ns.begin(), std::plus());
  std::ranges::transform(waiting_ns, other.waiting_ns, waiting_ns.begin(), std::plus());
}

void KeepCommonFunctions(absl::Span<RunSummary> runs) {
  std::vector<std::set<std::string>> lists;
  for (const RunSummary& run : runs) {
    if (!run.is_partial) continue;
    lists.emplace_back();
    for (const FunctionSummary& function : run.functions)
      lists.back().insert(StableName(function.name));
  }
  for (RunSummary& run : runs) {
    std::vector<FunctionSummary> kept;
    std::map<size_t, size_t> new_indexes;
    for (size_t index = 0; index < run.functions.size(); ++index) {
      const std::string name = StableName(run.functions[index].name);
      if (!std::ranges::all_of(lists, [&](const auto& list) { return list.contains(name); }))
        continue;
      new_indexes[index] = kept.size();
      kept.push_back(std::move(run.functions[index]));
    }
    for (FunctionSummary& function : kept) {
      std::erase_if(function.callers, [&](size_t index) { return !new_indexes.contains(index); });
      for (size_t& index : function.callers) index = new_indexes[index];
    }
    run.functions = std::move(kept);
    run.stacks.clear();
  }
}

MatchedRuns MatchRuns(absl::Span<const RunSummary> base, absl::Span<const RunSummary> target) {
  return Matcher(base, target).Run();
}

}  // namespace tracer
