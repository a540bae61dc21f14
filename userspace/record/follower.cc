#include "record/follower.h"

#include "base/clock.h"
#include "base/priority.h"
#include "target/cgroups.h"
#include "target/proc.h"

namespace tracer {
namespace {

// For what the programs do not announce, such as a process that leaves the cgroup.
constexpr uint64_t kLookEveryNs = 50'000'000;

// We may be in the cgroup ourselves, and have children that make our links.
bool IsOursOrGone(pid_t pid) { return ParentOf(pid) == getpid() || !FindLiveThread(pid); }

}  // namespace

Follower::Follower(Programs& programs, ArmingThread& arming, GapTally& gaps, Warnings& warnings,
                   std::string cgroup)
    : programs_(programs),
      arming_(arming),
      gaps_(gaps),
      cgroup_(std::move(cgroup)),
      debuggers_(programs.processes(), warnings, programs.options().system_wide) {}

void Follower::CatchUp(ProcessArmer& armer) {
  ArmLateChanges(armer);
  if (!cgroup_.empty()) FollowCgroup(armer, 0);
}

void Follower::LookForDebuggers() {
  arming_.Post([this](ProcessArmer& armer) { debuggers_.LookIfDue(armer); });
}

void Follower::Start() {
  arming_.Post([this](ProcessArmer& /*armer*/) {
    has_started_ = true;
    looked_ns_ = MonotonicNs();
  });
  Wake();
  arming_.Post([this](ProcessArmer& armer) { LookRegularly(armer); }, kLookEveryNs);
}

void Follower::Wake() {
  if (is_woken_.exchange(true)) return;
  arming_.Post([this](ProcessArmer& armer) {
    is_woken_ = false;
    if (!has_started_ || has_finished_) return;
    ArmLateChanges(armer);
    if (programs_.counters().CgroupJoins() != joins_seen_) Look(armer);
  });
}

void Follower::Finish() {
  arming_.Ask([this](ProcessArmer& armer) {
    has_finished_ = true;
    gaps_.SetExecsInDoubt(programs_.skipped_events().Count().execs);
    debuggers_.Look(armer);
  });
}

void Follower::LookRegularly(ProcessArmer& armer) {
  if (has_finished_) return;
  Look(armer);
  arming_.Post([this](ProcessArmer& later) { LookRegularly(later); }, kLookEveryNs);
}

void Follower::Look(ProcessArmer& armer) {
  joins_seen_ = programs_.counters().CgroupJoins();
  const uint64_t since_ns = std::exchange(looked_ns_, MonotonicNs());
  file_was_overwritten_ = armer.SharedFileWasOverwritten();
  for (const pid_t pid : armer.ProcessesThatLostTheirThread()) ArmLate(armer, pid, since_ns);
  if (!cgroup_.empty()) FollowCgroup(armer, since_ns);
  const SkippedEvents::Counts skipped = programs_.skipped_events().Count();
  gaps_.SetExecsInDoubt(skipped.execs);
  // After a missed exec, any process may have new code. After a missed exit, any may have ended or
  // lost its main thread.
  const SkippedEvents::Counts before = std::exchange(skipped_before_, skipped);
  const bool may_have_new_code = skipped.execs != before.execs;
  if (may_have_new_code || skipped.exits != before.exits) {
    for (const TracedProcess& process : programs_.processes().All()) {
      if (may_have_new_code || FindLiveThread(process.pid) != process.pid)
        ArmLate(armer, process.pid, since_ns);
    }
    Wake();
  }
  armer.CloseUnusedStubs();
  debuggers_.LookIfDue(armer);
}

void Follower::ArmLate(ProcessArmer& armer, pid_t pid, uint64_t since_ns) {
  if (!has_started_) return armer.UpdateOrWarn(pid, ProcessArmer::Moment::kInTime);
  // As a request of its own, so that a thread which is held need not wait for all of them.
  arming_.Post([this, pid, since_ns](ProcessArmer& later) {
    const auto restore_priority = UsePriorityForNow(Priority::kUsual);
    later.UpdateOrWarn(pid, ProcessArmer::Moment::kLate);
    gaps_.NoteLength(MonotonicNs() - since_ns);
  });
}

void Follower::ArmLateChange(ProcessArmer& armer, const TracedProcess& process) {
  if (!programs_.options().patches) return ArmLate(armer, process.pid, process.changed_ns);
  // A child that misses no call can wait, and most are gone by then or run another program.
  constexpr uint64_t kRespiteNs = 20'000'000;
  const bool can_wait = process.execs == 0 && process.late_changes == 1 &&
                        !programs_.processes().HasProbedFunctions(process.pid);
  const auto arm = [this, process, can_wait](ProcessArmer& later) {
    // A later exec is held, or is a late change itself.
    const std::optional<TracedProcess> now = programs_.processes().Find(process.pid);
    if (!now || now->execs != process.changed_execs || has_finished_) return;
    const auto restore_priority = UsePriorityForNow(Priority::kUsual);
    later.UpdateOrWarn(process.pid, ProcessArmer::Moment::kLate);
    if (!can_wait) gaps_.NoteLength(MonotonicNs() - process.changed_ns);
  };
  arming_.Post(arm, can_wait ? kRespiteNs : 0);
}

void Follower::ArmLateChanges(ProcessArmer& armer) {
  auto handled_before = std::exchange(handled_, {});
  for (const TracedProcess& process : programs_.processes().All()) {
    if (process.late_changes == 0) continue;
    handled_[process.pid] = process;
    const TracedProcess& before = handled_before[process.pid];
    if (before.added_ns != process.added_ns || before.late_changes != process.late_changes)
      ArmLateChange(armer, process);
  }
  armer.DropDeparted();
}

void Follower::FollowCgroup(ProcessArmer& armer, uint64_t since_ns) {
  ProcessTable& processes = programs_.processes();
  // In this order, so that a child forked in between is not taken for one that left.
  const std::vector<TracedProcess> traced = processes.All();
  const std::optional<std::set<pid_t>> members = ProcessesInCgroup(cgroup_);
  cgroup_is_gone_ = !members;
  if (!members) return;
  for (const TracedProcess& process : traced) {
    if (members->contains(process.pid)) continue;
    processes.Remove(process.pid);
    Wake();
  }
  for (const pid_t pid : *members) {
    if (processes.Find(pid) || IsOursOrGone(pid) ||
        !armer.Add(pid, ProcessArmer::Role::kFound).ok())
      continue;
    if (has_started_) gaps_.AddFoundProcess();
    ArmLate(armer, pid, since_ns);
  }
}

}  // namespace tracer
