// What the programs report of the heap, and how we steer them: see bpf/heap_events.bpf.h.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>

#include "code/allocators.h"
#include "probes/gates.h"

struct heap_control;
struct heap_event;

namespace tracer {

enum class HeapMoment : uint8_t { kAtEntry, kAtReturn, kBeforeInStub, kAfterInStub };
// `pid` is 0 in a stub.
uint64_t HeapCookie(const AllocatorFunction& function, HeapMoment moment, pid_t pid);

struct HeapEvent {
  enum class Kind : uint8_t {
    kAllocated = 1,
    kReleased,
    kReleaseUndone,  // A realloc has failed.
    kUsableSize,
    kForwardedNew,
    kForwardedDelete,
    kMmapCalled,
    kMapped,
    kUnmapped,
    kRemapped,
    kBreakMoved,  // To the start of its range.
    kPageFault,
    kWatchpointHit,
    kForked,
    kExitHandlers,
    kExiting,
    kEnded,  // By an exit or an exec.
  };
  // Where the thread is, as its registers have it.
  enum class Place : uint8_t { kAnywhere, kAtCall, kAfterCall };

  Kind kind = Kind::kAllocated;
  pid_t pid = 0;
  pid_t tid = 0;
  uint64_t time_ns = 0;
  uint64_t image_ns = 0;  // As in TracedProcess.
  AddressRange range;
  AllocatorFamily family = AllocatorFamily::kMalloc;
  Place place = Place::kAnywhere;
  uint64_t stack_pointer = 0;
  uint32_t lost_before = 0;  // How many events have found no room so far.
  bool is_in_allocator = false;

  uint64_t period = 0;  // These two are of an allocation. 1 means that all are seen.
  double chance = 1;
  bool none_between = false;  // Of a release: no allocation has come since the latest sample.
  bool is_memory = false;     // These two are of a mapping.
  bool is_stack = false;
  AddressRange old_range;       // Of a remap.
  uint64_t return_address = 0;  // Of a forwarder.
  pid_t child = 0;

  std::optional<GateWait> wait;  // Its thread goes on only when this is opened.
  bool waits_for_watchpoint = false;
  bool waits_for_snapshot = false;
};

// All but whose it is, and when.
HeapEvent HeapEventIn(const heap_event& in);

// Whether faults on that page are reported, where one page in 2 to the power of `level` is.
bool IsSampledPage(uint64_t address, uint32_t level);

// Thread-safe.
class HeapControl {
 public:
  explicit HeapControl(heap_control& control) : control_(control) {}

  // For the kernel's probes: the mean of bytes between two samples. With 0 they report nothing.
  void SetPeriod(uint32_t bytes);
  void SetPageLevel(uint32_t level);
  // The least level at which the kernel counts faults, since its ring was filling up.
  uint32_t PageLevelForRoom() const;
  // Threads that have given up waiting for us will do so again.
  void ShowSignOfLife();

  uint32_t LostEvents() const;
  uint64_t LostFaults() const;
  uint64_t ProbeHits() const;

 private:
  heap_control& control_;
};

}  // namespace tracer
