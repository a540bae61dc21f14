#include "target/debugger.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status.h"
#include "target/proc.h"

namespace tracer {
namespace {

[[noreturn]] void KeepLinks(pid_t pid, std::vector<int> links, int until_closed) {
  constexpr useconds_t kLookEveryUs = 100'000;
  prctl(PR_SET_NAME, "tracer-keeper");
  setsid();
  links.push_back(until_closed);
  CloseAllBut(std::move(links));
  char byte = 0;
  if (chdir("/") != 0 || TEMP_FAILURE_RETRY(read(until_closed, &byte, 1)) != 0) _exit(1);
  while (DebuggerOf(pid)) usleep(kLookEveryUs);
  _exit(0);
}

}  // namespace

std::optional<std::string> DebuggerOf(pid_t pid) {
  const pid_t thread = FindLiveThread(pid).value_or(pid);
  const pid_t ptracer = PtracerOf(thread);
  if (ptracer == 0) return std::nullopt;
  const auto has_program_of = [ptracer](pid_t other) {
    std::error_code ignored;
    return std::filesystem::equivalent(ProcPath(ptracer, "exe"), ProcPath(other, "exe"), ignored);
  };
  if (has_program_of(getpid()) || has_program_of(thread)) return std::nullopt;
  const std::string name(
      absl::StripTrailingAsciiWhitespace(ReadFile(ProcPath(ptracer, "comm")).value_or("")));
  // One that ended just now leaves nothing to compare.
  if (name == "strace" || PtracerOf(thread) != ptracer) return std::nullopt;
  return absl::StrCat(name, " (pid ", ptracer, ")");
}

absl::StatusOr<UniqueFd> KeepUntilDebuggerLeaves(pid_t pid, const std::vector<UniqueFd>& links) {
  std::vector<int> descriptors;
  descriptors.reserve(links.size() + 1);
  for (const UniqueFd& link : links) descriptors.push_back(link.get());
  ASSIGN_OR_RETURN(Pipe pipe, MakePipe());
  // Twice, so that it is no child of ours to wait for.
  const pid_t child = fork();
  if (child == 0) {
    const pid_t keeper = fork();
    if (keeper == 0) KeepLinks(pid, std::move(descriptors), pipe.read_end.get());
    _exit(keeper < 0 ? 1 : 0);
  }
  int status = 0;
  if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) != child || status != 0) {
    return absl::ResourceExhaustedError("cannot start a process");
  }
  return std::move(pipe.write_end);
}

}  // namespace tracer
