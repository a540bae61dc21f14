#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

#include "absl/container/flat_hash_map.h"
#include "probes/programs.h"
#include "profile/profile.h"
#include "record/arming.h"
#include "record/debugger_watch.h"

namespace tracer {

// On a thread of its own, arms what could not be held, as soon as it can, looks for
// debuggers, and tidies up after processes that are gone.
class Follower {
 public:
  // With a cgroup's folder, keeps the scope equal to that cgroup.
  Follower(Programs& programs, Armer& armer, DebuggerWatch& debuggers, std::string cgroup);

  // Some process has changed.
  void Wake();

  bool cgroup_is_gone() const { return cgroup_is_gone_; }

  // Waits for any arming that is under way.
  void Stop() { thread_ = {}; }

  ArmingGaps Gaps() const;

 private:
  void Run(const std::stop_token& stop);
  void ArmLateChanges();
  void FollowCgroup(uint64_t since_ns);
  void ReviewAll(uint64_t since_ns);
  void ArmLate(pid_t pid, uint64_t since_ns);

  Programs& programs_;
  Armer& armer_;
  DebuggerWatch& debuggers_;
  const std::string cgroup_;
  absl::flat_hash_map<pid_t, TracedProcess> handled_;
  std::atomic<bool> cgroup_is_gone_ = false;
  std::atomic<uint64_t> processes_found_ = 0;
  std::atomic<uint64_t> processes_in_doubt_ = 0;
  std::atomic<uint64_t> longest_gap_ns_ = 0;

  std::mutex mutex_;
  std::condition_variable_any woken_;
  bool has_news_ = true;
  std::jthread thread_;  // Last, since it uses the rest.
};

}  // namespace tracer
