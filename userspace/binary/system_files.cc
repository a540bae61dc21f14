#include "binary/system_files.h"

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/text.h"

namespace tracer {
namespace {

// clang-format off
constexpr auto kRuntimeSonames = std::to_array<absl::string_view>({
    "libm.so", "libmvec.so", "libpthread.so", "libdl.so", "librt.so", "libutil.so", "libanl.so",
    "libresolv.so", "libnss_", "libgcc_s.so", "libatomic.so", "libunwind.so", "libstdc++.so",
    "libc++.so", "libc++abi.so", "libgfortran.so", "libquadmath.so", "libgomp.so", "libomp.so",
    "libiomp5.so", "libasan.so", "liblsan.so", "libtsan.so", "libubsan.so", "libclang_rt.",
    "libstd-"});

constexpr auto kWrappers = std::to_array<absl::string_view>({
    "bash", "busybox", "chroot", "chrt", "coreutils", "dash", "env", "fish", "flock", "ionice",
    "ksh", "make", "nice", "nohup", "nsenter", "numactl", "prlimit", "runuser", "setarch",
    "setpriv", "setsid", "sh", "stdbuf", "su", "sudo", "taskset", "time", "timeout", "toybox",
    "unshare", "xargs", "zsh"});
// clang-format on

// A program of one's own may be called `timeout` too, but seldom looks like part of a package.
bool LooksInstalled(const ElfFile& file, absl::string_view path) {
  return file.FindSection(".symtab") == nullptr ||
         (absl::StrContains(path, "/bin/") && file.FindSection(".debug_info") == nullptr);
}

}  // namespace

SystemRole SystemRoleOf(const ElfFile& file, absl::string_view path) {
  const std::vector<std::string> sonames = file.DynamicStrings(DT_SONAME);
  const absl::string_view soname = sonames.empty() ? FileName(path) : sonames[0];
  SystemRole role;
  role.is_loader = file.DynamicStrings(DT_NEEDED).empty() && file.Exports(kLoaderHook) &&
                   (absl::StartsWith(soname, "ld-") || file.Exports("__dls3"));  // musl's start.
  role.is_c_library = role.is_loader || absl::StartsWith(soname, "libc.so");
  role.is_library = role.is_c_library || StartsWithAny(soname, kRuntimeSonames) ||
                    StartsWithAny(path, {"/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/"});
  // Ubuntu keeps the coreutils that are written in Rust with Cargo's programs, and GNU's as gnuenv.
  role.is_program =
      StartsWithAny(path, {"/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/", "/usr/lib/cargo/bin/"});
  role.is_wrapper = std::ranges::count(kWrappers, absl::StripPrefix(FileName(path), "gnu")) > 0 &&
                    (role.is_program || LooksInstalled(file, path));
  return role;
}

}  // namespace tracer
