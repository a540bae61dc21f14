// Decides which probes share a link, and keeps the links of all processes.
//
// Each link takes a grace period to close, and only a few can close at once. So there must be few,
// and a large selection is cut into *bundles*, which each have one. To take a throttled function
// out, its bundle gets a new link before the old one is closed; bpf/relinking.bpf.h has the rest.
// Smaller bundles make that quicker, and larger ones the teardown.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/task_thread.h"
#include "probes/mechanism.h"
#include "record/throttler.h"

namespace tracer {

// Probes that come and go together: those of a function, of a stack move, or a module's gates. Or
// else one site of a USDT probe.
struct ProbeUnit {
  FunctionId account = kNoFunction;  // Gates have none.
  SiteList sites;                    // The last is in the module that it is for.
  SelectedFunction function;         // Only for a function.
  bool is_kept = false;
  bool has_uretprobe = false;
  bool was_refused = false;  // The Linker's.
};

// The units for some modules, which any number of processes may share.
struct ProbeSet {
  std::vector<ProbeUnit> units;
  bool was_linked = false;  // The Linker's.
};

enum class TargetState { kAsLinked, kLostItsThread, kGone };

// Thread-safe. It works on a thread of its own, so that dropping a hot function never waits for
// planning.
class Linker {
 public:
  // Unless `is_governed`, nothing is ever throttled. All arguments must outlive it.
  Linker(ProbeMechanism& mechanism, Throttler& throttler, bool is_governed,
         std::function<TargetState(const LinkTarget&)> state_of);

  // Returns once the probes are in place, except during a trial.
  void Link(const LinkTarget& target, std::shared_ptr<ProbeSet> set);
  // At once, even during a trial.
  absl::Status LinkGates(const LinkTarget& target, SiteList gates);

  struct Failure {
    std::shared_ptr<const ProbeSet> set;
    size_t unit = 0;
    absl::Status status;
  };
  struct Results {
    std::vector<Failure> failures;  // Not those in a process that has gone.
    bool has_linked_a_function = false;
  };
  // Since the last time.
  Results TakeResults();

  void UnlinkProcess(pid_t pid);
  // Waits until the breakpoints are gone.
  void UnlinkModule(pid_t pid, const Module* module);
  // Returns at once.
  void DropThrottled();

  // During a trial nothing is recorded, so a bundle may be without a link for a while. Bundles wait
  // their turn, which does not come while the trial is paused. It begins paused.
  void BeginTrial();
  void PauseTrial(bool is_paused);
  void EndTrial();
  struct Progress {
    size_t units = 0;
    size_t waiting_units = 0;
    // Also, no bundle has two links of the same generation.
    bool is_done = false;
  };
  Progress TrialProgress() const;

  void Stop() { thread_.Stop(); }

 private:
  struct Bundle {
    std::shared_ptr<const LinkTarget> target;
    std::shared_ptr<ProbeSet> set;
    std::vector<uint32_t> units;
    std::vector<const Module*> unloaded;  // Its sites in these are left out.
    std::optional<LinkId> link;
    uint32_t generation = 0;
    bool is_stale = false;
    bool is_uncut = false;  // It still stands for a whole set.
    std::shared_ptr<void> until_linked;
  };
  using BundlePtr = std::shared_ptr<Bundle>;

  void WaitForRoom() const;
  size_t BundlesAllowed(const LinkTarget& target, ProbeSet& set) const;
  void CutIntoBundles(Bundle& whole);
  BundlePtr Add(Bundle bundle);
  void Wait(const BundlePtr& bundle, bool goes_first);
  void Remove(Bundle& bundle, Urgency urgency, const std::shared_ptr<void>& until_closed = {});

  void PostWork(uint64_t delay_ns = 0);
  void Work();
  void LinkFirst(const BundlePtr& bundle);
  void Relink(Bundle& bundle, const std::shared_ptr<void>& until_closed = {});
  void FindStale();
  void SetApartThoseHit(const BundlePtr& bundle);
  bool WasHit(const ProbeUnit& unit) const;
  bool IsUnwanted(const ProbeUnit& unit) const;
  void LeaveOutUnwanted(Bundle& bundle) const;
  static SiteList SitesOf(const Bundle& bundle);

  ProbeMechanism& mechanism_;
  Throttler& throttler_;
  const bool is_governed_;
  const std::function<TargetState(const LinkTarget&)> state_of_;

  std::atomic<bool> in_trial_ = false;
  std::atomic<bool> is_paused_ = false;
  std::atomic<bool> must_find_stale_ = false;
  std::atomic<bool> has_dropped_in_trial_ = false;
  std::atomic<size_t> all_units_ = 0;
  std::atomic<size_t> waiting_units_ = 0;

  // Only its thread touches these.
  absl::flat_hash_map<pid_t, std::vector<BundlePtr>> bundles_;
  std::deque<std::pair<BundlePtr, size_t>> waiting_;  // Each with the units that it came with.
  std::deque<BundlePtr> stale_;
  size_t bundle_count_ = 0;
  bool is_work_posted_ = false;
  Results results_;
  TaskThread thread_;  // Last, since it uses the rest.
};

}  // namespace tracer
