#include "os/confinement.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <memory>

#include "base/files.h"
#include "base/limits.h"
#include "base/status.h"
#include "x86/platform.h"

namespace tracer {
namespace {

constexpr std::array kHarmlessCalls = {
    SCMP_SYS(access),     SCMP_SYS(arch_prctl), SCMP_SYS(brk),
    SCMP_SYS(close),      SCMP_SYS(execve),     SCMP_SYS(exit_group),
    SCMP_SYS(fstat),      SCMP_SYS(getcwd),     SCMP_SYS(mmap),
    SCMP_SYS(mprotect),   SCMP_SYS(munmap),     SCMP_SYS(newfstatat),
    SCMP_SYS(pread64),    SCMP_SYS(read),       SCMP_SYS(readlink),
    SCMP_SYS(readlinkat), SCMP_SYS(write),      SCMP_SYS(set_tid_address),
    SCMP_SYS(writev),     SCMP_SYS(uname)};

}  // namespace

absl::StatusOr<Confinement> Confinement::Prepare() {
  const std::unique_ptr<void, void (*)(scmp_filter_ctx)> rules(seccomp_init(SCMP_ACT_ERRNO(EPERM)),
                                                               seccomp_release);
  const auto allow = [&rules](int call) {
    return seccomp_rule_add_array(rules.get(), SCMP_ACT_ALLOW, call, 0, nullptr) == 0;
  };
  // musl adds O_LARGEFILE.
  constexpr uint32_t kHarmlessFlags = O_CLOEXEC | O_DIRECTORY | O_NONBLOCK | kKernelLargeFileFlag;
  const auto allow_reading = [&rules](int call, unsigned flags_argument) {
    const scmp_arg_cmp only_to_read = {.arg = flags_argument,
                                       .op = SCMP_CMP_MASKED_EQ,
                                       .datum_a = ~kHarmlessFlags,
                                       .datum_b = O_RDONLY};
    return seccomp_rule_add_array(rules.get(), SCMP_ACT_ALLOW, call, 1, &only_to_read) == 0;
  };
  ASSIGN_OR_RETURN(const UniqueFd compiled, MakeMemoryFile());
  if (!std::ranges::all_of(kHarmlessCalls, allow) || !allow_reading(SCMP_SYS(open), 1) ||
      !allow_reading(SCMP_SYS(openat), 2) || seccomp_export_bpf(rules.get(), compiled.get()) != 0) {
    return absl::InternalError("cannot make a seccomp filter");
  }
  Confinement confinement;
  ASSIGN_OR_RETURN(confinement.filter_, ReadFile(PathOfDescriptor(compiled.get())));
  return confinement;
}

bool Confinement::Enter() {
  // These fail only where the limit is lower already.
  for (const auto& [resource, most] : {std::pair<int, rlim_t>(RLIMIT_CORE, 0),
                                       {RLIMIT_FSIZE, kMostLoaderOutputBytes},
                                       {RLIMIT_AS, kMostLoaderMappedBytes}}) {
    const rlimit limit = {most, most};
    setrlimit(resource, &limit);
  }
  std::signal(SIGALRM, SIG_DFL);
  alarm(kMostLoaderSeconds);
  const sock_fprog program = {static_cast<uint16_t>(filter_.size() / sizeof(sock_filter)),
                              reinterpret_cast<sock_filter*>(filter_.data())};
  return close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC) == 0 &&
         prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

}  // namespace tracer
