// Follows the heap of one process, event by event.
#pragma once

#include <array>

#include "heap/duplicates.h"
#include "heap/misuse.h"
#include "heap/roots.h"
#include "probes/programs.h"

namespace tracer {

// What all processes add to.
struct HeapBooks {
  HeapOptions options;
  Ledger ledger;
  Watchpoints watchpoints;
  HeapProfile profile;
  std::map<std::string, uint64_t> unchecked;  // How many were not checked for leaks, by why.
};

// What arming has found out about a process.
struct HeapArmament {
  bool sees_all_blocks = false;  // From its first instruction on.
  bool has_allocator = false;
  bool has_kernel_probes = false;  // A child may run for a while without those.
  AddressRange stub_memory;
  std::vector<AddressRange> allocator_data;
};

class WatchedProcess {
 public:
  // `books` must outlive it.
  WatchedProcess(HeapBooks& books, pid_t pid, uint64_t image_ns);

  uint64_t image_ns() const { return image_ns_; }
  bool has_armament() const { return has_armament_; }
  // At its first call of the allocator, by when any gap in its arming has been counted.
  void SetArmament(const HeapArmament& armament, bool arming_had_gaps);
  // Its blocks count for this one, but the child may release them.
  WatchedProcess Fork(pid_t child) const;

  // Any but those of the process as a whole.
  void Add(const HeapEvent& event, const HeapOrigin& origin);
  // While it runs, it may still be filling the blocks that were born from then on.
  uint64_t FilledBeforeNs(uint64_t now_ns) const;
  void LookForDuplicates(uint64_t born_before_ns = UINT64_MAX);
  // `let_go` opens the wait at its exit.
  void CheckAtExit(const HeapEvent& event, const HeapArmament& armament,
                   const std::function<void()>& let_go);

  // Its events have a gap.
  void ForgetBlocks();
  // Those whose end we have missed.
  void DropVanishedMappings(uint64_t now_ns);
  void End();

 private:
  struct Release {
    uint64_t address = 0;
    Block block;
    uint64_t time_ns = 0;
    bool was_temporary = false;
  };
  struct ThreadState {
    uint64_t latest_allocation = 0;
    std::optional<Release> latest_release;
  };

  void Allocate(const HeapEvent& event, const HeapOrigin& origin);
  void Free(const HeapEvent& event, const HeapOrigin& origin);
  void UndoRelease(const HeapEvent& event);
  void Widen(const HeapEvent& event);
  bool Unmap(AddressRange range, uint64_t now_ns);
  void MoveBreak(const HeapEvent& event, const HeapOrigin& origin);
  void Map(const HeapEvent& event, const HeapOrigin& origin);

  HeapBooks* books_;
  pid_t pid_;
  uint64_t image_ns_;
  bool has_armament_ = false;
  bool has_forgotten_ = false;
  bool has_reached_exit_ = false;
  uint64_t break_ = 0;
  bool needs_check_ = false;  // It has made blocks, and they have not been looked at for leaks.
  ProcessHeap heap_;
  std::array<uint64_t, 64> newest_births_ns_{};  // Each allocation overwrites the oldest.
  uint64_t allocations_ = 0;
  absl::flat_hash_map<pid_t, ThreadState> threads_;
  MisuseChecker misuse_;
  MappingUses mapping_uses_;
  DuplicateFinder duplicates_;
  // Where `exit` was called: the frames below may have stale pointers.
  std::optional<std::pair<pid_t, DwarfRegisters>> exit_call_;
};

}  // namespace tracer
