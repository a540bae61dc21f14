#include "target/debugger.h"

#include <poll.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/files.h"
#include "base/status.h"
#include "binary/elf_file.h"
#include "target/proc.h"

namespace tracer {
namespace {

constexpr const char* kKeeperName = "tracer-keeper";

[[noreturn]] void KeepLinks(pid_t pid, std::vector<PinnedFile> files, int until_closed) {
  constexpr int kLookEveryMs = 100;
  setsid();
  std::vector<int> kept = {until_closed};
  for (const PinnedFile& pinned : files) {
    kept.push_back(pinned.file.get());
    for (const UniqueFd& link : pinned.links) kept.push_back(link.get());
  }
  CloseAllBut(std::move(kept));
  if (chdir("/") != 0) _exit(1);

  const UniqueFd writes(inotify_init1(IN_NONBLOCK));
  for (const PinnedFile& pinned : files)
    inotify_add_watch(writes.get(), PathOfDescriptor(pinned.file.get()).c_str(), IN_MODIFY);
  std::vector<FileStamp> stamps(files.size());
  std::array<pollfd, 2> events = {{{until_closed, POLLIN}, {writes.get(), POLLIN}}};
  while (events[0].fd >= 0 || DebuggerOf(pid)) {
    poll(events.data(), events.size(), kLookEveryMs);
    if (events[0].revents != 0) events[0].fd = -1;
    // A write changes the stamp before the content, and is announced after both.
    const bool was_written = events[1].revents != 0;
    if (was_written) ReadToEnd(writes.get()).IgnoreError();
    for (size_t i = 0; i < files.size(); ++i) {
      const FileStamp now = FileStamp::Of(files[i].file.get());
      if ((std::exchange(stamps[i], now) != now || was_written) && files[i].WasRewritten())
        files[i].links.clear();
    }
  }
  _exit(0);
}

}  // namespace

bool PinnedFile::WasRewritten() const {
  return std::ranges::any_of(probed_code, [this](const auto& probed) {
    const auto& [offset, code] = probed;
    return ReadAt(file.get(), offset, code.size()) != code;
  });
}

std::optional<std::string> DebuggerOf(pid_t pid) {
  const pid_t thread = FindLiveThread(pid).value_or(pid);
  const pid_t ptracer = PtracerOf(thread);
  if (ptracer == 0) return std::nullopt;
  if (RunSameProgram(ptracer, getpid()) || RunSameProgram(ptracer, thread)) return std::nullopt;
  // One that ended just now leaves nothing to compare.
  if (NameOfProcess(ptracer) == "strace" || PtracerOf(thread) != ptracer) return std::nullopt;
  return DescribeProcess(ptracer);
}

absl::StatusOr<UniqueFd> KeepUntilDebuggerLeaves(pid_t pid, std::vector<PinnedFile> files) {
  ASSIGN_OR_RETURN(Pipe pipe, MakePipe());
  // Twice, so that it is no child of ours to wait for.
  const pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_NAME, kKeeperName);
    const pid_t keeper = fork();
    if (keeper == 0) KeepLinks(pid, std::move(files), pipe.read_end.get());
    _exit(keeper < 0 ? 1 : 0);
  }
  int status = 0;
  if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) != child || status != 0) {
    return absl::ResourceExhaustedError("cannot start a process");
  }
  return std::move(pipe.write_end);
}

bool IsKeeper(pid_t pid) { return NameOfProcess(pid) == kKeeperName; }

}  // namespace tracer
