#include "probes/skipped_events.h"

#include <bpf/bpf.h>

#include <algorithm>

#include "probes/live.h"

namespace tracer {
namespace {

uint64_t SkipsOf(int program_fd) {
  bpf_prog_info info{};
  uint32_t size = sizeof(info);
  bpf_obj_get_info_by_fd(program_fd, &info, &size);
  return info.recursion_misses;
}

int64_t UncoveredSkipsOfLead(const SkippedEvents::ProgramPair& pair) {
  const auto stand_ins = ReadLive(*pair.stand_ins);
  return static_cast<int64_t>(SkipsOf(pair.lead_fd)) - stand_ins;
}

uint64_t SkipsOfBoth(const SkippedEvents::ProgramPair& pair) {
  return std::min<uint64_t>(
      std::max<int64_t>(UncoveredSkipsOfLead(pair) - pair.forgotten_of_lead, 0),
      SkipsOf(pair.understudy_fd) - pair.forgotten_of_understudy);
}

}  // namespace

SkippedEvents::Counts SkippedEvents::Count() const {
  return {SkipsOfBoth(execs), SkipsOfBoth(exits)};
}

void SkippedEvents::Forget() {
  for (ProgramPair* pair : {&execs, &exits}) {
    pair->forgotten_of_lead = UncoveredSkipsOfLead(*pair);
    pair->forgotten_of_understudy = SkipsOf(pair->understudy_fd);
  }
}

}  // namespace tracer
