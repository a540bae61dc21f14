#include "profile/merge.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "base/text.h"

namespace tracer {
namespace {

template <typename Value>
void AppendMissing(const std::vector<Value>& more, std::vector<Value>& values) {
  for (const Value& value : more) {
    if (std::ranges::count(values, value) == 0) values.push_back(value);
  }
}

std::string DepthLimitOf(const RunInfo& run) {
  const auto found = std::ranges::find_if(
      run.options, [](const std::string& option) { return option.starts_with("--depth="); });
  return found == run.options.end() ? "" : *found;
}

}  // namespace

Call ProfileMerger::Renumbering::Apply(Call call, const RunInfo& merged) const {
  call.start_ns += started_unix_ns - merged.started_unix_ns;
  call.context = contexts[call.context];
  call.thread = threads[call.thread];
  return call;
}

Incidents ProfileMerger::Renumbering::Apply(Incidents incidents, const Profile& merged,
                                            StackCopier& copier) const {
  const auto move = [shift_ns = started_unix_ns - merged.run.started_unix_ns](Incident& incident) {
    incident.start_ns += shift_ns;
    if (incident.goroutine_call_ns != 0) incident.goroutine_call_ns += shift_ns;
  };
  const bool names_hosts = !merged.threads.empty() && !merged.threads[0].host.empty();
  if (names_hosts && incidents.host.empty()) incidents.host = host;
  for (Wait& wait : incidents.waits) {
    move(wait);
    wait.cause = wait.cause.CopiedBy(copier);
  }
  for (TimedSample& sample : incidents.samples) {
    move(sample);
    sample.stack = copier.Copy(sample.stack);
  }
  for (Event& event : incidents.events) {
    move(event);
    event.probe = functions[event.probe];
  }
  return incidents;
}

absl::StatusOr<ProfileMerger::Renumbering> ProfileMerger::Add(const Profile& part) {
  if (!parts_.emplace(part.run.host, part.run.started_unix_ns, part.run.offset_ns, part.run.pids)
           .second) {
    return absl::AlreadyExistsError(
        "its run is among the others already, and would count twice; leave it out");
  }
  Renumbering ids{.started_unix_ns = part.run.started_unix_ns, .host = part.run.host};
  AddRun(part);
  AddFunctions(part, ids);
  AddContexts(part, ids);
  AddThreads(part, ids);
  AddMeasurements(part, ids);
  AddSamples(part, ids);
  AddStacks(part, ids);
  std::ranges::copy(part.processes, std::back_inserter(merged_.processes));
  return ids;
}

void ProfileMerger::AddRun(const Profile& part) {
  RunInfo& run = merged_.run;
  kernels_.insert(part.run.kernel);
  if (parts_.size() == 1) {
    run = part.run;
  } else {
    run.started_unix_ns = std::min(run.started_unix_ns, part.run.started_unix_ns);
    run.offset_ns = std::min(run.offset_ns, part.run.offset_ns);
    run.duration_ns += part.run.duration_ns;
    run.overhead_ns += part.run.overhead_ns;
    // A part with no budget would make the others' seem exceeded.
    run.budget_ns += part.run.budget_ns > 0 ? part.run.budget_ns : part.run.overhead_ns;
    run.unlisted_processes += part.run.unlisted_processes;
    run.arming_ns += part.run.arming_ns;
    run.arming_overhead_ns += part.run.arming_overhead_ns;
    if (run.exit_code.value_or(0) == 0 && part.run.exit_code) run.exit_code = part.run.exit_code;
    run.complete &= part.run.complete;
    run.splits_waiting &= part.run.splits_waiting;
    if (DepthLimitOf(part.run) != DepthLimitOf(run)) {
      merged_.gaps.affect_all = true;
      AppendMissing({std::string("The traces differ in --depth, so some lack calls.")}, run.notes);
    }
    AppendMissing(part.run.pids, run.pids);
    AppendMissing(part.run.options, run.options);
    AppendMissing(part.run.notes, run.notes);
  }
  if (!part.paths.empty())
    AppendMissing({std::string("Counts of blocks and paths stay in their own traces.")}, run.notes);
  for (const auto kind : kLossKinds) merged_.losses.*kind += part.losses.*kind;
  ArmingGaps& gaps = merged_.gaps;
  gaps = {gaps.processes + part.gaps.processes, gaps.execs + part.gaps.execs,
          gaps.library_changes + part.gaps.library_changes,
          std::max(gaps.longest_ns, part.gaps.longest_ns), gaps.affect_all || part.gaps.affect_all};
}

void ProfileMerger::AddFunctions(const Profile& part, Renumbering& ids) {
  std::vector<uint32_t> modules;
  for (const ModuleInfo& module : part.modules) {
    const auto [entry, is_new] = modules_.try_emplace(
        module.build_id.empty() ? module.path : module.build_id, merged_.modules.size());
    const bool is_other_build =
        is_new && std::ranges::count(merged_.modules, module.path, &ModuleInfo::path) > 0;
    if (is_other_build) {
      AppendMissing({absl::StrCat("Each build of ", module.path, " has rows of its own.")},
                    merged_.run.notes);
    }
    if (is_new) merged_.modules.push_back(module);
    modules.push_back(entry->second);
  }
  for (FunctionInfo function : part.functions) {
    // Code with no file has made-up offsets.
    const bool has_file = !part.modules[function.module].path.starts_with('[') &&
                          function.kind == FunctionKind::kNative;
    function.module = modules[function.module];
    const auto [entry, is_new] = functions_.try_emplace(
        {function.module, has_file ? function.file_offset : function.source_line,
         has_file ? "" : absl::StrCat(function.symbol, "\n", function.source_file)},
        merged_.functions.size());
    ids.functions.push_back(entry->second);
    if (is_new) merged_.functions.push_back(function);
    FunctionInfo& known = merged_.functions[entry->second];
    if (known.unprobed && !function.unprobed) known = function;
    known.every = std::max(known.every, function.every);
    known.armed_late |= function.armed_late;
    known.is_watched |= function.is_watched;
    known.calls_unknown |= function.calls_unknown;
    known.calls_throttled |= function.calls_throttled;
    if (!known.throttled_at_ns) known.throttled_at_ns = function.throttled_at_ns;
    if (!known.sparse_since_ns) known.sparse_since_ns = function.sparse_since_ns;
    known.patched &= function.patched || function.unprobed;
    if (known.parameters.empty()) known.parameters = function.parameters;
    if (known.source_line == 0)
      std::tie(known.source_file, known.source_line) =
          std::tie(function.source_file, function.source_line);
    was_only_sampled_.resize(merged_.functions.size());
    if (function.unprobed) was_only_sampled_[entry->second] = true;
    parts_with_function_.resize(merged_.functions.size());
    ++parts_with_function_[entry->second];
  }
  parts_with_module_.resize(merged_.modules.size());
  for (const uint32_t module : std::set(modules.begin(), modules.end()))
    ++parts_with_module_[module];
  for (SkippedFunction function : part.skipped) {
    function.module = modules[function.module];
    if (skipped_.emplace(function.module, function.name).second)
      merged_.skipped.push_back(function);
  }
}

void ProfileMerger::AddContexts(const Profile& part, Renumbering& ids) {
  for (Context context : part.contexts) {
    if (context.parent < ids.contexts.size()) context.parent = ids.contexts[context.parent];
    if (context.caller != kNoFunction) context.caller = ids.functions[context.caller];
    if (context.folds_into) context.folds_into = ids.contexts[*context.folds_into];
    context.function = ids.functions[context.function];
    const auto [entry, is_new] =
        contexts_.try_emplace({context.parent, context.function, context.caller, context.recursive},
                              merged_.contexts.size());
    if (is_new) merged_.contexts.push_back(context);
    ids.contexts.push_back(entry->second);
  }
}

void ProfileMerger::AddThreads(const Profile& part, Renumbering& ids) {
  std::map<std::pair<uint32_t, uint32_t>, uint32_t> uses_of_id;
  for (Thread thread : part.threads) {
    if (thread.host.empty()) thread.host = part.run.host;
    hosts_.insert(thread.host);
    const auto [entry, is_new] =
        threads_.try_emplace({thread.host, part.run.started_unix_ns, thread.pid, thread.tid,
                              thread.command, uses_of_id[{thread.pid, thread.tid}]++},
                             merged_.threads.size());
    if (is_new) merged_.threads.push_back(thread);
    ids.threads.push_back(entry->second);
  }
}

void ProfileMerger::AddMeasurements(const Profile& part, const Renumbering& ids) {
  Measurements& measured = merged_.measured;
  costs_.resize(merged_.functions.size());
  for (const auto& [id, tally] : part.measured.contexts) {
    measured.contexts[ids.contexts[id]].Merge(tally);
    const FunctionId function = part.contexts[id].function;
    const CallCost& cost = part.functions[function].cost;
    const auto calls = static_cast<double>(tally.calls);
    CostSums& sums = costs_[ids.functions[function]];
    sums = {sums.total + calls * cost.total_ns, sums.inside + calls * cost.inside_ns,
            sums.entry + calls * cost.entry_ns, sums.calls + calls};
  }
  for (const auto& [id, durations] : part.measured.durations)
    measured.durations[ids.functions[id]].Merge(durations);
  for (const auto& [probe, count] : part.measured.events)
    measured.events[ids.functions[probe]] += count;
  for (const auto& [key, tally] : part.measured.threads) {
    measured.threads[{ids.threads[key.first], ids.functions[key.second]}].Merge(tally);
  }
}

void ProfileMerger::AddSamples(const Profile& part, const Renumbering& ids) {
  const ClockSamples& in = part.samples;
  ClockSamples& out = merged_.samples;
  if (in.period_ns == 0) return;
  if (out.period_ns == 0) out.period_ns = in.period_ns;
  // At another rate, what rounding takes from one row goes to the next.
  const auto scaled = [&](uint64_t count) {
    const double exact =
        static_cast<double>(count) * (static_cast<double>(in.period_ns) / out.period_ns) +
        sample_remainder_;
    sample_remainder_ = exact - std::floor(exact);
    return static_cast<uint64_t>(exact);
  };
  out.in_probes += scaled(in.in_probes);
  out.unattributed += scaled(in.unattributed);
  for (const auto& [context, function, count] : in.by_context) {
    out.Add(ContextSamples{context == kRootContext ? context : ids.contexts[context],
                           ids.functions[function], scaled(count)});
  }
  for (LineSamples row : in.by_line) {
    row.function = ids.functions[row.function];
    row.count = scaled(row.count);
    out.Add(row);
  }
  for (const auto& [context, count] : in.unattributed_under)
    out.unattributed_under[ids.contexts[context]] += scaled(count);
  out.stacks.Merge(in.stacks, {&ids.functions, &ids.contexts, scaled});
  out.stackless += scaled(in.stackless);
}

// What does not depend on the rate of the clock.
void ProfileMerger::AddStacks(const Profile& part, const Renumbering& ids) {
  for (auto [frame, functions] : part.samples.inlined) {
    for (FunctionId& function : functions) function = ids.functions[function];
    merged_.samples.inlined[{ids.functions[frame.function], frame.place}] = std::move(functions);
  }
  StackCopier copier(part.samples.stacks.table, merged_.samples.stacks.table, &ids.functions);
  merged_.samples.waits.Merge(part.samples.waits, copier);
  merged_.samples.heap.Merge(part.samples.heap, std::bind_front(&StackCopier::Copy, &copier));
  const EventSamples& in = part.samples.event;
  EventSamples& out = merged_.samples.event;
  if (in.name.empty()) return;
  if (out.name.empty()) out.name = in.name;
  if (out.name != in.name) {
    AppendMissing({absl::StrCat("Samples of ", in.name, " stay in their own traces.")},
                  merged_.run.notes);
    return;
  }
  out.stacks.Merge(in.stacks, {&ids.functions, &ids.contexts});
  out.lost += in.lost;
}

Profile ProfileMerger::Take() {
  for (FunctionId id = 0; id < merged_.functions.size(); ++id) {
    FunctionInfo& function = merged_.functions[id];
    const auto& [total, inside, entry, calls] = costs_[id];
    const auto mean = [calls = calls](double sum) {
      return static_cast<uint32_t>(std::lround(sum / calls));
    };
    if (calls > 0) function.cost = {mean(total), mean(inside), mean(entry)};
    // Its probes saw only some of the runs.
    if (was_only_sampled_[id] && !function.unprobed && !function.throttled_at_ns) {
      function.throttled_at_ns = 0;
      AppendMissing({std::string("A function that some traces only sampled counts as throttled.")},
                    merged_.run.notes);
    }
    // Some run had its module, but did not select it.
    if (!function.unprobed && parts_with_function_[id] < parts_with_module_[function.module])
      function.armed_late = true;
  }
  if (hosts_.size() == 1) {
    for (Thread& thread : merged_.threads) thread.host.clear();
  }
  merged_.run.host = FirstFew({hosts_.begin(), hosts_.end()});
  merged_.run.kernel = FirstFew({kernels_.begin(), kernels_.end()});
  merged_.run.notes.push_back(absl::StrCat("Merged from ", Counted(parts_.size(), "trace"),
                                           "; the duration is their sum."));
  return std::move(merged_);
}

}  // namespace tracer
