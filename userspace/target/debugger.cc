#include "target/debugger.h"

#include <fcntl.h>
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
  std::array<pollfd, 2> events = {{{until_closed, POLLIN}, {writes.get(), POLLIN}}};
  while (events[0].fd >= 0 || DebuggerOf(pid)) {
    poll(events.data(), events.size(), kLookEveryMs);
    if (events[0].revents != 0) events[0].fd = -1;
    if (events[1].revents != 0) ReadToEnd(writes.get()).IgnoreError();
    for (PinnedFile& pinned : files) {
      if (pinned.WasRewritten(pid)) pinned.links.clear();
    }
  }
  _exit(0);
}

}  // namespace

// Rewriting a file takes the pages with breakpoints out of the process, as unloading it does. Other
// code has that byte too, but in few of the same places.
bool PinnedFile::WasRewritten(pid_t pid) {
  const FileStamp now = FileStamp::Of(file.get());
  if (std::exchange(stamp, now) == now) return false;
  const UniqueFd memory(
      open(ProcPath(FindLiveThread(pid).value_or(pid), "mem").c_str(), O_RDONLY | O_CLOEXEC));
  const size_t in_place = std::ranges::count_if(breakpoints, [&memory](uint64_t address) {
    return ReadAt(memory.get(), address, 1) == "\xcc";
  });
  return 2 * in_place <= breakpoints.size();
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
