#include "heap/misuse.h"

#include "binary/bytes.h"
#include "heap/masked_access.h"
#include "target/process_memory.h"
#include "x86/platform.h"

namespace tracer {
namespace {

// The first two watchpoints take turns at the ends of blocks, and the others are in a freed one.
constexpr size_t kWatchedEnds = 2;
constexpr size_t kMostFreedBlocksKept = 1 << 20;
constexpr uint64_t kWordBytes = sizeof(uint64_t);
// How much stack lies between a forwarder and the function that it calls.
constexpr uint64_t kDeepestForwarding = 512;

bool IsStillInProgress(const HeapEvent& forwarder, const StackCopy& stack) {
  return ValueAt<uint64_t>(stack.bytes, forwarder.stack_pointer - stack.start) ==
         forwarder.return_address;
}

// The C library's string functions read whole vectors, also beside the string that they were given.
bool WasGivenTo(const StackCopy& call, AddressRange freed, uint64_t hit, const Blocks& live) {
  constexpr uint64_t kWidestRead = 256;
  bool was_given = false;
  for (const uint8_t argument : {kDwarfFirstArgument, kDwarfSecondArgument}) {
    const uint64_t pointer = call.registers.at(argument);
    const auto block = FindAround(live, pointer);
    const AddressRange near_hit{hit - kWidestRead, hit + kWidestRead};
    if (block != live.end() && near_hit.Overlaps({block->first, block->first + block->second.size}))
      return false;
    was_given |= pointer >= freed.start && pointer <= hit;
  }
  return was_given;
}

}  // namespace

void MisuseChecker::Report(const HeapError& error, uint64_t bytes) {
  (*errors_)[error].Add({1, bytes});
}

void MisuseChecker::NoteForwarder(const HeapEvent& event) {
  const auto [outer, is_new] = forwarders_.try_emplace(event.tid, event);
  if (outer->second.kind != event.kind ||
      outer->second.stack_pointer - event.stack_pointer > kDeepestForwarding)
    outer->second = event;
}

AllocatorFamily MisuseChecker::TakeFamily(const HeapEvent& event, const HeapOrigin& origin) {
  if (origin.copy == nullptr) return AllocatorFamily::kUnknown;
  const auto found = forwarders_.extract(event.tid);
  const HeapEvent* outer = found ? &found.mapped() : nullptr;
  const uint64_t slot = origin.copy->registers[kDwarfStackPointer] - kStackWordBytes;
  // It may have jumped here. But what it calls in order to throw is none of its blocks.
  if (outer != nullptr && IsStillInProgress(*outer, *origin.copy) &&
      (outer->kind == HeapEvent::Kind::kForwardedNew) ==
          (event.kind == HeapEvent::Kind::kAllocated) &&
      (origin.is_from_forwarder || outer->stack_pointer == slot))
    return outer->family;
  return origin.is_from_forwarder ? AllocatorFamily::kUnknown : event.family;
}

void MisuseChecker::NoteInUse(AddressRange range) {
  auto first = FindAround(freed_, range.start);
  if (first == freed_.end()) first = freed_.lower_bound(range.start);
  freed_.erase(first, freed_.lower_bound(std::max(range.end, range.start + 1)));
}

void MisuseChecker::NoteAllocation(const HeapEvent& event) {
  NoteInUse(event.range);
  // `pvalloc` grants whole pages.
  if (event.waits_for_watchpoint && event.range.start % kPageBytes != 0) {
    // One that is left from an earlier block would make a write look like a read.
    watchpoints_->Clear({event.range.start, event.range.end + 1});
    watchpoints_->Set(ends_watched_++ % kWatchedEnds, {event.range.end, event.range.end + 1},
                      false);
  }
}

// The first word is the likeliest to be used, so it has every fourth turn.
void MisuseChecker::WatchFreed(uint64_t address, const FreedBlock& block) {
  if (block.size == 0 || address % kWordBytes != 0) return;
  const uint64_t words = (block.size + kWordBytes - 1) / kWordBytes;
  uint32_t& turn = turns_[block.freed_at];
  for (size_t index = kWatchedEnds; index < Watchpoints::kCount; ++index, ++turn) {
    const uint64_t word = turn % 4 == 0 || words == 1 ? 0 : 1 + (turn - turn / 4 - 1) % (words - 1);
    watchpoints_->Set(index, AddressRange{0, kWordBytes}.MovedBy(address + word * kWordBytes),
                      true);
  }
}

void MisuseChecker::NoteRelease(const HeapEvent& event, const HeapOrigin& origin,
                                const std::optional<Block>& block, const Blocks& live) {
  using enum HeapErrorKind;
  const uint64_t address = event.range.start;
  const AllocatorFamily family = TakeFamily(event, origin);
  if (block) {
    const auto made_by = static_cast<AllocatorFamily>(block->family);
    if (made_by != family && std::max(made_by, family) != AllocatorFamily::kUnknown)
      Report({kMismatchedFree, false, origin.stack, block->stack}, block->size);
    if (freed_.size() == kMostFreedBlocksKept) freed_.erase(freed_.begin());
    const FreedBlock& freed = freed_[address] = {block->size, block->stack, origin.stack};
    if (event.waits_for_watchpoint) WatchFreed(address, freed);
    return;
  }
  // As a thread ends, glibc passes the blocks in its cache to `free` once more.
  if (origin.has_only_runtime) return;
  if (const auto freed = freed_.find(address); freed != freed_.end()) {
    const auto& [size, allocated_at, freed_at] = freed->second;
    Report({kDoubleFree, false, origin.stack, allocated_at, freed_at}, size);
  } else if (const auto around = FindAround(live, address); around != live.end()) {
    Report({kInvalidFree, false, origin.stack, around->second.stack}, around->second.size);
  } else if (knows_all_blocks_) {
    Report({kInvalidFree, false, origin.stack}, 0);
  }
}

void MisuseChecker::NoteHit(const HeapEvent& event, const HeapOrigin& origin, const Blocks& live) {
  const uint64_t address = event.range.start;
  if (origin.is_in_allocator || origin.has_only_runtime || origin.copy == nullptr) return;
  // The copy's instruction pointer is at the last byte of the instruction.
  const DwarfRegisters& registers = origin.copy->registers;
  const std::string code =
      ProcessMemory(event.pid, O_RDONLY)
          .Read(registers[kDwarfInstructionPointer] + 1 - kLongestMaskedInstruction,
                kLongestMaskedInstruction);
  if (MayBeMaskedOut(code, address, registers, origin.may_read_ahead)) return;
  const auto around = FindAround(live, address);
  if (around == live.end() || around->second.size == 0) {
    const auto before = around != live.end() ? around : FindAround(live, address - 1);
    const auto freed = FindAround(freed_, address);
    // Only a watchpoint that sees no reads is ever put at the end of a block.
    if (before != live.end() && watchpoints_->IsOnlyForWrites(address)) {
      Report({HeapErrorKind::kOverflow, false, origin.stack, before->second.stack},
             before->second.size);
    } else if (freed != freed_.end()) {
      const auto& [size, allocated_at, freed_at] = freed->second;
      if (origin.may_read_ahead &&
          !WasGivenTo(*origin.copy, {freed->first, freed->first + size}, address, live))
        return;
      Report({HeapErrorKind::kUseAfterFree, false, origin.stack, allocated_at, freed_at}, size);
    }
  }
  watchpoints_->Clear({address, address + 1});
}

}  // namespace tracer
