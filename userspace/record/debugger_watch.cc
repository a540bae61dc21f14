#include "record/debugger_watch.h"

#include "base/clock.h"
#include "target/debugger.h"
#include "target/proc.h"

namespace tracer {

void DebuggerWatch::LookIfDue(ProcessArmer& armer) {
  if (MonotonicNs() >= due_ns_) Look(armer);
}

void DebuggerWatch::Look(ProcessArmer& armer) {
  constexpr uint64_t kRestPerWork = 100;
  const uint64_t start_ns = ThreadCpuNs();
  std::vector<pid_t> pids = system_wide_ ? AllProcesses() : std::vector<pid_t>();
  for (const TracedProcess& process : processes_.All()) pids.push_back(process.pid);
  absl::flat_hash_map<pid_t, std::string> debuggers;
  for (const pid_t pid : pids) {
    if (std::optional<std::string> debugger = DebuggerOf(pid))
      debuggers[pid] = *std::move(debugger);
  }
  due_ns_ = MonotonicNs() + kRestPerWork * (ThreadCpuNs() - start_ns);
  absl::erase_if(debugged_, [&](const auto& entry) { return !debuggers.contains(entry.first); });
  for (const auto& [pid, debugger] : debuggers) Pin(armer, pid, debugger, debugged_[pid]);
}

void DebuggerWatch::Pin(ProcessArmer& armer, pid_t pid, const std::string& debugger,
                        Debugged& process) {
  absl::StatusOr<std::vector<PinnedFile>> files = armer.PinBreakpoints(pid, process.pinned);
  if ((files.ok() && files->empty()) || !FindLiveThread(pid)) return;
  absl::StatusOr<UniqueFd> keeper =
      files.ok() ? KeepUntilDebuggerLeaves(pid, *std::move(files)) : files.status();
  const std::string news = absl::StrCat(debugger, " is debugging process ", pid, ". ");
  if (!keeper.ok()) {
    warnings_.Add(absl::StrCat(
        news, "Detach it before the recording ends, or the process may die of SIGTRAP: ",
        keeper.status().message()));
    return;
  }
  process.keepers.push_back(*std::move(keeper));
  warnings_.Add(absl::StrCat(
      news,
      "Its breakpoints on probed instructions will not stop, its backtraces need --returns ret, "
      "and the probes will stay in place until it detaches, even after the recording"));
}

}  // namespace tracer
