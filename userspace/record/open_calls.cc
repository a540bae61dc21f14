#include "record/open_calls.h"

#include <algorithm>
#include <tuple>

#include "absl/container/flat_hash_map.h"

namespace tracer {

std::vector<call_record> CloseOpenFrames(
    std::vector<std::pair<frame_key, open_frame>> frames, uint64_t stop_ns,
    absl::FunctionRef<bool(const frame_key&, const open_frame&)> runs_on) {
  std::erase_if(frames, [](const auto& entry) { return entry.first.level == SUSPENDED_LEVEL; });
  std::ranges::sort(frames, std::greater(), [](const auto& entry) { return entry.second.depth; });
  absl::flat_hash_map<std::tuple<uint32_t, uint64_t, uint32_t>, open_frame*> by_key;
  for (auto& [key, frame] : frames) by_key[{key.pid, key.slot, key.level}] = &frame;

  std::vector<call_record> records;
  for (const auto& [key, frame] : frames) {
    const bool lasts = runs_on(key, frame) && (frame.flags & FRAME_JUMPED) == 0;
    const uint64_t end_ns = std::max<uint64_t>(frame.seen_ns, lasts ? stop_ns : 0);
    const uint64_t inclusive_ns = end_ns - frame.start_ns;
    const auto found = by_key.find({key.pid, frame.parent_slot, frame.parent_level});
    if (found != by_key.end() && (frame.flags & FRAME_OWN_STACK) == 0 &&
        found->second->start_ns <= frame.start_ns) {
      open_frame& parent = *found->second;
      parent.callees_ns += inclusive_ns;
      parent.waited_ns += frame.waited_ns;
      parent.seen_ns = std::max<uint64_t>(parent.seen_ns, end_ns);
    }
    if ((frame.flags & FRAME_TIMED) == 0) continue;
    records.push_back(
        {.kind = RECORD_CALL,
         .flags = CALL_UNFINISHED | CALL_END_UNSEEN,
         .pid = key.pid,
         .tid = frame.tid,
         .context = frame.context,
         .depth = frame.depth,
         .start_ns = frame.start_ns,
         .inclusive_ns = inclusive_ns,
         .exclusive_ns = inclusive_ns - std::min<uint64_t>(inclusive_ns, frame.callees_ns),
         .waiting_ns = frame.waited_ns});
  }
  return records;
}

}  // namespace tracer
