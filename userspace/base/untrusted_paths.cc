#include "base/untrusted_paths.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "base/files.h"
#include "base/status.h"

namespace tracer {
namespace {

// Their files pass for regular ones, but reading one may block or take data away, as /proc/kmsg
// does.
constexpr auto kKernelFileSystems = std::to_array<int64_t>(
    {PROC_SUPER_MAGIC, SYSFS_MAGIC, DEBUGFS_MAGIC, TRACEFS_MAGIC, SECURITYFS_MAGIC,
     CGROUP_SUPER_MAGIC, CGROUP2_SUPER_MAGIC, BPF_FS_MAGIC, EFIVARFS_MAGIC});

}  // namespace

UniqueFd Locate(const std::string& path) {
  return UniqueFd(open(path.c_str(), O_PATH | O_CLOEXEC));
}

absl::StatusOr<UniqueFd> OpenRegularFile(const UniqueFd& located, absl::string_view name) {
  struct stat status {};
  struct statfs system {};
  if (!located.valid() || fstat(located.get(), &status) != 0)
    return ErrnoError("cannot read ", name);
  fstatfs(located.get(), &system);
  if (!S_ISREG(status.st_mode) || std::ranges::count(kKernelFileSystems, system.f_type) > 0) {
    return absl::InvalidArgumentError(absl::StrCat(name, " is not a file"));
  }
  // Without O_NONBLOCK, its owner could keep us waiting with a lease.
  UniqueFd file(open(PathOfDescriptor(located.get()).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file.valid()) return ErrnoError("cannot read ", name);
  return file;
}

RootFolder::RootFolder(const std::string& path) : folder_(tracer::Locate(path)) {}

std::string RootFolder::AsSeenInside(absl::string_view path) const {
  // A chroot shows as a folder of ours, and the root of a container as "/".
  const std::string root = PathOfOpenFile(folder_.get());
  return std::string(path.substr(absl::StartsWith(path, root + "/") ? root.size() : 0));
}

UniqueFd RootFolder::Locate(const std::string& path) const {
  const open_how how{.flags = O_PATH | O_CLOEXEC,
                     .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
  // The kernel gives up on a ".." if anything on the system is renamed meanwhile.
  constexpr int kMostTries = 100;
  for (int tries = 1;; ++tries) {
    UniqueFd file(
        static_cast<int>(syscall(SYS_openat2, folder_.get(), path.c_str(), &how, sizeof(how))));
    if (file.valid() || errno != EAGAIN || tries == kMostTries) return file;
  }
}

}  // namespace tracer
