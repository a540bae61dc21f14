#include "record/trace_output.h"

#include "base/limits.h"
#include "base/status.h"
#include "base/text.h"
#include "binary/demangle.h"
#include "record/path_replay.h"

namespace tracer {
namespace {

constexpr uint64_t kPatienceForModulesNs = 5'000'000;

// And brings `before` up to date.
uint64_t Growth(uint64_t& before, uint64_t now) { return now - std::exchange(before, now); }

}  // namespace

TraceOutput::TraceOutput(const OutputOptions& options, const ArmingOptions& sampling,
                         uint64_t start_ns, const OutputServices& services, Profile& profile,
                         IntervalObserver observer)
    : options_(options),
      sampling_(sampling),
      start_ns_(start_ns),
      programs_(services.programs),
      arming_(services.arming),
      catalog_(services.catalog),
      spaces_(services.spaces),
      process_log_(services.process_log),
      warnings_(services.warnings),
      progress_(services.progress),
      heap_(services.heap),
      profile_(profile),
      observer_(std::move(observer)),
      namer_(services.catalog, services.warnings) {}

absl::Status TraceOutput::CreateFile(const std::function<void(UniqueFd)>& begin) {
  const std::string path =
      options_.rotation.is_on()
          ? RotatedPath(options_.path, profile_.run.started_unix_ns + latest_.elapsed_ns)
          : options_.path;
  RETURN_IF_ERROR(files_.CreateOutput(path, [&](UniqueFd file) {
    begin(std::move(file));
    if (writer_->status().ok()) return absl::OkStatus();
    return WithRemedy(WithContext(writer_->status(), path), "free some space, or use -o");
  }));
  path_ = path;
  file_count_ = options_.rotation.is_on() ? file_count_ + 1 : 1;
  opening_bytes_ = writer_->file_bytes();
  opening_threads_ = profile_.threads.size();
  if (const auto kept = options_.rotation.files_kept) RemoveOldFiles(options_.path, *kept, files_);
  return absl::OkStatus();
}

absl::Status TraceOutput::Open() {
  catalog_.CopyNewInto(profile_);
  RETURN_IF_ERROR(
      CreateFile([this](UniqueFd file) { writer_.emplace(std::move(file), profile_); }));
  const StubTable* stubs = programs_.options().patches ? &programs_.stubs() : nullptr;
  if (options_.snapshots.is_on)
    flight_recorder_.emplace(options_.snapshots, options_.path, profile_);
  consumer_.emplace(
      Consumer::Options{start_ns_, options_.min_duration_ns, options_.keeps_calls, stubs,
                        &process_log_, flight_recorder_ ? &*flight_recorder_ : nullptr},
      programs_.contexts(), catalog_, profile_, *writer_);
  stack_reader_.emplace(
      StackReader::Options{start_ns_, stubs, !sampling_.plan.spans.empty(), heap_}, spaces_,
      catalog_, *consumer_);
  return absl::OkStatus();
}

bool TraceOutput::Drain() {
  bool are_empty =
      programs_.records().Drain([this](const void* record) { DecodeRecord(record, *consumer_); });
  are_empty &= programs_.stack_records().Drain(
      [this](const void* record) { DecodeStackRecord(record, *stack_reader_); });
  constexpr size_t kMostEventsInMemory = 1 << 14;
  if (consumer_->event_count() >= kMostEventsInMemory) {
    catalog_.CopyNewInto(profile_);
    Keep({}, {}, consumer_->TakeEvents());
  }
  return are_empty;
}

Measurements TraceOutput::TakeMeasurements(const StubCounts& stubs) {
  Measurements measured = consumer_->TakeMeasurements(stubs);
  for (const FunctionId probe : catalog_.RecordedProbes())
    measured.events[probe] = Growth(event_counts_[probe], programs_.accounts().HitsOfUsdt(probe));
  return measured;
}

ClockSamples TraceOutput::TakeSamples(Naming naming, Incidents& incidents) {
  ClockSamples samples{.period_ns = sampling_.sample_period_ns};
  namer_.Add(consumer_->TakeSamples());
  namer_.Add(stack_reader_->TakeStacks(has_stopped_));
  const auto name = [&](ProcessArmer& armer) {
    namer_.NameWhatIsKnown(armer.Modules(), samples, incidents);
    if (naming == Naming::kAll) namer_.Finish(samples, incidents);
  };
  // Naming reads the modules. While they are being armed it can wait, and the ring cannot.
  if (naming == Naming::kAll) {
    arming_.Ask(name);
  } else {
    arming_.AskIfFreeWithin(kPatienceForModulesNs, name);
  }
  const Counters& counters = programs_.counters();
  samples.unattributed += Growth(lost_samples_, counters.LostSamples());
  if (programs_.options().copies_stacks)
    samples.stackless = Growth(stackless_samples_, consumer_->sample_totals().stackless);
  if (sampling_.sample_event) samples.event.name = sampling_.sample_event->name;
  samples.event.lost = Growth(lost_sampled_events_, counters.LostSampledEvents());
  samples.waits.were_recorded = programs_.options().records_waits;
  for (const auto& [reason, sum] : programs_.BriefWaits()) {
    WaitSum& before = brief_waits_[reason];
    const WaitSum added{Growth(before.count, sum.count), Growth(before.ns, sum.ns)};
    if (added.count > 0 || added.ns > 0) samples.waits.brief[reason] = added;
  }
  return samples;
}

void TraceOutput::AddNotes() {
  std::vector<std::string> notes = stack_reader_->Notes();
  const auto note_unpaired = [&](const auto& counts, const char* seen, const char* missing) {
    for (const auto& [span, count] : counts) {
      notes.push_back(absl::StrCat("Not counted: ", Counted(count, seen), " of ",
                                   profile_.functions[span].name, " with no ", missing,
                                   " on that thread."));
    }
  };
  if (has_stopped_) {
    note_unpaired(consumer_->spans().unended(), "start", "end");
    note_unpaired(consumer_->spans().unstarted(), "end", "start");
  }
  std::ranges::copy(spaces_.TakeNotes(), std::back_inserter(notes));
  for (std::string& note : notes) {
    if (std::ranges::count(profile_.run.notes, note) == 0)
      profile_.run.notes.push_back(std::move(note));
  }
}

void TraceOutput::WarnOfWatched(const RunState& state) {
  bool has_watched = false;
  for (const FunctionInfo& function : profile_.functions) {
    has_watched |= function.is_watched;
    if (!function.is_watched || !function.has_unseen_calls()) continue;
    warnings_.Add(absl::StrCat(BriefName(function.name),
                               " is hit too often for the budget, so not all of it is recorded; "
                               "name it without a wildcard, or with --keep"));
  }
  if (has_watched && state.budget_ns > 0 && state.overhead_ns > state.budget_ns) {
    warnings_.Add(
        "tracing costs more than the budget, since what --arg, --usdt, --span or --snapshot-over "
        "names is never detached");
  }
}

void TraceOutput::Keep(const Measurements& measured, ClockSamples samples, Incidents incidents) {
  if (!options_.keeps_calls) incidents = {};
  if (flight_recorder_) {
    // Lines are looked up seldom, so their counts are of more time than a snapshot covers.
    std::vector<LineSamples> lines = std::exchange(samples.by_line, {});
    flight_recorder_->AddUpdate(measured, samples, std::exchange(incidents, {}));
    samples.by_line = std::move(lines);
  }
  writer_->WriteUpdate(measured, samples, incidents);
  // The file has all. For the summary, the shares of callers are known well enough by then.
  const size_t most_in_memory = flight_recorder_ ? 10'000 : 500'000;
  const ClockSamples& kept = profile_.samples;
  if (kept.stacks.table.entries().size() + kept.waits.by_cause.size() > most_in_memory) {
    samples.stacks = {};
    samples.waits.DropDetails();
  }
  profile_.measured.Merge(measured);
  profile_.samples.Merge(samples);
}

void TraceOutput::Update(const RunState& state, const StubCounts& stubs) {
  const bool saves = flight_recorder_ && flight_recorder_->IsDue(state.elapsed_ns);
  Update(state, stubs, saves ? Naming::kAll : Naming::kWhatIsReady);
  if (saves) SaveSnapshot();
}

std::string TraceOutput::NewestSnapshot() const {
  return flight_recorder_ && !flight_recorder_->saved().empty() ? flight_recorder_->saved().back()
                                                                : "";
}

void TraceOutput::SaveSnapshot() {
  const absl::StatusOr<std::string> saved = flight_recorder_->Save();
  saved.ok() ? progress_(*saved) : warnings_.Add(std::string(saved.status().message()));
}

void TraceOutput::Update(const RunState& state, const StubCounts& stubs, Naming naming) {
  Measurements measured = TakeMeasurements(stubs);
  Incidents incidents = consumer_->TakeEvents();
  ClockSamples samples = TakeSamples(naming, incidents);
  profile_.run.unlisted_processes +=
      Growth(lost_process_records_, programs_.counters().LostProcessRecords());
  catalog_.CopyNewInto(profile_);
  catalog_.MarkCallersOfThrottled(profile_);
  AddNotes();
  WarnOfWatched(state);
  if (observer_) ShowInterval(measured, samples, state);
  latest_ = state;
  DescribeInterval(file_start_, state, profile_);
  if (options_.keeps_totals) {
    Keep(measured, std::move(samples), std::move(incidents));
  } else {
    profile_.processes.clear();
    consumer_->ForgetEndedThreads();
  }
  if (flight_recorder_) flight_recorder_->EndInterval(state);
  arming_.AskIfFreeWithin(kPatienceForModulesNs,
                          [this](ProcessArmer& armer) { CloseSurplusModules(armer); });
}

void TraceOutput::CloseSurplusModules(ProcessArmer& armer) {
  ClockSamples lines{.period_ns = sampling_.sample_period_ns};
  armer.CloseSurplusModules([&](const ModuleSet& surplus) {
    for (const Module* module : surplus) namer_.Forget(*module, lines);
    catalog_.CopyNewInto(profile_);
    catalog_.Forget(surplus, profile_);
  });
  if (options_.keeps_totals && !(lines.by_line.empty() && lines.inlined.empty()))
    Keep({}, std::move(lines));
}

// In the profile's own place, since a copy of all definitions would cost more than the rest.
void TraceOutput::ShowInterval(Measurements& measured, ClockSamples& samples,
                               const RunState& state) {
  const auto swap = [&] {
    std::swap(profile_.measured, measured);
    std::swap(profile_.samples, samples);
  };
  DescribeInterval(latest_, state, profile_);
  swap();
  // Unlike a file that was cut short, an interval lacks nothing.
  profile_.run.complete = true;
  observer_(profile_);
  profile_.run.complete = false;
  swap();
}

bool TraceOutput::IsDueForRotation(uint64_t elapsed_ns) const {
  // The totals beside the snapshots begin anew in the same file, or days of them would fill memory
  // and disk.
  constexpr uint64_t kMostTotalsBytes = 64 * kMebibyte;
  constexpr size_t kMostEndedTasks = 20'000;
  if (flight_recorder_) {
    return !flight_recorder_->has_slow_call() &&
           (writer_->file_bytes() >= kMostTotalsBytes ||
            profile_.threads.size() + profile_.processes.size() >
                opening_threads_ + kMostEndedTasks);
  }
  const auto& [bytes, duration_ns, files_kept] = options_.rotation;
  // Each file repeats all definitions, and must have room for more than those.
  return (bytes && writer_->file_bytes() >= std::max(*bytes, 2 * opening_bytes_)) ||
         (duration_ns && elapsed_ns - file_start_.elapsed_ns >= *duration_ns);
}

absl::Status TraceOutput::Rotate(const RunState& state, const StubCounts& stubs) {
  RETURN_IF_ERROR(FinishFile(state, stubs));
  if (flight_recorder_) flight_recorder_->Clear();
  return CreateFile([this](UniqueFd file) {
    file_start_ = latest_;
    DescribeInterval(latest_, latest_, profile_);
    profile_.run.complete = false;
    profile_.run.arming_ns = profile_.run.arming_overhead_ns = 0;
    profile_.run.unlisted_processes = 0;
    profile_.processes.clear();
    profile_.measured = {};
    profile_.samples = {};
    consumer_->ForgetEndedThreads();
    writer_->BeginFile(std::move(file));
  });
}

void TraceOutput::EndWhatIsOpen(uint64_t stop_ns) {
  Programs::InProgress open = programs_.CloseWhatIsOpen(stop_ns);
  consumer_->EndOpenSpans(stop_ns, open.all_pauses);
  for (OpenWait& wait : open.waits) {
    const auto process = programs_.processes().Find(static_cast<pid_t>(wait.wait.waiter.pid));
    if (process)
      stack_reader_->AddOpenWait(std::move(wait), process->image_ns,
                                 programs_.options().copies_stacks);
  }
  for (const ClosedCall& call : open.calls) {
    consumer_->AddCall(call.record);
    consumer_->AddPauses(call.record.context, call.own_pauses);
  }
}

void TraceOutput::AddPaths() {
  absl::flat_hash_map<FunctionId, CountedPathSteps> steps = programs_.PathSteps();
  const std::vector<uint64_t> calls = EntriesByFunction(profile_);
  for (const auto& [id, plan] : catalog_.paths()) {
    const auto& [module, sites] = plan;
    if (calls[id] == 0 && steps[id].lost_branches == 0) continue;
    if (module->file().WasOverwritten()) {
      profile_.run.notes.push_back(absl::StrCat("The paths of ", profile_.functions[id].name,
                                                " are lost, since its file was overwritten."));
      continue;
    }
    profile_.paths.push_back(ReplayPaths(*module, *sites, calls[id], std::move(steps[id])));
    profile_.paths.back().function = id;
  }
}

absl::Status TraceOutput::Close(const RunState& state, const StubCounts& stubs) {
  has_stopped_ = true;
  Drain();
  EndWhatIsOpen(start_ns_ + state.elapsed_ns);
  if (heap_ != nullptr) namer_.Add(heap_->Finish(profile_.run.notes));
  return FinishFile(state, stubs);
}

absl::Status TraceOutput::FinishFile(const RunState& state, const StubCounts& stubs) {
  process_log_.AddRunning(programs_.processes().All(), start_ns_ + state.elapsed_ns);
  Update(state, stubs, Naming::kAll);
  arming_.Ask([this](ProcessArmer& /*owner_of_the_modules*/) {
    catalog_.AddSourceLines(profile_);
    AddPaths();
  });
  if (flight_recorder_ && flight_recorder_->has_slow_call()) SaveSnapshot();
  if (flight_recorder_ && has_stopped_) {
    const std::string newest = NewestSnapshot();
    profile_.run.notes.push_back(
        newest.empty()
            ? "No call was slow enough for a snapshot."
            : absl::StrCat("Single calls are only in the snapshots, of which the newest is ",
                           newest, "."));
  }
  // In a chunk of its own, so that it follows all else.
  profile_.run.complete = true;
  writer_->WriteUpdate({});
  if (writer_->status().ok()) return absl::OkStatus();

  profile_.run.notes.emplace_back("The disk filled up: totals are whole, but 'dump' lacks calls.");
  const bool rescued = writer_->Rescue().ok();
  if (!rescued) profile_.run.notes.pop_back();
  return WithRemedy(WithContext(writer_->status(), path_),
                    rescued ? "it has all totals but not all calls" : "it is incomplete",
                    ": free some space, or use --no-events or -o");
}

}  // namespace tracer
