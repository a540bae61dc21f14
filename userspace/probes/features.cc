#include "probes/features.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "absl/strings/numbers.h"
#include "base/files.h"
#include "base/status.h"
#include "bpf/shared.h"
#include "target/proc.h"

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

UniqueFd LoadProbeProgram(absl::Span<const bpf_insn> code, LinkKind kind) {
  bpf_prog_load_opts options{};
  options.sz = sizeof(options);
  options.expected_attach_type = static_cast<bpf_attach_type>(AttachTypeOf(kind));
  return UniqueFd(
      bpf_prog_load(BPF_PROG_TYPE_KPROBE, nullptr, "GPL", code.data(), code.size(), &options));
}

// Lockdown for confidentiality hides this helper from the verifier. Trying it also works in a
// container, where /sys/kernel/security/lockdown is not mounted.
bool MayReadKernelMemory() {
  constexpr uint8_t kMove = BPF_ALU64 | BPF_MOV;
  const std::array<bpf_insn, 6> read_no_bytes = {
      {{.code = kMove | BPF_X, .dst_reg = BPF_REG_1, .src_reg = BPF_REG_10},
       {.code = BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_1, .imm = -8},
       {.code = kMove, .dst_reg = BPF_REG_2},
       {.code = kMove, .dst_reg = BPF_REG_3},
       {.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel},
       {.code = BPF_JMP | BPF_EXIT}}};
  return LoadProbeProgram(read_no_bytes, LinkKind::kPerfEvent).valid() || errno != EINVAL;
}

bool IsInUserNamespace() {
  constexpr ino_t kInitialNamespace = 0xEFFFFFFD;  // The kernel's PROC_USER_INIT_INO.
  struct stat own {};
  return stat("/proc/self/ns/user", &own) == 0 && own.st_ino != kInitialNamespace;
}

// For a system call that fails although we have the capabilities for it.
std::string BlamePolicy(absl::string_view call) {
  return HasSeccompFilter(getpid())
             ? absl::StrCat("a seccomp filter forbids ", call,
                            "; allow it in the container's profile or the unit's SystemCallFilter")
             : absl::StrCat("a security module such as SELinux or AppArmor forbids ", call,
                            "; allow it in the policy");
}

std::string WhyProgramsAreForbidden() {
  if (IsInUserNamespace()) {
    return "the privileges of a user namespace, as in a rootless container, do not count for eBPF; "
           "run tracer outside it, and attach with -p";
  }
  const bool has_bpf = HasCapability(CAP_BPF);
  const bool has_perfmon = HasCapability(CAP_PERFMON);
  if (HasCapability(CAP_SYS_ADMIN) || (has_bpf && has_perfmon)) return BlamePolicy("bpf()");
  if (geteuid() == 0) {
    return "even root lacks the privileges to load eBPF programs here; in a container, add "
           "CAP_BPF, CAP_PERFMON and CAP_SYS_ADMIN";
  }
  return absl::StrCat("tracing needs root privileges; run it with sudo, or grant ",
                      has_bpf       ? "CAP_PERFMON beside CAP_BPF"
                      : has_perfmon ? "CAP_BPF beside CAP_PERFMON"
                                    : "CAP_BPF and CAP_PERFMON");
}

std::string WhyPerfEventsAreForbidden() {
  // Levels above 2 come from a patch in Debian's and Ubuntu's kernels.
  int level = 0;
  if (!HasCapability(CAP_SYS_ADMIN) &&
      absl::SimpleAtoi(ReadFile("/proc/sys/kernel/perf_event_paranoid").value_or(""), &level) &&
      level > 2) {
    return absl::StrCat("kernel.perf_event_paranoid is ", level,
                        ", at which CAP_PERFMON is not enough; use sudo, add CAP_SYS_ADMIN, or run "
                        "'sudo sysctl kernel.perf_event_paranoid=2'");
  }
  return BlamePolicy("perf_event_open()");
}

}  // namespace

UniqueFd LoadEmptyProgram(LinkKind kind) {
  const std::array<bpf_insn, 2> return_zero = {
      {{.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0}, {.code = BPF_JMP | BPF_EXIT}}};
  return LoadProbeProgram(return_zero, kind);
}

absl::Status CheckPrivileges() {
  SilenceLibbpf();
  if (!LoadEmptyProgram(LinkKind::kPerfEvent).valid()) {
    const int error = errno;
    // Some filters pretend that the system call does not exist.
    if (error == EPERM || error == EACCES || (error == ENOSYS && HasSeccompFilter(getpid()))) {
      return absl::PermissionDeniedError(WhyProgramsAreForbidden());
    }
    return WithRemedy(absl::ErrnoToStatus(error, "this kernel cannot load eBPF programs"),
                      "use one with CONFIG_BPF_SYSCALL and CONFIG_BPF_EVENTS");
  }
  if (MayReadKernelMemory()) return absl::OkStatus();
  return absl::PermissionDeniedError(
      "the kernel is in lockdown for confidentiality, so not even root's eBPF programs may read "
      "its "
      "memory; boot with lockdown=integrity, which allows tracing");
}

absl::Status CheckPerfEventProbes() {
  // A folder cannot be probed, but the kernel checks our rights before it looks.
  const LinkRequest on_folder{LinkKind::kPerfEvent, -1, "/", {0}, {0}, getpid()};
  if (!absl::IsPermissionDenied(CreateLinks(on_folder).status())) return absl::OkStatus();
  return absl::PermissionDeniedError(
      HasCapability(CAP_SYS_ADMIN)
          ? BlamePolicy("perf_event_open()")
          : "probes are perf events here, as before Linux 6.10, and those need CAP_SYS_ADMIN; add "
            "it, or use sudo");
}

absl::Status CheckClockSamples() {
  perf_event_attr clock{};
  clock.size = sizeof(clock);
  clock.type = PERF_TYPE_SOFTWARE;
  clock.config = PERF_COUNT_SW_CPU_CLOCK;
  clock.disabled = 1;
  const UniqueFd event(
      static_cast<int>(syscall(SYS_perf_event_open, &clock, 0, -1, -1, PERF_FLAG_FD_CLOEXEC)));
  if (event.valid() || (errno != EACCES && errno != EPERM && errno != ENOSYS)) {
    return absl::OkStatus();
  }
  return absl::PermissionDeniedError(
      "the CPU clock cannot be sampled, so functions without probes get no time: " +
      WhyPerfEventsAreForbidden());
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
