#include "probes/links.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "absl/strings/numbers.h"
#include "base/files.h"
#include "base/status.h"
#include "base/untrusted_paths.h"
#include "os/shielded_call.h"

namespace tracer {
namespace {

// The kernel's own ENOTSUPP, which the C library has no text for.
constexpr int kNotSupported = 524;

// link_create of union bpf_attr, with its member uprobe_multi.
struct MultiLinkAttributes {
  uint32_t program_fd = 0;
  uint32_t target_fd = 0;
  uint32_t attach_type = 0;
  uint32_t link_flags = 0;
  const char* path = nullptr;
  const uint64_t* offsets = nullptr;
  const uint64_t* counter_offsets = nullptr;
  const uint64_t* cookies = nullptr;
  uint32_t count = 0;
  uint32_t on_return = 0;
  uint32_t pid = 0;
  uint32_t padding = 0;
};

absl::Status Refusal() {
  if (errno == kNotSupported) {
    return absl::FailedPreconditionError("the kernel refuses to probe one of its instructions");
  }
  const bool forbidden = errno == EACCES || errno == EPERM;
  const absl::Status refusal = ErrnoError("the kernel refused the probe");
  return forbidden ? WithRemedy(refusal, "use sudo, or add CAP_SYS_ADMIN") : refusal;
}

absl::StatusOr<UniqueFd> CreatePerfLink(const LinkRequest& request, size_t index) {
  perf_event_attr attributes{};
  attributes.size = sizeof(attributes);
  ASSIGN_OR_RETURN(attributes.type, UprobeEventType());
  attributes.config = request.on_return ? 1 : 0;
  if (!request.semaphore_offsets.empty())
    attributes.config |= request.semaphore_offsets[index] << 32;
  attributes.uprobe_path = reinterpret_cast<uintptr_t>(request.path.c_str());
  attributes.probe_offset = request.file_offsets[index];
  // An event for all processes must name a CPU, but its program runs on every one.
  const auto [pid, cpu] = request.pid != 0 ? std::pair(request.pid, -1) : std::pair(-1, 0);
  UniqueFd event = OpenPerfEvent(attributes, pid, cpu);
  if (!event.valid()) return Refusal();
  if (request.program_fd < 0) return event;

  UniqueFd link = LinkToEvent(request.program_fd, event, request.cookies[index]);
  if (!link.valid()) return Refusal();
  return link;
}

}  // namespace

UniqueFd OpenPerfEvent(const perf_event_attr& attributes, pid_t pid, int cpu) {
  return UniqueFd(static_cast<int>(
      syscall(SYS_perf_event_open, &attributes, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC)));
}

UniqueFd LinkToEvent(int program_fd, const UniqueFd& event, uint64_t cookie) {
  bpf_link_create_opts options{};
  options.sz = sizeof(options);
  options.perf_event.bpf_cookie = cookie;
  return UniqueFd(bpf_link_create(program_fd, event.get(), BPF_PERF_EVENT, &options));
}

int CreateMultiLink(const LinkRequest& request) {
  // The path may be one that means something only in this process.
  const UniqueFd file = Locate(request.path);
  if (!file.valid()) return -1;
  const std::string path = absl::StrCat("/proc/thread-self/fd/", file.get());
  const MultiLinkAttributes attributes{
      .program_fd = static_cast<uint32_t>(request.program_fd),
      .attach_type = AttachTypeOf(request.kind),
      .path = path.c_str(),
      .offsets = request.file_offsets.data(),
      .counter_offsets =
          request.semaphore_offsets.empty() ? nullptr : request.semaphore_offsets.data(),
      .cookies = request.cookies.data(),
      .count = static_cast<uint32_t>(request.file_offsets.size()),
      .on_return = request.on_return ? 1U : 0U,
      .pid = static_cast<uint32_t>(request.pid),
  };
  return static_cast<int>(ShieldedSystemCall(
      SYS_bpf, {BPF_LINK_CREATE, reinterpret_cast<uintptr_t>(&attributes), sizeof(attributes)}));
}

absl::StatusOr<std::vector<UniqueFd>> CreateLinks(const LinkRequest& request) {
  std::vector<UniqueFd> links;
  if (request.kind != LinkKind::kPerfEvent) {
    if (!links.emplace_back(CreateMultiLink(request)).valid()) return Refusal();
    return links;
  }
  for (size_t i = 0; i < request.file_offsets.size(); ++i) {
    ASSIGN_OR_RETURN(links.emplace_back(), CreatePerfLink(request, i));
  }
  return links;
}

const absl::StatusOr<uint32_t>& UprobeEventType() {
  static const absl::StatusOr<uint32_t> kType = []() -> absl::StatusOr<uint32_t> {
    uint32_t type = 0;
    if (absl::SimpleAtoi(ReadFile("/sys/bus/event_source/devices/uprobe/type").value_or(""),
                         &type)) {
      return type;
    }
    return absl::FailedPreconditionError(
        "this kernel offers no uprobes; mount /sys, or use a kernel with CONFIG_UPROBE_EVENTS");
  }();
  return kType;
}

}  // namespace tracer
