#include "probes/heap_events.h"

#include <bit>
#include <cmath>

#include "bpf/shared_heap.h"
#include "probes/live.h"

namespace tracer {
namespace {

static_assert(static_cast<int>(AllocatorRole::kFree) == HEAP_ROLE_FREE &&
              static_cast<int>(AllocatorRole::kExit) == HEAP_ROLE_EXIT &&
              static_cast<int>(HeapMoment::kAfterInStub) == HEAP_AFTER_IN_STUB &&
              static_cast<int>(HeapEvent::Kind::kEnded) == HEAP_ENDED);

double ChanceOfSample(const heap_event& in) {
  if (in.other <= 1) return 1;
  // The note of a stub is the target's to spoil.
  const double periods = static_cast<double>(std::max<uint64_t>(in.size, 1)) /
                         static_cast<double>(std::min<uint64_t>(in.other, UINT32_MAX));
  return (in.flags & HEAP_BY_COUNTDOWN) != 0 ? -std::expm1(-periods) : std::min(periods, 1.0);
}

}  // namespace

uint64_t HeapCookie(const AllocatorFunction& function, HeapMoment moment, pid_t pid) {
  return std::bit_cast<uint64_t>(heap_cookie{.role = static_cast<uint8_t>(function.role),
                                             .family = static_cast<uint8_t>(function.family),
                                             .moment = static_cast<uint8_t>(moment),
                                             .pid = static_cast<uint32_t>(pid)});
}

HeapEvent HeapEventIn(const heap_event& in) {
  const auto has = [&in](heap_event_flag flag) { return (in.flags & flag) != 0; };
  HeapEvent out{.kind = static_cast<HeapEvent::Kind>(in.kind),
                .range = {in.address, in.address + in.size},
                .family = static_cast<AllocatorFamily>(in.family),
                .stack_pointer = in.stack_pointer,
                .lost_before = in.lost_before,
                .is_in_allocator = has(HEAP_IN_ALLOCATOR),
                .period = std::max<uint64_t>(in.other, 1),
                .chance = in.kind == HEAP_ALLOCATED ? ChanceOfSample(in) : 1,
                .none_between = has(HEAP_NONE_BETWEEN),
                .is_memory = has(HEAP_IS_MEMORY),
                .is_stack = has(HEAP_IS_STACK),
                .old_range = {in.other, in.other + in.old_size},
                .return_address = in.other,
                .child = static_cast<pid_t>(in.other),
                .waits_for_watchpoint = has(HEAP_FOR_WATCHPOINT),
                .waits_for_snapshot = has(HEAP_FOR_SNAPSHOT)};
  if (has(HEAP_AT_CALL)) out.place = HeapEvent::Place::kAtCall;
  if (has(HEAP_AFTER_CALL)) out.place = HeapEvent::Place::kAfterCall;
  if (has(HEAP_WAITS)) out.wait = GateWait{.ticket = in.ticket};
  return out;
}

bool IsSampledPage(uint64_t address, uint32_t level) {
  return HEAP_PAGE_HASH(address) <= UINT32_MAX >> level;
}

void HeapControl::SetPeriod(uint32_t bytes) { WriteLive(control_.period, bytes); }
void HeapControl::SetPageLevel(uint32_t level) { WriteLive(control_.page_level, level); }
uint32_t HeapControl::PageLevelForRoom() const { return ReadLive(control_.page_level_for_room); }
void HeapControl::ShowSignOfLife() { WriteLive(control_.is_unanswered, 0); }

uint32_t HeapControl::LostEvents() const { return ReadLive(control_.lost_events); }
uint64_t HeapControl::LostFaults() const { return ReadLive(control_.lost_faults); }
uint64_t HeapControl::ProbeHits() const { return ReadLive(control_.probe_hits); }

}  // namespace tracer
