#include "target/confinement.h"

#include <fcntl.h>
#include <seccomp.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/limits.h"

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

bool ConfineToReading() {
  const scmp_arg_cmp only_to_read = {.arg = 2,
                                     .op = SCMP_CMP_MASKED_EQ,
                                     .datum_a = ~uint32_t{O_CLOEXEC | O_DIRECTORY | O_NONBLOCK},
                                     .datum_b = O_RDONLY};
  const rlimit output = {kMostLoaderOutputBytes, kMostLoaderOutputBytes};
  const rlimit no_core = {0, 0};
  alarm(kMostLoaderSeconds);
  scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
  const auto allow = [filter](int call) {
    return seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, call, 0, nullptr) == 0;
  };
  return setrlimit(RLIMIT_FSIZE, &output) == 0 && setrlimit(RLIMIT_CORE, &no_core) == 0 &&
         close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC) == 0 &&
         std::ranges::all_of(kHarmlessCalls, allow) &&
         seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, SCMP_SYS(openat), 1, &only_to_read) == 0 &&
         seccomp_load(filter) == 0;
}

}  // namespace tracer
