#include "heap/watchpoints.h"

#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>

#include "base/status.h"
#include "probes/links.h"
#include "x86/platform.h"

namespace tracer {
namespace {

// With an empty range it is switched off.
perf_event_attr WatchpointOn(AddressRange range, bool sees_reads) {
  perf_event_attr attributes{};
  attributes.size = sizeof(attributes);
  attributes.type = PERF_TYPE_BREAKPOINT;
  attributes.sample_period = 1;
  attributes.inherit = 1;
  attributes.exclude_kernel = 1;
  attributes.disabled = range.size() == 0 ? 1 : 0;
  attributes.bp_type = sees_reads ? HW_BREAKPOINT_RW : HW_BREAKPOINT_W;
  attributes.bp_addr = range.size() == 0 ? kPageBytes : range.start;
  attributes.bp_len = std::max<uint64_t>(range.size(), 1);
  return attributes;
}

}  // namespace

absl::Status Watchpoints::AddThread(pid_t thread, int program_fd) {
  for (Watchpoint& watchpoint : all_) {
    Event made{OpenPerfEvent(WatchpointOn({}, false), thread, -1)};
    if (made.event.valid()) made.link = LinkToEvent(program_fd, made.event, 0);
    if (!made.link.valid()) return ErrnoError("cannot set a hardware watchpoint");
    watchpoint.events.push_back(std::move(made));
  }
  return absl::OkStatus();
}

void Watchpoints::Set(size_t index, AddressRange range, bool sees_reads) {
  Watchpoint& watchpoint = all_.at(index);
  if (std::exchange(watchpoint.range, range) == range) return;
  watchpoint.sees_reads = sees_reads;
  perf_event_attr attributes = WatchpointOn(range, sees_reads);
  // The kernel changes the heirs of an event with it.
  for (const auto& [event, link] : watchpoint.events)
    ioctl(event.get(), PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &attributes);
}

bool Watchpoints::IsOnlyForWrites(uint64_t address) const {
  bool is_watched = false;
  for (const Watchpoint& watchpoint : all_) {
    if (watchpoint.range.Contains(address) && watchpoint.sees_reads) return false;
    is_watched |= watchpoint.range.Contains(address);
  }
  return is_watched;
}

void Watchpoints::Clear(AddressRange range) {
  for (size_t index = 0; index < kCount; ++index) {
    if (all_[index].range.Overlaps(range)) Set(index, {}, false);
  }
}

}  // namespace tracer
