// What the programs say about waits: see bpf/waits.bpf.h.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "profile/incidents.h"

struct resumption_record;
struct thread_state;
struct wait_record;
struct wait_sums;

namespace tracer {

// The same in all records of one sample: its task, and its time on the monotonic clock.
struct SampleId {
  uint64_t task = 0;
  uint64_t time_ns = 0;
};

struct WaitRecord {
  uint64_t task = 0;
  SampleId waker_stack;
  std::string reason;
  uint64_t start_ns = 0;  // These two are on the monotonic clock.
  uint64_t end_ns = 0;
  uint64_t stands_for_ns = 0;  // Of brief waits, if it is a sample of those.
  uint32_t resumption = 0;     // The number of the one that completes it, or 0 if none will.
  WakerKind waker_kind = WakerKind::kUnknown;
  Thread waiter;
  Thread waker;  // Only if that is a thread.
};

struct WaitObject {
  std::string name;
  std::optional<uint64_t> address;  // Of a lock, which may have a symbol.
};

struct ResumptionRecord {
  SampleId stack;
  uint32_t number = 0;
  uint64_t image_ns = 0;  // As in TracedProcess.
  WaitObject object;
};

WaitRecord WaitIn(const wait_record& in);
ResumptionRecord ResumptionIn(const resumption_record& in);

// By reason, from the start of the run.
std::map<std::string, WaitSum> AddUpBriefWaits(absl::Span<const wait_sums> stripes);

// The table that the programs have as `object_sources`.
std::vector<uint8_t> ObjectSources();

// A wait that was still going on when the recording stopped. Its object comes from /proc.
struct OpenWait {
  WaitRecord wait;
  WaitObject object;
  uint64_t instruction_pointer = 0;
  uint64_t stack_pointer = 0;
  uint64_t frame_pointer = 0;
};
std::optional<OpenWait> OpenWaitOf(const thread_state& thread, uint64_t stop_ns);

}  // namespace tracer
