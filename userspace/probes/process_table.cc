#include "probes/process_table.h"

#include <algorithm>

#include "base/clock.h"
#include "base/status.h"
#include "bpf/shared.h"
#include "probes/live.h"

namespace tracer {
namespace {

TracedProcess DescribeTraced(pid_t pid, const traced_process& entry) {
  return {.pid = pid,
          .added_ns = entry.added_ns,
          .execs = entry.execs,
          .family = entry.family,
          .parent_added_ns = entry.parent_added_ns,
          .image_ns = entry.image_ns,
          .late_changes = entry.late_changes,
          .changed_ns = entry.changed_ns,
          .changed_execs = entry.changed_execs};
}

// Most libraries lie side by side, so joining the closest takes in little else.
code_ranges JoinToFit(std::vector<AddressRange> ranges) {
  std::ranges::sort(ranges);
  while (ranges.size() > MAX_CODE_RANGES) {
    const auto space_after = [&ranges](size_t i) { return ranges[i + 1].start - ranges[i].end; };
    size_t closest = 0;
    for (size_t i = 1; i + 1 < ranges.size(); ++i) {
      if (space_after(i) < space_after(closest)) closest = i;
    }
    ranges[closest + 1].start = ranges[closest].start;
    ranges.erase(ranges.begin() + static_cast<ptrdiff_t>(closest));
  }
  code_ranges code{};
  for (size_t i = 0; i < ranges.size(); ++i) code.ranges[i] = {ranges[i].start, ranges[i].end};
  return code;
}

}  // namespace

absl::Status ProcessTable::Add(pid_t pid) {
  const uint64_t now_ns = MonotonicNs();
  if (processes_.Add(
          pid, {.added_ns = now_ns, .family = now_ns, .image_ns = now_ns, .clock_made_ns = now_ns}))
    return absl::OkStatus();
  return ErrnoError("cannot follow process ", pid);
}

void ProcessTable::Remove(pid_t pid) { processes_.Erase(pid); }

bool ProcessTable::empty() const { return processes_.empty(); }

std::optional<TracedProcess> ProcessTable::Find(pid_t pid) const {
  const std::optional<traced_process> entry = processes_.Find(pid);
  return entry ? std::optional(DescribeTraced(pid, *entry)) : std::nullopt;
}

std::vector<TracedProcess> ProcessTable::All() const {
  std::vector<TracedProcess> all;
  for (const auto& [pid, entry] : processes_.Entries()) all.push_back(DescribeTraced(pid, entry));
  return all;
}

void ProcessTable::NoteArmament(pid_t pid, bool has_probed_functions, bool has_stubs) {
  const uint32_t armament =
      (has_probed_functions ? HAS_PROBED_FUNCTIONS : 0) | (has_stubs ? HAS_STUBS : 0);
  std::atomic_ref(control_.armaments[pid / 16]).fetch_or(armament << pid % 16 * 2);
}

bool ProcessTable::HasProbedFunctions(pid_t pid) const {
  return (ReadLive(control_.armaments[pid / 16]) >> pid % 16 * 2 & HAS_PROBED_FUNCTIONS) != 0;
}

void ProcessTable::SetCodeRanges(pid_t pid, std::vector<AddressRange> ranges) {
  const MutexLock lock(mutex_);
  if (ranges.empty()) {
    exact_ranges_.erase(pid);
    code_.Erase(pid);
  } else {
    code_.Assign(pid, JoinToFit(ranges));
    exact_ranges_[pid] = std::move(ranges);
  }
}

bool ProcessTable::MayHaveCodeWithin(pid_t pid, const AddressRange& range) const {
  const MutexLock lock(mutex_);
  const auto known = exact_ranges_.find(pid);
  return known == exact_ranges_.end() ||
         std::ranges::any_of(known->second,
                             [&range](const AddressRange& code) { return code.Overlaps(range); });
}

void ProcessTable::SetCommand(pid_t pid) { WriteLive(control_.command_pid, pid); }

uint64_t ProcessTable::CommandSignalledNs(int signal) const {
  return signal < SIGNALS_WATCHED ? ReadLive(control_.command_signalled_ns[signal]) : 0;
}

}  // namespace tracer
