#include "probes/skipped_events.h"

#include <bpf/bpf.h>

#include <algorithm>

namespace tracer {
namespace {

uint64_t SkipsOf(int program_fd) {
  bpf_prog_info info{};
  uint32_t size = sizeof(info);
  bpf_obj_get_info_by_fd(program_fd, &info, &size);
  return info.recursion_misses;
}

uint64_t SkipsOfBoth(const SkippedEvents::ProgramPair& pair) {
  return std::min(SkipsOf(pair.lead_fd) - pair.forgotten_of_lead,
                  SkipsOf(pair.understudy_fd) - pair.forgotten_of_understudy);
}

}  // namespace

SkippedEvents::Counts SkippedEvents::Count() const {
  return {SkipsOfBoth(forks) + SkipsOfBoth(execs), SkipsOfBoth(exits)};
}

void SkippedEvents::Forget() {
  for (ProgramPair* pair : {&forks, &execs, &exits}) {
    pair->forgotten_of_lead = SkipsOf(pair->lead_fd);
    pair->forgotten_of_understudy = SkipsOf(pair->understudy_fd);
  }
}

}  // namespace tracer
