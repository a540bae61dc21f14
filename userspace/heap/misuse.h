// Judges the releases of one process, and the hits of its watchpoints.
//
// All is judged by what the events before it say, never by what a watchpoint was meant for. So one
// that is out of date costs time, but raises no alarm.
#pragma once

#include <map>

#include "heap/ledger.h"
#include "heap/watchpoints.h"
#include "probes/heap_events.h"
#include "unwind/unwinder.h"

namespace tracer {

using HeapErrors = std::map<HeapError, BlockSum>;

// Where an event came from.
struct HeapOrigin {
  StackId stack = kEmptyStack;
  const StackCopy* copy = nullptr;  // Null if it has no stack.
  bool is_in_allocator = false;
  bool may_read_ahead = false;  // As string functions do.
  bool is_from_forwarder = false;
  bool has_only_runtime = false;  // All frames are in the C library or the loader.
  bool is_mapped_by_runtime = false;
};

class MisuseChecker {
 public:
  // Both must outlive it.
  MisuseChecker(Watchpoints& watchpoints, HeapErrors& errors)
      : watchpoints_(&watchpoints), errors_(&errors) {}

  // Without that, a release of an unknown address is no error.
  void SetKnowsAllBlocks(bool knows) { knows_all_blocks_ = knows; }
  bool knows_all_blocks() const { return knows_all_blocks_; }

  void NoteForwarder(const HeapEvent& event);
  // That of the outermost function which the event came through.
  AllocatorFamily TakeFamily(const HeapEvent& event, const HeapOrigin& origin);

  // The range is the program's to use, again.
  void NoteInUse(AddressRange range);
  void NoteAllocation(const HeapEvent& event);
  // `block` is the one that was live there, if any.
  void NoteRelease(const HeapEvent& event, const HeapOrigin& origin,
                   const std::optional<Block>& block, const Blocks& live);
  void NoteHit(const HeapEvent& event, const HeapOrigin& origin, const Blocks& live);
  void ForgetReleases() { freed_.clear(); }

 private:
  struct FreedBlock {
    uint64_t size = 0;
    StackId allocated_at = kEmptyStack;
    StackId freed_at = kEmptyStack;

    uint64_t usable() const { return size; }
  };

  void Report(const HeapError& error, uint64_t bytes);
  void WatchFreed(uint64_t address, const FreedBlock& block);

  Watchpoints* watchpoints_;
  HeapErrors* errors_;
  bool knows_all_blocks_ = false;
  absl::btree_map<uint64_t, FreedBlock> freed_;       // And not used since.
  absl::flat_hash_map<pid_t, HeapEvent> forwarders_;  // By thread.
  absl::flat_hash_map<StackId, uint32_t> turns_;      // By where blocks are released.
  uint32_t ends_watched_ = 0;
};

}  // namespace tracer
