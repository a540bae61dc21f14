#include "heap/watched_process.h"

#include <algorithm>

#include "heap/leaks.h"
#include "heap/process_scan.h"
#include "patch/stub_routines.h"
#include "target/mappings.h"
#include "x86/saved_registers.h"

namespace tracer {
namespace {

AddressRange InWholePages(AddressRange range) {
  return {range.start, (range.end + kPageBytes - 1) / kPageBytes * kPageBytes};
}

}  // namespace

WatchedProcess::WatchedProcess(HeapBooks& books, pid_t pid, uint64_t image_ns)
    : books_(&books),
      pid_(pid),
      image_ns_(image_ns),
      misuse_(books.watchpoints, books.profile.errors) {}

void WatchedProcess::SetArmament(const HeapArmament& armament, bool arming_had_gaps) {
  has_armament_ = true;
  if (armament.has_kernel_probes && arming_had_gaps) ForgetBlocks();
  misuse_.SetKnowsAllBlocks(armament.sees_all_blocks && !has_forgotten_);
}

WatchedProcess WatchedProcess::Fork(pid_t child) const {
  WatchedProcess copy(*books_, child, image_ns_);
  if (!books_->options.checks) return copy;
  copy.has_forgotten_ = has_forgotten_;
  copy.break_ = break_;
  copy.heap_.blocks = heap_.blocks;
  for (auto& [address, block] : copy.heap_.blocks) block.weight = 0;
  copy.mapping_uses_ = mapping_uses_;
  return copy;
}

void WatchedProcess::Allocate(const HeapEvent& event, const HeapOrigin& origin) {
  const bool checks = books_->options.checks;
  const AllocatorFamily family = checks ? misuse_.TakeFamily(event, origin) : event.family;
  books_->ledger.Allocate(heap_, event.range.start,
                          {.size = event.range.size(),
                           .born_ns = event.time_ns,
                           .family = static_cast<uint64_t>(family),
                           .stack = origin.stack,
                           .weight = static_cast<float>(1 / event.chance)});
  threads_[event.tid].latest_allocation = event.range.start;
  newest_births_ns_.at(allocations_++ % newest_births_ns_.size()) = event.time_ns;
  needs_check_ = checks;
  if (checks) misuse_.NoteAllocation(event);
}

void WatchedProcess::Free(const HeapEvent& event, const HeapOrigin& origin) {
  const uint64_t address = event.range.start;
  ThreadState& thread = threads_[event.tid];
  const bool is_temporary =
      std::exchange(thread.latest_allocation, 0) == address && event.none_between;
  const std::optional<Block> block =
      books_->ledger.Release(heap_, address, event.time_ns, is_temporary);
  thread.latest_release.reset();
  if (block) thread.latest_release = {address, *block, event.time_ns, is_temporary};
  if (books_->options.checks) misuse_.NoteRelease(event, origin, block, heap_.blocks);
}

void WatchedProcess::UndoRelease(const HeapEvent& event) {
  const std::optional<Release> release = std::exchange(threads_[event.tid].latest_release, {});
  // A sampling stub has forgotten the block, and would not report its release.
  if (!release || release->address != event.range.start || !books_->options.sees_all) return;
  books_->ledger.Restore(heap_, release->address, release->block, release->time_ns,
                         release->was_temporary);
  misuse_.NoteInUse({release->address, release->address + release->block.size});
}

void WatchedProcess::Widen(const HeapEvent& event) {
  const auto block = heap_.blocks.find(event.range.start);
  if (block == heap_.blocks.end() || event.range.size() < block->second.size) return;
  block->second.slack = std::min<uint64_t>(event.range.size() - block->second.size, UINT16_MAX);
  misuse_.NoteInUse(event.range);
}

bool WatchedProcess::Unmap(AddressRange range, uint64_t now_ns) {
  auto use = FindAround(mapping_uses_, range.start);
  if (use == mapping_uses_.end()) use = mapping_uses_.lower_bound(range.start);
  MappingUses remains;
  for (; use != mapping_uses_.end() && use->first < range.end; use = mapping_uses_.erase(use)) {
    const auto& [start, old] = *use;
    if (start < range.start) remains[start] = {range.start - start, old.kind};
    if (start + old.size > range.end) remains[range.end] = {start + old.size - range.end, old.kind};
  }
  mapping_uses_.merge(remains);
  return books_->ledger.Unmap(heap_, range, now_ns);
}

void WatchedProcess::Map(const HeapEvent& event, const HeapOrigin& origin) {
  const AddressRange range = InWholePages(event.range);
  const bool is_memory = event.kind == HeapEvent::Kind::kRemapped
                             ? Unmap(InWholePages(event.old_range), event.time_ns)
                             : event.is_memory;
  Unmap(range, event.time_ns);
  misuse_.NoteInUse(range);
  using enum MappingUse::Kind;
  if (books_->options.checks && origin.is_in_allocator) {
    mapping_uses_[range.start] = {range.size(), kOfAllocator};
  } else if (books_->options.checks && event.is_stack) {
    mapping_uses_[range.start] = {range.size(),
                                  origin.is_mapped_by_runtime ? kThreadStack : kOtherStack};
  }
  if (!is_memory || origin.is_in_allocator) return;
  // Without its stack it may be the allocator's, and must not count twice.
  books_->profile.has_gaps |= origin.stack == kEmptyStack;
  if (origin.is_mapped_by_runtime) return;
  books_->ledger.Map(heap_, range.start,
                     {.size = range.size(), .born_ns = event.time_ns, .stack = origin.stack});
}

// What the program takes with `sbrk` lies among the allocator's memory, but may hold roots.
void WatchedProcess::MoveBreak(const HeapEvent& event, const HeapOrigin& origin) {
  const uint64_t before = break_ != 0 ? break_ : StartOfHeap(pid_);
  break_ = event.range.start;
  if (break_ < before) Unmap({break_, before}, event.time_ns);
  if (break_ <= before || before == 0) return;
  if (origin.is_in_allocator) {
    mapping_uses_[before] = {break_ - before};
  } else {
    misuse_.NoteInUse({before, break_});
  }
}

void WatchedProcess::Add(const HeapEvent& event, const HeapOrigin& origin) {
  using enum HeapEvent::Kind;
  if (event.kind == kMapped || event.kind == kRemapped) return Map(event, origin);
  if (event.kind == kBreakMoved) return MoveBreak(event, origin);
  if (event.kind == kUnmapped) Unmap(InWholePages(event.range), event.time_ns);
  if (origin.is_in_allocator) return;
  switch (event.kind) {
    case kAllocated:
      return Allocate(event, origin);
    case kReleased:
      return Free(event, origin);
    case kReleaseUndone:
      return UndoRelease(event);
    case kUsableSize:
      return Widen(event);
    case kForwardedNew:
    case kForwardedDelete:
      return misuse_.NoteForwarder(event);
    case kWatchpointHit:
      return misuse_.NoteHit(event, origin, heap_.blocks);
    case kExitHandlers:
      if (origin.copy != nullptr && !exit_call_) exit_call_ = {event.tid, origin.copy->registers};
      return;
    default:
      return;
  }
}

// Age alone does not tell, since the thread may have been waiting for a CPU, or for us.
uint64_t WatchedProcess::FilledBeforeNs(uint64_t now_ns) const {
  constexpr uint64_t kFillingNs = 20'000'000;
  return std::min(now_ns - kFillingNs, std::ranges::min(newest_births_ns_));
}

void WatchedProcess::LookForDuplicates(uint64_t born_before_ns) {
  const std::optional<pid_t> thread = FindLiveThread(pid_);
  if (!thread) return;
  ProcessScan scan(*thread);
  duplicates_.Look(heap_.blocks, born_before_ns,
                   [&scan](AddressRange range) { return scan.Read(range); });
}

void WatchedProcess::CheckAtExit(const HeapEvent& event, const HeapArmament& armament,
                                 const std::function<void()>& let_go) {
  has_reached_exit_ = true;
  if (!armament.sees_all_blocks) misuse_.SetKnowsAllBlocks(false);
  if (!needs_check_ || !misuse_.knows_all_blocks()) return;
  const FrozenProcess frozen(pid_, event.tid, let_go);
  if (!frozen.registers().contains(event.tid)) return;
  Roots roots{.of_allocator = armament.allocator_data};
  std::vector<ThreadPosition> positions;
  for (const auto& [thread, saved] : frozen.registers()) {
    const bool is_exiting = thread == event.tid;
    const DwarfRegisters registers = is_exiting && exit_call_ && exit_call_->first == thread
                                         ? exit_call_->second
                                         : ToDwarfRegisters(&saved.r15);
    // That thread is at a call, so nothing below it or in its scratch registers is in use.
    positions.push_back(
        {registers[kDwarfStackPointer] - (is_exiting ? 0 : kRedZoneBytes), saved.fs_base});
    for (size_t i = 0; i < registers.size(); ++i) {
      if (!is_exiting || IsKeptAcrossCalls(i)) roots.registers.push_back(registers.at(i));
    }
  }
  roots.ranges = FindRoots(event.tid, mapping_uses_, positions, {armament.stub_memory});
  ProcessScan scan(event.tid);
  HeapErrors leaks;
  FindLeaks(
      heap_.blocks, roots,
      [&scan](AddressRange range, auto visit) { scan.ForEachWord(range, visit); }, leaks);
  // Had it been killed meanwhile, all would seem lost.
  if (MappingsOrNone(event.tid).empty()) return;
  for (const auto& [leak, sum] : leaks) books_->profile.errors[leak].Add(sum);
  needs_check_ = false;
}

void WatchedProcess::ForgetBlocks() {
  books_->ledger.Forget(heap_);
  misuse_.ForgetReleases();
  misuse_.SetKnowsAllBlocks(false);
  has_forgotten_ = true;
}

void WatchedProcess::DropVanishedMappings(uint64_t now_ns) {
  if (heap_.mappings.empty()) return;
  uint64_t end = 0;
  for (const Mapping& mapping : MappingsOrNone(FindLiveThread(pid_).value_or(0)))
    books_->ledger.Unmap(heap_, {std::exchange(end, mapping.range.end), mapping.range.start},
                         now_ns);
}

void WatchedProcess::End() {
  if (std::exchange(needs_check_, false)) {
    ++books_->unchecked[!misuse_.knows_all_blocks()
                            ? "it was running already, or not all of its blocks were seen"
                        : has_reached_exit_
                            ? "it could not be stopped at its exit, as under a debugger"
                            : "it died of a signal, ran another program, or had not ended"];
  }
  books_->ledger.End(heap_);
  duplicates_.Finish(books_->profile);
}

}  // namespace tracer
