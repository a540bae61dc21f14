#include "probes/open_calls.h"

#include <algorithm>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "bpf/shared.h"

namespace tracer {
namespace {

void AddKernelPauses(pauses& sum, const pauses& more) {
  sum.blocked_ns += more.blocked_ns;
  sum.runnable_ns += more.runnable_ns;
  sum.tracer_ns += more.tracer_ns;
  sum.inflated_ns += more.inflated_ns;
}

// Adds the time off the CPU that is under way.
pauses PausesUpTo(uint64_t stop_ns, const thread_state& thread, pauses all) {
  if (thread.absent_since_ns == 0 || thread.absent_since_ns > stop_ns) return all;
  const uint64_t absent_ns = stop_ns - thread.absent_since_ns;
  if (thread.absence == ABSENT_FOR_TRACER || thread.absence == ABSENT_IN_HIT) {
    all.tracer_ns += absent_ns;
  } else if (thread.absence == ABSENT_RUNNABLE) {
    all.runnable_ns += absent_ns;
  } else {
    const uint64_t runnable_ns =
        thread.woken_ns == 0 ? 0 : stop_ns - std::min<uint64_t>(stop_ns, thread.woken_ns);
    all.runnable_ns += runnable_ns;
    all.blocked_ns += absent_ns - runnable_ns;
  }
  return all;
}

}  // namespace

Pauses AllPausesUpTo(uint64_t stop_ns, const thread_state& thread) {
  return PausesOf(PausesUpTo(stop_ns, thread, thread.all_pauses));
}

std::vector<ClosedCall> CloseOpenFrames(
    std::vector<std::pair<frame_key, open_frame>> frames, absl::Span<const thread_state> threads,
    uint64_t stop_ns, absl::FunctionRef<bool(const frame_key&, const open_frame&)> runs_on) {
  using Key = std::tuple<uint32_t, uint64_t, uint32_t>;
  std::erase_if(frames, [](const auto& entry) { return entry.first.level == SUSPENDED_LEVEL; });
  std::ranges::sort(frames, std::greater(), [](const auto& entry) { return entry.second.depth; });
  absl::flat_hash_map<Key, open_frame*> by_key;
  for (auto& [key, frame] : frames) by_key[{key.pid, key.slot, key.level}] = &frame;
  absl::flat_hash_map<Key, pauses> not_given;  // By the frame that is next in line for them.
  for (const thread_state& thread : threads) {
    not_given[{thread.current.pid, thread.current.slot, thread.current.level}] =
        PausesUpTo(stop_ns, thread, thread.pauses);
  }

  std::vector<ClosedCall> calls;
  for (auto& [key, frame] : frames) {
    const bool lasts = runs_on(key, frame) && (frame.flags & FRAME_JUMPED) == 0;
    const Key parent_key(key.pid, frame.parent_slot, frame.parent_level);
    const pauses latest = not_given[{key.pid, key.slot, key.level}];
    AddKernelPauses(lasts ? frame.own_pauses : not_given[parent_key], latest);
    pauses with_callees = frame.own_pauses;
    AddKernelPauses(with_callees, frame.callee_pauses);
    const uint64_t end_ns = std::max<uint64_t>(frame.seen_ns, lasts ? stop_ns : 0);
    const uint64_t inclusive_ns = end_ns - frame.start_ns;
    const auto found = by_key.find(parent_key);
    if (found != by_key.end() && (frame.flags & FRAME_OWN_STACK) == 0 &&
        found->second->start_ns <= frame.start_ns) {
      open_frame& parent = *found->second;
      parent.callees_ns += inclusive_ns;
      AddKernelPauses(parent.callee_pauses, with_callees);
      parent.seen_ns = std::max<uint64_t>(parent.seen_ns, end_ns);
    }
    if ((frame.flags & FRAME_TIMED) == 0) continue;
    calls.push_back(
        {{.pid = key.pid,
          .tid = frame.tid,
          .context = frame.context,
          .depth = frame.depth,
          .flags = CALL_UNFINISHED | CALL_END_UNSEEN,
          .start_ns = frame.start_ns,
          .inclusive_ns = inclusive_ns,
          .exclusive_ns = inclusive_ns - std::min<uint64_t>(inclusive_ns, frame.callees_ns),
          .pauses = PausesOf(with_callees)},
         PausesOf(frame.own_pauses)});
  }
  return calls;
}

}  // namespace tracer
