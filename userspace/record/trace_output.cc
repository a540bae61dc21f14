#include "record/trace_output.h"

#include "base/status.h"
#include "profile/arithmetic.h"
#include "record/path_replay.h"

namespace tracer {
namespace {

constexpr uint64_t kPatienceForModulesNs = 5'000'000;

// And brings `before` up to date.
uint64_t Growth(uint64_t& before, uint64_t now) { return now - std::exchange(before, now); }

Losses LossesSince(const Losses& before, Losses now) {
  for (const auto kind : kLossKinds) now.*kind -= before.*kind;
  return now;
}

ArmingGaps GapsSince(const ArmingGaps& before, ArmingGaps now) {
  now.processes -= before.processes;
  now.execs -= before.execs;
  now.library_changes -= before.library_changes;
  return now.total() == 0 && before.total() > 0 ? ArmingGaps() : now;
}

void DescribeSpan(const RunState& from, const RunState& to, Profile& profile) {
  profile.run.offset_ns = from.elapsed_ns;
  profile.run.duration_ns = to.elapsed_ns - from.elapsed_ns;
  // Samples may have raised the estimate at one time, and not bear that out later.
  profile.run.overhead_ns = Minus(to.overhead_ns, from.overhead_ns);
  profile.run.budget_ns = to.budget_ns - from.budget_ns;
  profile.gaps = GapsSince(from.gaps, to.gaps);
}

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
  ++file_count_;
  opening_bytes_ = writer_->file_bytes();
  if (const auto kept = options_.rotation.files_kept) RemoveOldFiles(options_.path, *kept, files_);
  return absl::OkStatus();
}

absl::Status TraceOutput::Open() {
  catalog_.CopyNewInto(profile_);
  RETURN_IF_ERROR(
      CreateFile([this](UniqueFd file) { writer_.emplace(std::move(file), profile_); }));
  const StubTable* stubs = programs_.options().patches ? &programs_.stubs() : nullptr;
  consumer_.emplace(Consumer::Options{start_ns_, options_.min_duration_ns, options_.keeps_calls,
                                      stubs, &process_log_},
                    programs_.contexts(), catalog_, profile_, *writer_);
  stack_reader_.emplace(spaces_, stubs, catalog_, *consumer_);
  return absl::OkStatus();
}

void TraceOutput::Drain() {
  programs_.records().Drain([this](const void* record) { DecodeRecord(record, *consumer_); });
  programs_.stack_records().Drain(
      [this](const void* record) { DecodeStackRecord(record, *stack_reader_); });
}

ClockSamples TraceOutput::TakeSamples(Naming naming) {
  ClockSamples samples{.period_ns = sampling_.sample_period_ns};
  namer_.Add(consumer_->TakeSamples());
  namer_.Add(stack_reader_->TakeStacks());
  const auto name = [&](ProcessArmer& armer) {
    namer_.NameWhatIsKnown(armer.Modules(), samples);
    if (naming == Naming::kAll) namer_.Finish(samples);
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
  samples.event.lost = Growth(lost_events_, counters.LostEvents());
  return samples;
}

void TraceOutput::AddNotesOnStacks() {
  std::vector<std::string> notes = stack_reader_->Notes();
  std::ranges::copy(spaces_.TakeNotes(), std::back_inserter(notes));
  for (std::string& note : notes) {
    if (std::ranges::count(profile_.run.notes, note) == 0)
      profile_.run.notes.push_back(std::move(note));
  }
}

void TraceOutput::Keep(const Measurements& measured, ClockSamples samples) {
  // The file has all. For the summary, the shares of callers are known well enough by then.
  constexpr size_t kMostStacksInMemory = 500'000;
  writer_->WriteUpdate(measured, samples);
  if (profile_.samples.stacks.table.entries().size() > kMostStacksInMemory) samples.stacks = {};
  profile_.measured.Merge(measured);
  profile_.samples.Merge(samples);
}

void TraceOutput::Update(const RunState& state) { Update(state, Naming::kWhatIsReady); }

void TraceOutput::Update(const RunState& state, Naming naming) {
  Measurements measured = consumer_->TakeMeasurements(state.stubs);
  ClockSamples samples = TakeSamples(naming);
  AddNotesOnStacks();
  profile_.run.unlisted_processes +=
      Growth(lost_process_records_, programs_.counters().LostProcessRecords());
  catalog_.CopyNewInto(profile_);
  catalog_.MarkCallersOfThrottled(profile_);
  const Losses losses = programs_.counters().LostCalls();
  if (observer_) ShowInterval(measured, samples, state, losses);
  latest_ = state;
  latest_losses_ = losses;
  DescribeSpan(file_start_, state, profile_);
  profile_.losses = LossesSince(losses_before_file_, losses);
  if (options_.keeps_totals) {
    Keep(measured, std::move(samples));
  } else {
    profile_.processes.clear();
    consumer_->ForgetEndedThreads();
  }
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
void TraceOutput::ShowInterval(Measurements& measured, ClockSamples& samples, const RunState& state,
                               const Losses& losses) {
  const auto swap = [&] {
    std::swap(profile_.measured, measured);
    std::swap(profile_.samples, samples);
  };
  DescribeSpan(latest_, state, profile_);
  profile_.losses = LossesSince(latest_losses_, losses);
  swap();
  // Unlike a file that was cut short, an interval lacks nothing.
  profile_.run.complete = true;
  observer_(profile_);
  profile_.run.complete = false;
  swap();
}

bool TraceOutput::IsDueForRotation(uint64_t elapsed_ns) const {
  const auto& [bytes, duration_ns, files_kept] = options_.rotation;
  // Each file repeats all definitions, and must have room for more than those.
  return (bytes && writer_->file_bytes() >= std::max(*bytes, 2 * opening_bytes_)) ||
         (duration_ns && elapsed_ns - file_start_.elapsed_ns >= *duration_ns);
}

absl::Status TraceOutput::Rotate(const RunState& state) {
  RETURN_IF_ERROR(FinishFile(state));
  return CreateFile([this](UniqueFd file) {
    file_start_ = latest_;
    losses_before_file_ = latest_losses_;
    DescribeSpan(latest_, latest_, profile_);
    profile_.run.complete = false;
    profile_.run.arming_ns = profile_.run.arming_overhead_ns = 0;
    profile_.run.unlisted_processes = 0;
    profile_.processes.clear();
    profile_.losses = {};
    profile_.measured = {};
    profile_.samples = {};
    consumer_->ForgetEndedThreads();
    writer_->BeginFile(std::move(file));
  });
}

void TraceOutput::EndOpenCalls(uint64_t stop_ns) {
  for (const ClosedCall& call : programs_.CloseOpenCalls(stop_ns)) {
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

absl::Status TraceOutput::Close(const RunState& state) {
  Drain();
  EndOpenCalls(start_ns_ + state.elapsed_ns);
  return FinishFile(state);
}

absl::Status TraceOutput::FinishFile(const RunState& state) {
  process_log_.AddRunning(programs_.processes().All(), start_ns_ + state.elapsed_ns);
  Update(state, Naming::kAll);
  arming_.Ask([this](ProcessArmer& /*owner_of_the_modules*/) {
    catalog_.AddSourceLines(profile_);
    AddPaths();
  });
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
