#include "probes/features.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/status.h"
#include "bpf/shared.h"

namespace tracer {
namespace {

// Removing them takes about 45 s.
constexpr size_t kPerfEventSites = 500;

// For the probes that belong to no function.
constexpr size_t kSpareSites = 4096;

// Asks for a probe on a folder, which is never placed. The error tells how far the kernel got.
bool Supports(LinkKind kind) {
  const UniqueFd program = LoadEmptyProgram(kind);
  const auto error_for = [&](pid_t pid) {
    const UniqueFd link(CreateMultiLink({kind, program.get(), "/", {0}, {0}, pid}));
    return link.valid() ? 0 : errno;
  };
  // Until commit 46ba0e49b642 ("bpf: fix multi-uprobe PID filtering logic") a link saw only the
  // main thread. That commit also began to reject a negative pid.
  return program.valid() && error_for(getpid()) == EBADF && error_for(-1) == EINVAL;
}

}  // namespace

UniqueFd LoadEmptyProgram(LinkKind kind) {
  const std::array<bpf_insn, 2> return_zero = {
      {{.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0}, {.code = BPF_JMP | BPF_EXIT}}};
  bpf_prog_load_opts options{};
  options.sz = sizeof(options);
  options.expected_attach_type = static_cast<bpf_attach_type>(AttachTypeOf(kind));
  return UniqueFd(bpf_prog_load(BPF_PROG_TYPE_KPROBE, nullptr, "GPL", return_zero.data(),
                                return_zero.size(), &options));
}

absl::Status CheckPrivileges() {
  SilenceLibbpf();
  if (LoadEmptyProgram(LinkKind::kPerfEvent).valid()) return absl::OkStatus();
  if (errno != EPERM && errno != EACCES) {
    return WithRemedy(ErrnoError("this kernel cannot load eBPF programs"),
                      "use one with CONFIG_BPF_SYSCALL and CONFIG_BPF_EVENTS");
  }
  return absl::PermissionDeniedError(
      geteuid() != 0
          ? "tracing needs root privileges; run it with sudo, or grant CAP_BPF and CAP_PERFMON"
          : "even root lacks the privileges to load eBPF programs here; in a container, "
            "add CAP_BPF, CAP_PERFMON and CAP_SYS_ADMIN");
}

absl::Status CheckKernelTypes() {
  SilenceLibbpf();
  btf* types = btf__load_vmlinux_btf();
  if (types == nullptr) {
    return absl::FailedPreconditionError(
        "the kernel's BTF type information is missing from /sys/kernel/btf/vmlinux; mount /sys, or "
        "use a kernel with CONFIG_DEBUG_INFO_BTF");
  }
  btf__free(types);
  return absl::OkStatus();
}

absl::StatusOr<LinkKind> BestLinkKind() {
  RETURN_IF_ERROR(CheckPrivileges());
  if (Supports(LinkKind::kSession)) return LinkKind::kSession;
  if (Supports(LinkKind::kMulti)) return LinkKind::kMulti;
  RETURN_IF_ERROR(UprobeEventType().status());
  return LinkKind::kPerfEvent;
}

PlanLimits LimitsFor(LinkKind kind, std::optional<uint32_t> max_sites) {
  PlanLimits limits{.has_session_links = kind == LinkKind::kSession,
                    .max_functions = MAX_FUNCTIONS,
                    .max_sites = MAX_SITES - kSpareSites};
  if (max_sites) {
    limits.max_sites = std::min<size_t>(limits.max_sites, *max_sites);
  } else if (kind == LinkKind::kPerfEvent) {
    limits.max_sites = kPerfEventSites;
    limits.why_max_sites = " (--max-sites), since perf-event probes are slow to remove";
  }
  return limits;
}

void SilenceLibbpf() {
  if (std::getenv("TRACER_BPF_LOG") == nullptr) libbpf_set_print(nullptr);
}

}  // namespace tracer
