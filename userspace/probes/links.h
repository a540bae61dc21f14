// Attaching BPF programs to instructions. libbpf 1.1 has no API for multi links.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/unique_fd.h"

struct perf_event_attr;

namespace tracer {

// Each is cheaper than the one before.
enum class LinkKind {
  kPerfEvent,  // One link a site, and slow to remove.
  kMulti,      // Linux 6.6: many sites on one link.
  kSession,    // Linux 6.13: also an entry probe with a uretprobe that it may decline.
};

// What a program must be loaded with: values of enum bpf_attach_type that Debian 12's headers lack.
constexpr uint32_t AttachTypeOf(LinkKind kind) {
  if (kind == LinkKind::kPerfEvent) return 0;
  return kind == LinkKind::kMulti ? 48 : 57;
}

// Sites in one file that run one program.
struct LinkRequest {
  LinkKind kind = LinkKind::kMulti;
  int program_fd = -1;  // With none, perf events only plant their breakpoints.
  std::string path;
  std::vector<uint64_t> file_offsets;
  std::vector<uint64_t> cookies;
  pid_t pid = 0;  // 0 for every process. A perf event takes any of its threads.
  bool on_return = false;
  // Empty, or 0 for none. The kernel raises these counters for as long as the probe is in place.
  std::vector<uint64_t> semaphore_offsets;
};

// The probes stay for as long as the descriptors are open. All of them are placed, or none.
absl::StatusOr<std::vector<UniqueFd>> CreateLinks(const LinkRequest& request);

// These two set errno if they fail. The link keeps the event alive.
UniqueFd OpenPerfEvent(const perf_event_attr& attributes, pid_t pid, int cpu);
UniqueFd LinkToEvent(int program_fd, const UniqueFd& event, uint64_t cookie);

// The bare system call: a descriptor, or -1 and errno.
int CreateMultiLink(const LinkRequest& request);

// The number by which perf_event_open knows uprobes.
const absl::StatusOr<uint32_t>& UprobeEventType();

}  // namespace tracer
