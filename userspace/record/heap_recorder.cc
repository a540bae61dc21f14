#include "record/heap_recorder.h"

#include "absl/strings/match.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "binary/bytes.h"
#include "patch/heap_stubs.h"
#include "profile/arithmetic.h"
#include "target/proc.h"

namespace tracer {
namespace {

// Whether a stub's call of an allocator function is in progress.
bool HasMarkOfAllocator(const StackCopy& stack) {
  constexpr size_t kDeepestAllocator = 8192;
  const uint64_t pointer = stack.registers[kDwarfStackPointer];
  return absl::StrContains(
      absl::ClippedSubstr(stack.bytes, pointer - stack.start, kDeepestAllocator),
      BytesOf(kInAllocatorMark));
}

}  // namespace

HeapRecorder::HeapRecorder(const Services& services, const Budget& budget, uint64_t start_ns)
    : with_(services),
      budget_(budget),
      start_ns_(start_ns),
      books_{.options = services.programs.options().heap.value_or(HeapOptions())},
      sampling_(budget, start_ns) {
  books_.profile = {.runs = 1,
                    .was_checked = books_.options.checks,
                    .was_searched_for_duplicates = books_.options.finds_duplicates};
  if (with_.programs.handlers().on_page_fault >= 0) resident_.emplace(budget, start_ns);
  SetPeriod(1);
  OpenPerfEvents();
  ReadResidentSize(start_ns);
}

void HeapRecorder::OpenPerfEvents() {
  const Programs::Handlers handlers = with_.programs.handlers();
  const auto note_failure = [this](const absl::Status& status, absl::string_view loss) {
    if (!status.ok() && !absl::IsNotFound(status))
      with_.findings.AddNote(absl::StrCat(loss, ", since tracer ", status.message(), "."));
  };
  for (const TracedProcess& process : with_.programs.processes().All()) {
    has_seen_allocator_ |= with_.findings.ArmamentOf(process.image_ns).has_allocator;
    if (resident_) resident_->AddFirstProcess(process.pid);
    for (const pid_t thread : ThreadsOf(process.pid)) {
      if (books_.options.checks) {
        note_failure(books_.watchpoints.AddThread(thread, handlers.on_watchpoint),
                     "Overflows and uses after free were not looked for");
      }
      if (!resident_) continue;
      absl::StatusOr<UniqueFd> event = RunAtPageFaults(thread, handlers.on_page_fault);
      note_failure(event.status(), "Some growth of resident memory is missing");
      if (event.ok()) fault_events_.push_back(*std::move(event));
    }
  }
}

void HeapRecorder::SetPeriod(uint32_t period) {
  if (books_.profile.probed_until_ns) period = 0;
  if (std::exchange(period_, period) == period) return;
  with_.programs.heap().SetPeriod(period);
  with_.programs.stubs().SetPeriod(kHeapPeriod, period);
  books_.profile.is_sampled |= period > 1;
}

HeapOrigin HeapRecorder::OriginOf(const HeapEvent& event, absl::Span<const SampleRecord> frames,
                                  const StackCopy* copy) {
  HeapOrigin origin{.copy = copy, .is_in_allocator = event.is_in_allocator};
  origin.is_mapped_by_runtime = true;
  if (copy == nullptr) return origin;
  // Further out, a function may have called the program back, as `new` does with its handler.
  constexpr size_t kMostInnerFrames = 2;
  const bool is_call = event.place != HeapEvent::Place::kAnywhere;
  origin.has_only_runtime = true;
  for (size_t i = 0; i < frames.size(); ++i) {
    const uint32_t index = stacks_.IndexOf(frames[i]);
    if (index == traits_.size()) traits_.push_back(with_.findings.TraitsOf(frames[i]));
    const HeapFindings::CodeTraits& code = traits_[index];
    origin.is_in_allocator |= is_call ? code.is_allocator && i < kMostInnerFrames
                                      : code.is_allocator || code.is_allocator_library;
    origin.has_only_runtime &= code.is_runtime;
    if (i == 0)
      std::tie(origin.may_read_ahead, origin.is_from_forwarder) =
          std::tie(code.reads_ahead, code.forwards);
    // The loader maps memory before its own code is known.
    if (i == (is_call ? 0 : 1))
      origin.is_mapped_by_runtime =
          code.is_runtime || frames[0].place != SampleRecord::Place::kInFile;
  }
  origin.is_in_allocator |= HasMarkOfAllocator(*copy);
  origin.stack = stacks_.Intern(frames, stacks_.stacks().of_clock.table);
  return origin;
}

WatchedProcess& HeapRecorder::ProcessOf(const HeapEvent& event) {
  const auto known = processes_.find(event.pid);
  if (known != processes_.end() && known->second.image_ns() != event.image_ns)
    EndProcess(event.pid);
  return processes_.try_emplace(event.pid, books_, event.pid, event.image_ns).first->second;
}

void HeapRecorder::EndProcess(pid_t pid) {
  if (resident_) resident_->EndProcess(pid);
  auto process = processes_.extract(pid);
  if (process) process.mapped().End();
}

void HeapRecorder::NoteLosses(uint32_t lost_events) {
  if (lost_events <= lost_events_) return;
  lost_events_ = lost_events;
  books_.profile.has_gaps = true;
  for (auto& [pid, process] : processes_) process.ForgetBlocks();
}

void HeapRecorder::AtExit(const HeapEvent& event, WatchedProcess& process) {
  ReadResidentSize(event.time_ns);
  process.DropVanishedMappings(event.time_ns);
  if (resident_) resident_->Refresh(event.pid);
  if (books_.options.finds_duplicates) process.LookForDuplicates();
  if (!books_.options.checks || !event.wait) return;
  process.CheckAtExit(event, with_.findings.ArmamentOf(event.image_ns),
                      [&] { with_.programs.gates().OpenHeld(*event.wait); });
}

void HeapRecorder::AddToProcess(const HeapEvent& event, const HeapOrigin& origin) {
  using enum HeapEvent::Kind;
  WatchedProcess& process = ProcessOf(event);
  // Its first events are the loader's, from before it is armed.
  if (event.kind == kAllocated || event.kind == kReleased) {
    has_seen_allocator_ = true;
    if (!process.has_armament())
      process.SetArmament(with_.findings.ArmamentOf(event.image_ns), with_.gaps.Read().total() > 0);
  }
  if (event.kind == kForked) {
    EndProcess(event.child);
    processes_.emplace(event.child, process.Fork(event.child));
  } else if (event.kind == kExiting) {
    AtExit(event, process);
  } else if (!books_.profile.probed_until_ns) {
    if (event.waits_for_snapshot ||
        (event.kind == kExitHandlers && books_.options.finds_duplicates))
      process.LookForDuplicates();
    process.Add(event, origin);
  }
}

void HeapRecorder::Add(const HeapEvent& event, absl::Span<const SampleRecord> frames,
                       const StackCopy* copy) {
  NoteLosses(event.lost_before);
  HeapOrigin origin = OriginOf(event, frames, copy);
  if (const auto call = mmap_calls_.extract(event.tid);
      call && event.kind == HeapEvent::Kind::kMapped)
    origin = call.mapped();
  if (event.kind == HeapEvent::Kind::kEnded) {
    EndProcess(event.pid);
  } else if (event.kind == HeapEvent::Kind::kMmapCalled) {
    (mmap_calls_[event.tid] = origin).copy = nullptr;
  } else if (event.kind != HeapEvent::Kind::kPageFault) {
    AddToProcess(event, origin);
  } else if (resident_) {
    resident_->RaiseLevelTo(with_.programs.heap().PageLevelForRoom());
    resident_->AddFault(event.pid, event.range.start, origin.stack, event.time_ns);
    with_.programs.heap().SetPageLevel(resident_->level());
  }
  if (event.wait) with_.programs.gates().OpenHeld(*event.wait);
  sizes_.SetHeapBytes(Minus(event.time_ns, start_ns_), books_.ledger.live_bytes());
  if (event.kind != HeapEvent::Kind::kAllocated || books_.options.sees_all) return;
  sampling_.CountSample(event.period, event.time_ns, books_.ledger);
  SetPeriod(sampling_.period());
}

void HeapRecorder::ReadResidentSize(uint64_t now_ns) {
  ResidentSize all;
  for (const TracedProcess& process : with_.programs.processes().All()) {
    const ResidentSize size = ResidentSizeOf(process.pid);
    all.bytes += size.bytes;
    all.anonymous_bytes = std::max(all.anonymous_bytes, size.anonymous_bytes);
  }
  if (all.bytes > 0) sizes_.SetResidentBytes(Minus(now_ns, start_ns_), all.bytes);
  most_anonymous_bytes_ = std::max(most_anonymous_bytes_, all.anonymous_bytes);
}

// Events arrive in order, so no release is missing from the figures as they stand.
void HeapRecorder::StopProbing(uint64_t now_ns) {
  books_.profile.probed_until_ns = now_ns - start_ns_;
  SetPeriod(0);
  for (auto& [pid, process] : processes_) process.End();
  with_.arming.Post([](ProcessArmer& armer) { armer.DropAllocatorProbes(); });
}

uint64_t HeapRecorder::patience_ns() const {
  constexpr uint64_t kLeastNs = 2'000'000;
  return std::clamp((MonotonicNs() - start_ns_) / 50, kLeastNs, kTickNs / 4);
}

void HeapRecorder::Tick(bool is_up_to_date) {
  const uint64_t now_ns = MonotonicNs();
  HeapControl& control = with_.programs.heap();
  control.ShowSignOfLife();
  if (now_ns < next_size_ns_) return;
  next_size_ns_ = now_ns + patience_ns() / 2;
  ReadResidentSize(now_ns);
  if (!books_.options.sees_all) {
    sampling_.Tick(now_ns, books_.ledger, is_up_to_date);
    SetPeriod(sampling_.period());
    // As on a virtual machine. No figure depends on it, so it is not worth a calibration.
    constexpr uint64_t kCostOfHitNs = 2000;
    const uint64_t cost_ns = control.ProbeHits() * kCostOfHitNs;
    if (!books_.profile.probed_until_ns && cost_ns > budget_.AllowedNs(now_ns - start_ns_))
      StopProbing(now_ns);
  }
  // A block whose release is still in the ring would seem to have changed.
  if (now_ns < next_look_ns_ || !is_up_to_date) return;
  if (resident_) resident_->RefreshAll();
  for (auto& [pid, process] : processes_) {
    if (books_.options.finds_duplicates) process.LookForDuplicates(process.FilledBeforeNs(now_ns));
  }
  constexpr uint64_t kLeastBetweenLooksNs = 250'000'000;
  constexpr uint64_t kRestPerLook = 20;
  next_look_ns_ = now_ns + kLeastBetweenLooksNs + kRestPerLook * (MonotonicNs() - now_ns);
}

void HeapRecorder::AddNotes(std::vector<std::string>& notes) const {
  std::ranges::copy(with_.findings.Notes(), std::back_inserter(notes));
  if (lost_events_ > 0) {
    notes.push_back(absl::StrCat(Counted(lost_events_, "event"),
                                 " could not be read in time. The blocks from before may have "
                                 "been freed unseen, so they count neither as live nor as leaks."));
  }
  if (const uint64_t faults = with_.programs.heap().LostFaults(); faults > 0)
    notes.push_back(absl::StrCat("Not counted: about ", Counted(faults, "page fault"), "."));
  for (const auto& [why, count] : books_.unchecked) {
    notes.push_back(absl::StrCat(
        "Leaks were not looked for in ",
        count == 1 ? "one program: " : Counted(count, "program") + ", each because ", why, "."));
  }
  uint64_t peak_bytes = 0;
  uint64_t mapped_bytes = 0;
  for (const auto& [key, tally] : books_.profile.sites) {
    peak_bytes += tally.peak_bytes;
    if (key.first == HeapSource::kMapping) mapped_bytes += tally.peak_bytes;
  }
  constexpr uint64_t kWorthSaying = 16 << 20;
  if (resident_ || books_.profile.probed_until_ns) return;
  if (mapped_bytes > peak_bytes / 2 && mapped_bytes > kWorthSaying / 8 && has_seen_allocator_) {
    notes.emplace_back(
        "Most of the memory is mapped by the program itself. If it has its own allocator, the "
        "stacks "
        "show who made that grow, not who owns the blocks; for Python, --env PYTHONMALLOC=malloc "
        "does.");
  } else if (most_anonymous_bytes_ > 4 * peak_bytes + kWorthSaying) {
    notes.push_back(absl::StrCat("The program used ", FormatSize(most_anonymous_bytes_),
                                 " of private memory, far more than its "
                                 "heap. It may have its own allocator or large variables; with -p, "
                                 "page faults show who uses it."));
  }
}

UnnamedStacks HeapRecorder::Finish(std::vector<std::string>& notes) {
  const uint64_t now_ns = MonotonicNs();
  HeapProfile& profile = books_.profile;
  NoteLosses(with_.programs.heap().LostEvents());
  ReadResidentSize(now_ns);
  if (resident_) resident_->Finish(profile);
  for (auto& [pid, process] : processes_) {
    process.DropVanishedMappings(now_ns);
    if (books_.options.finds_duplicates) process.LookForDuplicates();
    process.End();
  }
  books_.ledger.AddSitesTo(profile);
  profile.timeline = sizes_.Points();
  profile.has_gaps |= with_.gaps.Read().total() > 0;
  if (resident_ && !has_seen_allocator_) profile.probed_until_ns = 0;
  AddNotes(notes);
  UnnamedStacks stacks = stacks_.Take();
  stacks.heap = std::move(profile);
  return stacks;
}

}  // namespace tracer
