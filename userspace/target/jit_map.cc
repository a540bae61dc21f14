#include "target/jit_map.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/limits.h"
#include "base/untrusted_paths.h"
#include "target/proc.h"

namespace tracer {

// Lines of "START SIZE NAME", in hexadecimal. Of two with one start, the later counts.
absl::Status JitMap::ReadMore(pid_t pid, uid_t user) {
  // Once the process has exited, its map can be found only if it shared our /tmp.
  const std::optional<pid_t> own_pid = InnermostPid(pid);
  const RootFolder root(own_pid ? ProcPath(FindLiveThread(pid).value_or(pid), "root") : "/");
  const std::string name = absl::StrCat("perf-", own_pid.value_or(pid), ".map");
  // Anyone may put a file into /tmp, or a link to one that only root can read.
  const UniqueFd located(
      openat(root.Locate("/tmp").get(), name.c_str(), O_PATH | O_CLOEXEC | O_NOFOLLOW));
  struct stat status {};
  if (fstat(located.get(), &status) != 0) return absl::OkStatus();
  const absl::StatusOr<UniqueFd> file = OpenRegularFile(located, name);
  if (!file.ok() || status.st_nlink > 1 || (status.st_uid != user && status.st_uid != 0)) {
    return absl::PermissionDeniedError(
        absl::StrCat("/tmp/", name,
                     " is not used, since it is no readable file of the process's "
                     "own user or of root; remove it, and start the process again"));
  }
  if (status.st_size < bytes_read_) *this = {};
  lseek(file->get(), bytes_read_, SEEK_SET);
  const std::string text = ReadToEnd(file->get(), kMostTextBytes).value_or("");
  // The last line may be half written, so it is read again.
  bytes_read_ += static_cast<off_t>(text.rfind('\n') + 1);
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const std::vector<absl::string_view> fields = absl::StrSplit(line, absl::MaxSplits(' ', 2));
    uint64_t start = 0;
    uint64_t size = 0;
    if (fields.size() == 3 && absl::SimpleHexAtoi(fields[0], &start) &&
        absl::SimpleHexAtoi(fields[1], &size)) {
      symbols_[start] = {start + size, std::string(fields[2])};
    }
  }
  return absl::OkStatus();
}

const std::string* JitMap::NameAt(uint64_t address) const {
  auto symbol = symbols_.upper_bound(address);
  if (symbol == symbols_.begin() || address >= (--symbol)->second.first) return nullptr;
  return &symbol->second.second;
}

}  // namespace tracer
