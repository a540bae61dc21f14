#include "record/follower.h"

#include "base/clock.h"
#include "target/cgroups.h"
#include "target/proc.h"

namespace tracer {
namespace {

// For what the programs do not announce, such as a process that leaves the cgroup.
constexpr std::chrono::milliseconds kLookEvery(50);

}  // namespace

Follower::Follower(Programs& programs, Armer& armer, DebuggerWatch& debuggers, std::string cgroup)
    : programs_(programs),
      armer_(armer),
      debuggers_(debuggers),
      cgroup_(std::move(cgroup)),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {}

void Follower::Wake() {
  const std::lock_guard lock(mutex_);
  has_news_ = true;
  woken_.notify_one();
}

ArmingGaps Follower::Gaps() const {
  ArmingGaps gaps = programs_.counters().Gaps();
  gaps.processes += processes_in_doubt_ +
                    std::max<uint64_t>(programs_.counters().CgroupJoins(), processes_found_);
  gaps.longest_ns = longest_gap_ns_;
  gaps.affect_all = gaps.processes + gaps.execs > 0 || armer_.WasLateUnmarked();
  return gaps;
}

void Follower::Run(const std::stop_token& stop) {
  uint64_t looked_ns = MonotonicNs();
  uint64_t joins_seen = 0;
  SkippedEvents::Counts skipped_before;
  while (!stop.stop_requested()) {
    std::unique_lock lock(mutex_);
    woken_.wait_for(lock, stop, kLookEvery, [this] { return has_news_; });
    const bool has_news = std::exchange(has_news_, false);
    lock.unlock();
    if (has_news) ArmLateChanges();
    const uint64_t joins = programs_.counters().CgroupJoins();
    if (std::exchange(joins_seen, joins) == joins &&
        std::chrono::nanoseconds(MonotonicNs() - looked_ns) < kLookEvery) {
      continue;
    }
    const uint64_t since_ns = std::exchange(looked_ns, MonotonicNs());
    for (const pid_t pid : armer_.ProcessesThatLostTheirThread()) ArmLate(pid, since_ns);
    if (!cgroup_.empty()) FollowCgroup(since_ns);
    const SkippedEvents::Counts skipped = programs_.skipped_events().Count();
    processes_in_doubt_ = skipped.forks_and_execs;
    if (std::exchange(skipped_before, skipped) != skipped) ReviewAll(since_ns);
    debuggers_.LookIfDue();
  }
  processes_in_doubt_ = programs_.skipped_events().Count().forks_and_execs;
}

// A process may have new code, or be listed though it has exited.
void Follower::ReviewAll(uint64_t since_ns) {
  for (const TracedProcess& process : programs_.processes().All()) ArmLate(process.pid, since_ns);
  armer_.DropDeparted();
}

void Follower::ArmLate(pid_t pid, uint64_t since_ns) {
  armer_.UpdateOrWarn(pid, Armer::Moment::kLate);
  longest_gap_ns_ = std::max<uint64_t>(longest_gap_ns_, MonotonicNs() - since_ns);
}

void Follower::ArmLateChanges() {
  auto handled_before = std::exchange(handled_, {});
  for (const TracedProcess& process : programs_.processes().All()) {
    if (process.late_changes == 0) continue;
    const pid_t pid = process.pid;
    handled_[pid] = process;
    const TracedProcess& before = handled_before[pid];
    if (before.added_ns != process.added_ns || before.late_changes != process.late_changes) {
      ArmLate(pid, process.changed_ns);
    }
  }
  armer_.DropDeparted();
}

void Follower::FollowCgroup(uint64_t since_ns) {
  // In this order, so that a child forked in between is not taken for one that left.
  const auto traced = programs_.processes().All();
  const std::optional<std::set<pid_t>> members = ProcessesInCgroup(cgroup_);
  cgroup_is_gone_ = !members;
  if (!members) return;
  for (const TracedProcess& process : traced) {
    if (members->contains(process.pid)) continue;
    programs_.processes().Remove(process.pid);
    Wake();
  }
  for (const pid_t pid : *members) {
    if (programs_.processes().Find(pid) || !FindLiveThread(pid) ||
        !armer_.Add(pid, Armer::Role::kFound).ok())
      continue;
    ++processes_found_;
    ArmLate(pid, since_ns);
  }
}

}  // namespace tracer
