#include "probes/perf_events.h"

#include <linux/perf_event.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "base/status.h"
#include "base/text.h"
#include "bpf/shared_stacks.h"
#include "probes/links.h"

namespace tracer {
namespace {

std::vector<PerfEvent> NamedEvents() {
  const auto software = [](const char* name, uint64_t config) {
    return PerfEvent{name, PERF_TYPE_SOFTWARE, config};
  };
  const auto hardware = [](const char* name, uint64_t config) {
    return PerfEvent{name, PERF_TYPE_HARDWARE, config};
  };
  std::vector<PerfEvent> events = {
      software("cpu-clock", PERF_COUNT_SW_CPU_CLOCK),
      software("task-clock", PERF_COUNT_SW_TASK_CLOCK),
      software("page-faults", PERF_COUNT_SW_PAGE_FAULTS),
      software("faults", PERF_COUNT_SW_PAGE_FAULTS),
      software("minor-faults", PERF_COUNT_SW_PAGE_FAULTS_MIN),
      software("major-faults", PERF_COUNT_SW_PAGE_FAULTS_MAJ),
      software("context-switches", PERF_COUNT_SW_CONTEXT_SWITCHES),
      software("cs", PERF_COUNT_SW_CONTEXT_SWITCHES),
      software("cpu-migrations", PERF_COUNT_SW_CPU_MIGRATIONS),
      software("migrations", PERF_COUNT_SW_CPU_MIGRATIONS),
      software("alignment-faults", PERF_COUNT_SW_ALIGNMENT_FAULTS),
      software("emulation-faults", PERF_COUNT_SW_EMULATION_FAULTS),
      hardware("cycles", PERF_COUNT_HW_CPU_CYCLES),
      hardware("cpu-cycles", PERF_COUNT_HW_CPU_CYCLES),
      hardware("instructions", PERF_COUNT_HW_INSTRUCTIONS),
      hardware("cache-references", PERF_COUNT_HW_CACHE_REFERENCES),
      hardware("cache-misses", PERF_COUNT_HW_CACHE_MISSES),
      hardware("branches", PERF_COUNT_HW_BRANCH_INSTRUCTIONS),
      hardware("branch-instructions", PERF_COUNT_HW_BRANCH_INSTRUCTIONS),
      hardware("branch-misses", PERF_COUNT_HW_BRANCH_MISSES),
      hardware("bus-cycles", PERF_COUNT_HW_BUS_CYCLES),
      hardware("ref-cycles", PERF_COUNT_HW_REF_CPU_CYCLES),
      hardware("stalled-cycles-frontend", PERF_COUNT_HW_STALLED_CYCLES_FRONTEND),
      hardware("stalled-cycles-backend", PERF_COUNT_HW_STALLED_CYCLES_BACKEND)};
  // Both are in the order of their numbers, from which perf_event_open(2) makes the config.
  constexpr std::array kCaches = {"L1-dcache", "L1-icache", "LLC", "dTLB",
                                  "iTLB",      "branch",    "node"};
  constexpr std::array<std::array<const char*, 2>, 3> kAccesses = {
      {{"loads", "load-misses"}, {"stores", "store-misses"}, {"prefetches", "prefetch-misses"}}};
  for (uint64_t cache = 0; cache < kCaches.size(); ++cache) {
    for (uint64_t access = 0; access < kAccesses.size(); ++access) {
      for (const uint64_t misses : {0, 1}) {
        events.push_back({absl::StrCat(kCaches[cache], "-", kAccesses[access][misses]),
                          PERF_TYPE_HW_CACHE, cache | access << 8 | misses << 16});
      }
    }
  }
  return events;
}

perf_event_attr AttributesOf(const PerfEvent& event, uint64_t period_ns) {
  perf_event_attr attributes{};
  attributes.size = sizeof(attributes);
  attributes.type = event.type;
  attributes.config = event.config;
  attributes.inherit = 1;
  attributes.sample_period = period_ns;
  if (event.IsClock()) return attributes;
  // The kernel then keeps adjusting how many events a sample stands for.
  attributes.freq = 1;
  attributes.sample_freq = std::max<uint64_t>(1'000'000'000 / period_ns, 1);
  return attributes;
}

absl::StatusOr<UniqueFd> LinkSampler(const perf_event_attr& attributes, absl::string_view name,
                                     pid_t thread, int program_fd, uint64_t cookie) {
  const UniqueFd opened = OpenPerfEvent(attributes, thread, -1);
  UniqueFd link = opened.valid() ? LinkToEvent(program_fd, opened, cookie) : UniqueFd();
  if (!link.valid()) return ErrnoError("cannot sample ", name);
  return link;
}

}  // namespace

bool PerfEvent::IsClock() const {
  return type == PERF_TYPE_SOFTWARE &&
         (config == PERF_COUNT_SW_CPU_CLOCK || config == PERF_COUNT_SW_TASK_CLOCK);
}

absl::StatusOr<PerfEvent> FindPerfEvent(const std::string& name) {
  std::vector<std::string> names;
  for (const PerfEvent& event : NamedEvents()) {
    if (absl::EqualsIgnoreCase(event.name, name)) return event;
    names.push_back(event.name);
  }
  if (uint64_t code = 0; name.starts_with('r') && absl::SimpleHexAtoi(name.substr(1), &code))
    return PerfEvent{name, PERF_TYPE_RAW, code};
  return absl::InvalidArgumentError(absl::StrCat(
      "'", name, "' is no known event; ",
      Suggest(name, names,
              "give one such as page-faults, context-switches, cycles or cache-misses")));
}

absl::Status CheckPerfEvent(const PerfEvent& event) {
  perf_event_attr attributes = AttributesOf(event, 1'000'000'000);
  attributes.disabled = 1;
  if (OpenPerfEvent(attributes, 0, -1).valid()) return absl::OkStatus();
  if (event.type == PERF_TYPE_SOFTWARE || errno == EACCES || errno == EPERM)
    return WithRemedy(ErrnoError("cannot sample ", event.name), "'tracer doctor' says why");
  return absl::FailedPreconditionError(absl::StrCat(
      "this machine has no hardware counter to sample ", event.name,
      ", as most virtual machines have none; software events such as page-faults work anywhere"));
}

absl::StatusOr<UniqueFd> SampleOnClock(pid_t thread, uint64_t period_ns, int program_fd,
                                       uint64_t made_ns) {
  const PerfEvent clock{"the CPU clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK};
  return LinkSampler(AttributesOf(clock, period_ns), clock.name, thread, program_fd, made_ns);
}

absl::StatusOr<UniqueFd> SampleOnEvent(const PerfEvent& event, pid_t thread, uint64_t period_ns,
                                       int program_fd, uint64_t made_ns) {
  return LinkSampler(AttributesOf(event, period_ns), event.name, thread, program_fd,
                     made_ns | OTHER_EVENT_BIT);
}

absl::StatusOr<UniqueFd> RunAtPageFaults(pid_t thread, int program_fd) {
  perf_event_attr attributes = AttributesOf(*FindPerfEvent("page-faults"), 1);
  attributes.freq = 0;
  attributes.sample_period = 1;
  return LinkSampler(attributes, "page faults", thread, program_fd, 0);
}

}  // namespace tracer
