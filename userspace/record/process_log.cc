#include "record/process_log.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "base/clock.h"
#include "profile/arithmetic.h"
#include "target/proc.h"

namespace tracer {
namespace {

constexpr size_t kMostListedProcesses = 100'000;

}  // namespace

void ProcessLog::NoteEarlier(absl::Span<const TracedProcess> running) {
  absl::flat_hash_map<pid_t, uint64_t> ids;
  for (const TracedProcess& process : running) ids[process.pid] = process.added_ns;
  for (const TracedProcess& process : running) {
    if (process.added_ns > start_ns_) continue;
    const auto parent = ids.find(ParentOf(process.pid));
    running_[process.added_ns] = {.command = CommandOf(process.pid),
                                  .parent_id = parent == ids.end() ? 0 : parent->second,
                                  .counted_cpu_ns = ProcessCpuNs(process.pid)};
  }
}

void ProcessLog::Add(const ProcessRecord& record) {
  if (!record.has_exited) {
    running_[record.added_ns].command = record.command;
    return;
  }
  // Its last two threads may each have found that they were the last.
  if (std::exchange(latest_exit_, record.added_ns) == record.added_ns) return;
  const auto known = running_.extract(record.added_ns);
  List({.id = record.added_ns,
        .parent_id = record.parent_added_ns,
        .pid = record.pid,
        .end_ns = record.time_ns,
        .cpu_ns = record.cpu_ns,
        .has_exited = true,
        .name = std::string(record.name)},
       known ? known.mapped() : Running());
}

void ProcessLog::AddRunning(absl::Span<const TracedProcess> running, uint64_t now_ns) {
  auto before = std::exchange(running_, {});
  for (const TracedProcess& process : running) {
    Running& known = running_[process.added_ns] = std::move(before[process.added_ns]);
    const uint64_t cpu_ns = ProcessCpuNs(process.pid);
    List({.id = process.added_ns,
          .parent_id = process.parent_added_ns,
          .pid = static_cast<uint32_t>(process.pid),
          .end_ns = now_ns,
          .cpu_ns = cpu_ns,
          .name = NameOfProcess(process.pid)},
         known);
    known.counted_cpu_ns = cpu_ns;
  }
  // The records of these may still be in the ring.
  for (auto& [id, known] : before) {
    if (id > since_ns_) running_.try_emplace(id, std::move(known));
  }
  since_ns_ = now_ns;
}

// `run` comes with its end on the monotonic clock, and with all the CPU time that it ever had.
void ProcessLog::List(ProcessRun run, const Running& known) {
  if (profile_.processes.size() >= kMostListedProcesses && run.has_exited) {
    ++profile_.run.unlisted_processes;
    return;
  }
  run.start_ns = std::max(run.id, since_ns_) - start_ns_;
  run.end_ns = std::max(run.start_ns, Minus(run.end_ns, start_ns_));
  run.cpu_ns = Minus(run.cpu_ns, known.counted_cpu_ns);
  run.command = known.command;
  if (run.parent_id == 0) run.parent_id = known.parent_id;
  profile_.processes.push_back(std::move(run));
}

}  // namespace tracer
