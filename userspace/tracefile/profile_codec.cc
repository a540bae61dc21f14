#include "tracefile/profile_codec.h"

#include <algorithm>

#include "base/limits.h"
#include "base/status.h"
#include "trace.pb.h"
#include "tracefile/columns.h"
#include "tracefile/paths_codec.h"
#include "tracefile/run_codec.h"
#include "tracefile/samples_codec.h"
#include "tracefile/waits_codec.h"

namespace tracer {
namespace {

template <typename Map>
auto SortedByKey(const Map& map) {
  std::vector<const typename Map::value_type*> entries;
  entries.reserve(map.size());
  for (const auto& entry : map) entries.push_back(&entry);
  std::ranges::sort(entries, {}, [](const auto* entry) { return entry->first; });
  return entries;
}

void EncodeFunction(const FunctionInfo& function, wire::Function& out) {
  out.set_name(function.name);
  out.set_symbol(function.symbol);
  Assign(out.mutable_aliases(), function.aliases);
  out.set_source_file(function.source_file);
  out.set_module(function.module);
  out.set_file_offset(function.file_offset);
  out.set_every(function.every);
  out.set_armed_late(function.armed_late);
  out.set_call_cost_ns(function.cost.total_ns);
  out.set_inside_cost_ns(function.cost.inside_ns);
  out.set_entry_cost_ns(function.cost.entry_ns);
  out.set_unprobed(function.unprobed);
  out.set_changes_thread(function.changes_thread);
  out.set_trivial(function.trivial);
  out.set_patched(function.patched);
  out.set_kind(static_cast<uint32_t>(function.kind));
  out.set_is_watched(function.is_watched);
  out.set_calls_unknown(function.calls_unknown);
  Assign(out.mutable_parameters(), function.parameters);
}

// A later version may have more, which are then as any other function.
FunctionKind KindOfFunction(uint32_t number) {
  return number <= static_cast<uint32_t>(FunctionKind::kUsdt) ? static_cast<FunctionKind>(number)
                                                              : FunctionKind::kNative;
}

void EncodeContext(ContextId id, const Context& context, wire::Context& out) {
  out.set_function(context.function);
  out.set_recursive(context.recursive);
  out.set_fold_distance(id - context.folds_into.value_or(id));
  if (context.parent == kOverflowContext) {
    out.set_beyond_cap(true);
    if (context.caller != kNoFunction) out.set_caller(context.caller);
  } else if (context.parent != kRootContext) {
    out.set_parent_distance(id - context.parent);
  }
}

absl::Status DecodeContext(const wire::Context& in, Profile& profile) {
  const ContextId id = profile.contexts.size();
  RETURN_IF_ERROR(Require(in.parent_distance() <= id && in.fold_distance() <= id &&
                              in.function() < profile.functions.size() &&
                              in.caller() < profile.functions.size(),
                          "a bad context"));
  Context context{.function = in.function(), .recursive = in.recursive()};
  if (in.beyond_cap()) {
    context.parent = kOverflowContext;
    if (in.has_caller()) context.caller = in.caller();
  } else if (in.parent_distance() > 0) {
    context.parent = id - in.parent_distance();
    context.caller = profile.contexts[context.parent].function;
    context.ancestors = profile.contexts[context.parent].ancestors + 1;
  }
  // Stacks and trees grow with the square of their depth.
  if (context.ancestors == kMostContextDepth) {
    context.parent = kOverflowContext;
    context.ancestors = 0;
  }
  if (in.fold_distance() > 0) context.folds_into = id - in.fold_distance();
  profile.contexts.push_back(context);
  return absl::OkStatus();
}

absl::Status DecodeDefinitions(const wire::ProfileUpdate& update, Profile& profile) {
  for (const wire::Module& module : update.modules()) {
    profile.modules.push_back({.path = module.path(), .build_id = module.build_id()});
  }
  for (const wire::Function& in : update.functions()) {
    RETURN_IF_ERROR(Require(in.module() < profile.modules.size() &&
                                (!in.has_replaces() || in.replaces() < profile.functions.size()),
                            "a bad function"));
    (in.has_replaces() ? profile.functions[in.replaces()] : profile.functions.emplace_back()) =
        FunctionInfo{.name = in.name(),
                     .symbol = in.symbol(),
                     .aliases = ToVector(in.aliases()),
                     .source_file = in.source_file(),
                     .module = in.module(),
                     .file_offset = in.file_offset(),
                     .every = in.every(),
                     .armed_late = in.armed_late(),
                     .cost = {.total_ns = in.call_cost_ns(),
                              .inside_ns = in.inside_cost_ns(),
                              .entry_ns = in.entry_cost_ns()},
                     .unprobed = in.unprobed(),
                     .changes_thread = in.changes_thread(),
                     .trivial = in.trivial(),
                     .patched = in.patched(),
                     .calls_unknown = in.calls_unknown(),
                     .kind = KindOfFunction(in.kind()),
                     .parameters = ToVector(in.parameters()),
                     .is_watched = in.is_watched()};
  }
  for (const wire::Throttling& in : update.throttlings()) {
    RETURN_IF_ERROR(Require(in.function() < profile.functions.size(), "a bad throttling"));
    profile.functions[in.function()].throttled_at_ns = in.at_ns();
  }
  for (const wire::Throttling& in : update.sparse_functions()) {
    RETURN_IF_ERROR(Require(in.function() < profile.functions.size(), "a bad throttling"));
    profile.functions[in.function()].sparse_since_ns = in.at_ns();
  }
  for (const uint32_t caller : update.callers_of_throttled()) {
    RETURN_IF_ERROR(Require(caller < profile.functions.size(), "a bad throttling"));
    profile.functions[caller].calls_throttled = true;
  }
  for (const wire::SourceLine& in : update.source_lines()) {
    RETURN_IF_ERROR(Require(in.function() < profile.functions.size(), "a bad source line"));
    profile.functions[in.function()].source_file = in.file();
    profile.functions[in.function()].source_line = in.line();
  }
  for (const wire::SkippedFunction& in : update.skipped()) {
    RETURN_IF_ERROR(Require(in.module() < profile.modules.size(), "a bad skipped function"));
    profile.skipped.push_back({.name = in.name(), .module = in.module(), .reason = in.reason()});
  }
  for (const wire::Context& context : update.contexts()) {
    RETURN_IF_ERROR(DecodeContext(context, profile));
  }
  for (const wire::FunctionPaths& in : update.paths()) {
    std::optional<FunctionPaths> paths = DecodePaths(in);
    if (!paths || paths->function >= profile.functions.size())
      return absl::DataLossError("bad paths");
    profile.paths.push_back(*std::move(paths));
  }
  for (const wire::Process& process : update.processes())
    profile.processes.push_back(DecodeProcess(process));
  for (const wire::Thread& thread : update.threads()) {
    RETURN_IF_ERROR(Require(thread.id() <= profile.threads.size(), "a bad thread"));
    if (thread.id() == profile.threads.size()) profile.threads.emplace_back();
    profile.threads[thread.id()] = Thread{.pid = thread.pid(),
                                          .tid = thread.tid(),
                                          .name = thread.name(),
                                          .command = thread.command(),
                                          .host = thread.host()};
  }
  return absl::OkStatus();
}

void AddPauses(const Pauses& pauses, wire::PauseColumns& out) {
  out.add_runnable_ns(pauses.runnable_ns);
  out.add_inflated_ns(pauses.inflated_ns);
  out.add_tracer_ns(pauses.tracer_ns);
}

Pauses PausesInRow(uint64_t waiting_ns, const wire::PauseColumns& in, int row) {
  return DecodePauses(waiting_ns, CellOrZero(in.runnable_ns(), row),
                      CellOrZero(in.inflated_ns(), row), CellOrZero(in.tracer_ns(), row));
}

void EncodeMeasurements(const Measurements& measured, wire::ProfileUpdate& update) {
  wire::ContextTallies& contexts = *update.mutable_context_tallies();
  ContextId previous = 0;
  for (const auto* entry : SortedByKey(measured.contexts)) {
    const auto& [id, tally] = *entry;
    contexts.add_context_step(id - std::exchange(previous, id));
    contexts.add_calls(tally.calls);
    contexts.add_frameless_calls(tally.frameless_calls);
    contexts.add_timed_calls(tally.timed_calls);
    contexts.add_inclusive_ns(tally.inclusive_ns);
    contexts.add_exclusive_ns(tally.exclusive_ns);
    contexts.add_unwound_calls(tally.unwound_calls);
    contexts.add_unfinished_calls(tally.unfinished_calls);
    contexts.add_end_unseen_calls(tally.end_unseen_calls);
    contexts.add_unrecorded_calls(tally.unrecorded_calls);
    contexts.add_waiting_ns(tally.pauses.waiting_ns());
    AddPauses(tally.pauses, *contexts.mutable_pauses());
    contexts.add_waiting_of_calls_ns(tally.pauses_of_calls.waiting_ns());
    AddPauses(tally.pauses_of_calls, *contexts.mutable_pauses_of_calls());
    contexts.add_passed_over_calls(tally.passed_over.calls);
    contexts.add_passed_over_inclusive_ns(tally.passed_over.inclusive_ns);
    contexts.add_passed_over_exclusive_ns(tally.passed_over.exclusive_ns);
  }
  wire::ThreadTallies& threads = *update.mutable_thread_tallies();
  for (const auto* entry : SortedByKey(measured.threads)) {
    const auto& [ids, tally] = *entry;
    threads.add_thread(ids.first);
    threads.add_function(ids.second);
    threads.add_timed_calls(tally.timed_calls);
    threads.add_inclusive_ns(tally.inclusive_ns);
    threads.add_exclusive_ns(tally.exclusive_ns);
    threads.add_root_waiting_ns(tally.root_waiting_ns);
  }
  for (const auto* entry : SortedByKey(measured.durations)) {
    const auto& [function, histogram] = *entry;
    wire::Durations& out = *update.add_durations();
    out.set_function(function);
    out.set_min_ns(histogram.min());
    out.set_max_ns(histogram.max());
    Assign(out.mutable_counts(), histogram.counts());
  }
  for (const auto& [probe, count] : measured.events) {
    wire::EventCount& out = *update.add_event_counts();
    out.set_probe(probe);
    out.set_count(count);
  }
}

absl::Status DecodeContextTallies(const wire::ContextTallies& in, Profile& profile) {
  const int rows = in.context_step_size();
  for (const int size :
       {in.calls_size(), in.frameless_calls_size(), in.timed_calls_size(), in.inclusive_ns_size(),
        in.exclusive_ns_size(), in.unwound_calls_size(), in.unfinished_calls_size(),
        in.end_unseen_calls_size(), in.unrecorded_calls_size(), in.waiting_ns_size()}) {
    RETURN_IF_ERROR(Require(size == rows, "uneven columns"));
  }
  ContextId id = 0;
  for (int i = 0; i < rows; ++i) {
    id += in.context_step(i);
    RETURN_IF_ERROR(Require(id < profile.contexts.size(), "sums of an unknown context"));
    profile.measured.contexts[id].Merge(
        {.calls = in.calls(i),
         .frameless_calls = in.frameless_calls(i),
         .timed_calls = in.timed_calls(i),
         .inclusive_ns = in.inclusive_ns(i),
         .exclusive_ns = in.exclusive_ns(i),
         .unwound_calls = in.unwound_calls(i),
         .unfinished_calls = in.unfinished_calls(i),
         .end_unseen_calls = in.end_unseen_calls(i),
         .unrecorded_calls = in.unrecorded_calls(i),
         .pauses = PausesInRow(in.waiting_ns(i), in.pauses(), i),
         .pauses_of_calls =
             PausesInRow(CellOrZero(in.waiting_of_calls_ns(), i), in.pauses_of_calls(), i),
         .passed_over = {CellOrZero(in.passed_over_calls(), i),
                         CellOrZero(in.passed_over_inclusive_ns(), i),
                         CellOrZero(in.passed_over_exclusive_ns(), i)}});
  }
  return absl::OkStatus();
}

absl::Status DecodeThreadTallies(const wire::ThreadTallies& in, Profile& profile) {
  const int rows = in.thread_size();
  for (const int size : {in.function_size(), in.timed_calls_size(), in.inclusive_ns_size(),
                         in.exclusive_ns_size()}) {
    RETURN_IF_ERROR(Require(size == rows, "uneven columns"));
  }
  for (int i = 0; i < rows; ++i) {
    RETURN_IF_ERROR(
        Require(in.thread(i) < profile.threads.size() && in.function(i) < profile.functions.size(),
                "sums of an unknown thread"));
    profile.measured.threads[{in.thread(i), in.function(i)}].Merge(
        {.timed_calls = in.timed_calls(i),
         .inclusive_ns = in.inclusive_ns(i),
         .exclusive_ns = in.exclusive_ns(i),
         .root_waiting_ns = CellOrZero(in.root_waiting_ns(), i)});
  }
  return absl::OkStatus();
}

absl::Status DecodeDurations(const wire::Durations& in, Profile& profile) {
  const int64_t buckets =
      int64_t{Histogram::BucketOf(in.max_ns())} - Histogram::BucketOf(in.min_ns()) + 1;
  RETURN_IF_ERROR(Require(in.function() < profile.functions.size() && in.min_ns() <= in.max_ns() &&
                              in.counts_size() == buckets,
                          "a bad histogram"));
  profile.measured.durations[in.function()].Merge(
      Histogram(in.min_ns(), in.max_ns(), ToVector(in.counts())));
  return absl::OkStatus();
}

absl::Status DecodeUpdate(const wire::ProfileUpdate& update, Profile& profile,
                          Incidents* incidents) {
  RETURN_IF_ERROR(DecodeDefinitions(update, profile));
  RETURN_IF_ERROR(DecodeContextTallies(update.context_tallies(), profile));
  RETURN_IF_ERROR(DecodeThreadTallies(update.thread_tallies(), profile));
  for (const auto* list : {&update.raw_durations(), &update.durations()}) {
    for (const wire::Durations& durations : *list)
      RETURN_IF_ERROR(DecodeDurations(durations, profile));
  }
  for (const wire::EventCount& in : update.event_counts()) {
    RETURN_IF_ERROR(Require(in.probe() < profile.functions.size(), "an unknown event"));
    profile.measured.events[in.probe()] += in.count();
  }
  ASSIGN_OR_RETURN(const std::vector<StackId> stacks, DecodeSamples(update.samples(), profile));
  if (incidents != nullptr) {
    ASSIGN_OR_RETURN(*incidents, DecodeIncidents(update.incidents(), stacks, profile));
  }
  if (update.has_run()) DecodeRun(update, profile);
  return absl::OkStatus();
}

}  // namespace

bool UpdateEncoder::HasNewDefinitions(const Profile& profile) const {
  return contexts_ < profile.contexts.size() || threads_.size() < profile.threads.size();
}

std::string UpdateEncoder::Encode(const Profile& profile, const Measurements& measured,
                                  const ClockSamples& samples, const Incidents& incidents) {
  wire::ProfileUpdate update;
  update.set_starts_over(starts_over_);
  EncodeRun(profile, update);
  for (; modules_ < profile.modules.size(); ++modules_) {
    wire::Module& out = *update.add_modules();
    out.set_path(profile.modules[modules_].path);
    out.set_build_id(profile.modules[modules_].build_id);
  }
  for (; functions_ < profile.functions.size(); ++functions_) {
    EncodeFunction(profile.functions[functions_], *update.add_functions());
    written_.push_back(Written::AsDefined(profile.functions[functions_]));
  }
  for (FunctionId id = 0; id < functions_; ++id) {
    const FunctionInfo& function = profile.functions[id];
    Written& written = written_[id];
    if (const Written now = Written::AsDefined(function); now.definition != written.definition) {
      written = now;
      wire::Function& out = *update.add_functions();
      EncodeFunction(function, out);
      out.set_replaces(id);
    }
    const auto set = [id](wire::Throttling& out, uint64_t at_ns) {
      out.set_function(id);
      out.set_at_ns(at_ns);
    };
    if (function.throttled_at_ns && !std::exchange(written.is_throttled, true))
      set(*update.add_throttlings(), *function.throttled_at_ns);
    if (function.sparse_since_ns && !std::exchange(written.is_sparse, true))
      set(*update.add_sparse_functions(), *function.sparse_since_ns);
    if (function.calls_throttled && !std::exchange(written.calls_throttled, true))
      update.add_callers_of_throttled(id);
    if (function.source_line == 0 || std::exchange(written.has_source_line, true)) continue;
    wire::SourceLine& out = *update.add_source_lines();
    out.set_function(id);
    out.set_file(function.source_file);
    out.set_line(function.source_line);
  }
  for (; skipped_ < profile.skipped.size(); ++skipped_) {
    wire::SkippedFunction& out = *update.add_skipped();
    out.set_name(profile.skipped[skipped_].name);
    out.set_module(profile.skipped[skipped_].module);
    out.set_reason(profile.skipped[skipped_].reason);
  }
  for (; contexts_ < profile.contexts.size(); ++contexts_) {
    EncodeContext(contexts_, profile.contexts[contexts_], *update.add_contexts());
  }
  for (ThreadId id = 0; id < profile.threads.size(); ++id) {
    const Thread& thread = profile.threads[id];
    if (id < threads_.size() && threads_[id] == thread) continue;
    if (id == threads_.size()) threads_.emplace_back();
    threads_[id] = thread;
    wire::Thread& out = *update.add_threads();
    out.set_id(id);
    out.set_pid(thread.pid);
    out.set_tid(thread.tid);
    out.set_name(thread.name);
    out.set_command(thread.command);
    out.set_host(thread.host);
  }
  for (; paths_ < profile.paths.size(); ++paths_)
    EncodePaths(profile.paths[paths_], *update.add_paths());
  for (; processes_ < profile.processes.size(); ++processes_)
    EncodeProcess(profile.processes[processes_], *update.add_processes());
  // Two messages in a row are one with the fields of both.
  return update.SerializeAsString() + EncodeMeasured(measured, samples, incidents);
}

std::string UpdateEncoder::EncodeMeasured(const Measurements& measured, const ClockSamples& samples,
                                          const Incidents& incidents) {
  wire::ProfileUpdate update;
  EncodeMeasurements(measured, update);
  EncodeSamples(samples, *update.mutable_samples());
  if (!incidents.empty()) EncodeIncidents(incidents, *update.mutable_incidents());
  return update.SerializeAsString();
}

std::string UpdateEncoder::EncodeWhole(const Profile& profile) {
  UpdateEncoder encoder;
  encoder.starts_over_ = true;
  return encoder.Encode(profile, profile.measured, profile.samples);
}

absl::Status ApplyUpdate(absl::string_view message, Profile& profile, Incidents* incidents) {
  wire::ProfileUpdate update;
  RETURN_IF_ERROR(Require(update.ParseFromArray(message.data(), static_cast<int>(message.size())),
                          "a malformed message"));
  if (!update.starts_over()) return DecodeUpdate(update, profile, incidents);
  Profile anew;
  RETURN_IF_ERROR(DecodeUpdate(update, anew, incidents));
  // The calls before it still refer to these.
  RETURN_IF_ERROR(Require(anew.functions.size() >= profile.functions.size() &&
                              anew.contexts.size() >= profile.contexts.size() &&
                              anew.threads.size() >= profile.threads.size(),
                          "a new start that drops definitions"));
  profile = std::move(anew);
  return absl::OkStatus();
}

}  // namespace tracer
