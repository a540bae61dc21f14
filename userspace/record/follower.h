#pragma once

#include <atomic>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "probes/programs.h"
#include "record/debugger_watch.h"
#include "record/gap_tally.h"
#include "record/process_armer.h"

namespace tracer {

// Has the arming thread arm what could not be held, as soon as it can, look for debuggers, and tidy
// up after processes that are gone. It must be kept until that thread has stopped.
class Follower {
 public:
  // With a cgroup's folder, keeps the scope equal to that cgroup.
  Follower(Programs& programs, ArmingThread& arming, GapTally& gaps, Warnings& warnings,
           std::string cgroup);

  // These two are for before the recording, when nothing is late yet.
  void CatchUp(ProcessArmer& armer);
  void LookForDebuggers();

  void Start();
  // Some process has changed.
  void Wake();
  // Waits for any arming that is under way. It must come last before the probes are removed.
  void Finish();

  bool cgroup_is_gone() const { return cgroup_is_gone_; }
  // Under -a. Its probes are then in the wrong places.
  bool file_was_overwritten() const { return file_was_overwritten_; }

 private:
  void LookRegularly(ProcessArmer& armer);
  void Look(ProcessArmer& armer);
  void ArmLateChange(ProcessArmer& armer, const TracedProcess& process);
  void ArmLateChanges(ProcessArmer& armer);
  void FollowCgroup(ProcessArmer& armer, uint64_t since_ns);
  void ArmLate(ProcessArmer& armer, pid_t pid, uint64_t since_ns);

  Programs& programs_;
  ArmingThread& arming_;
  GapTally& gaps_;
  const std::string cgroup_;
  std::atomic<bool> is_woken_ = false;
  std::atomic<bool> cgroup_is_gone_ = false;
  std::atomic<bool> file_was_overwritten_ = false;

  // Only the arming thread touches these.
  DebuggerWatch debuggers_;
  absl::flat_hash_map<pid_t, TracedProcess> handled_;
  SkippedEvents::Counts skipped_before_;
  uint64_t joins_seen_ = 0;
  uint64_t looked_ns_ = 0;
  bool has_started_ = false;
  bool has_finished_ = false;
};

}  // namespace tracer
