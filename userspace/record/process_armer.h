#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "base/task_thread.h"
#include "probes/uprobes.h"
#include "record/arming_options.h"
#include "record/heap_armer.h"
#include "record/probe_sets.h"
#include "record/read_ahead.h"
#include "target/debugger.h"
#include "target/module_biases.h"
#include "target/modules.h"

namespace tracer {

// Keeps the probes of each process in step with its code. It owns the modules and plans, and
// lives on the ArmingThread, since libelf and libdw fill caches as they are read.
class ProcessArmer {
 public:
  enum class Moment {
    kAtExec,  // It is held before its loader runs, and will be again after.
    kInTime,
    kLate,
  };
  enum class Role {
    kFound,
    kNamed,     // The user asked for it, so its program is no mere helper.
    kAttached,  // Likewise, and it is traced even if it is a shell.
  };

  // All arguments must outlive it.
  ProcessArmer(const ArmingOptions& options, const ArmingServices& services);

  // Before all else.
  void Adopt(KnownCode known);

  // Puts a process in scope and samples its clock, without probes so far.
  absl::Status Add(pid_t pid, Role role);

  // Arms the code that a process in scope has gained. NotFound if it has exited. It can be patched
  // only if it is `held`.
  absl::Status Update(pid_t pid, Moment moment, const HeldThread* held = nullptr);
  // For when nobody waits for the result: a failure becomes a warning.
  void UpdateOrWarn(pid_t pid, Moment moment, const HeldThread* held = nullptr);
  // See Stubs::Unpatch.
  void Unpatch(pid_t pid) const { probe_sets_.patched_files().Unpatch(pid); }
  // At intervals.
  void CloseUnusedStubs();
  // See HeapArmer.
  void DropAllocatorProbes() { heap_armer_.DropAllocatorProbes(); }
  bool WaitsForLoader(pid_t pid) const;

  // In every process that maps them, now or later.
  absl::Status ArmEverywhere(const std::vector<std::string>& paths, absl::Span<const pid_t> users,
                             bool force);

  // For such a process, which needs nothing else.
  void Sample(pid_t pid);

  // Whether one of those files was overwritten in place, so that its probes are in the wrong
  // places.
  bool SharedFileWasOverwritten() const;

  // For the end of a trial.
  void TakeInResults() { probe_sets_.TakeInResults(); }

  // Removes the links of the processes that have left the scope.
  void DropDeparted();
  // Perf events go with the thread they were made for, so these need an update.
  std::vector<pid_t> ProcessesThatLostTheirThread() const;

  std::vector<const Module*> Modules() const { return modules_.All(); }
  // They go to `last_use` first: see ModuleCache::FindSurplus.
  void CloseSurplusModules(const std::function<void(const ModuleSet&)>& last_use);

  // These two are for a process that is about to map something, perhaps over its code.
  ProbedCode ProbedCodeOf(pid_t pid) const;
  void NoteReplaced(pid_t pid, const AddressRange& range);

  // Keeps the process's breakpoints in place, in the files that `pinned` then gains.
  absl::StatusOr<std::vector<PinnedFile>> PinBreakpoints(pid_t pid, std::vector<FileStamp>& pinned);

  std::vector<Complaint> Complaints() const;
  // False while only shells and wrappers have run.
  bool HasPlanned() const { return !probe_sets_.empty(); }
  // OK once a function has been armed.
  absl::Status WhyNothingIsArmed() const { return probe_sets_.WhyNothingIsArmed(); }

 private:
  struct ArmedProcess {
    TracedProcess seen{};
    pid_t live_thread = 0;
    ProcessCode code;
    bool has_loader_gate = false;
    ModuleSites sites;
    ModuleBiases biases;  // As of the latest scan.
  };

  void SampleClock(pid_t pid, const TracedProcess& process);
  void NoteAddresses(const TracedProcess& process, pid_t live_thread,
                     absl::Span<const MappedModule> mapped) const;
  absl::Status Scan(ArmedProcess& process, LinkTarget& target, std::vector<MappedModule>& mapped);
  void ArmNewCode(ArmedProcess& process, const LinkTarget& target, bool late,
                  const HeldThread* held);
  bool HasLostInheritedCode(const LinkTarget& target) const;
  void ArmInherited(ArmedProcess& process, const LinkTarget& target, bool late);
  void DropUnloaded(pid_t pid, ArmedProcess& process, const std::vector<MappedModule>& mapped);
  void DropLinks(pid_t pid);
  void StopSamplingEndedFamilies();
  ModuleBiases ProbedModulesOf(pid_t pid) const;
  SiteList SitesAndGatesIn(const Module& module, ProbeSets::Throttled throttled) const;

  const ArmingOptions& options_;
  const ProgramOptions& program_options_;
  const ArmingServices with_;

  ModuleCache modules_;
  absl::flat_hash_map<pid_t, Role> roles_;
  absl::flat_hash_map<pid_t, ArmedProcess> processes_;
  ModuleSet named_programs_;
  absl::flat_hash_map<const Module*, SiteList> gates_;
  ProbeSets probe_sets_;
  HeapArmer heap_armer_;
  // By family, since children sample through their ancestors'.
  absl::flat_hash_map<uint64_t, std::vector<UniqueFd>> clock_events_;
  std::vector<const Module*> shared_files_;
  absl::flat_hash_map<pid_t, std::vector<const Module*>> sampled_only_;  // Their modules.
};

using ArmingThread = OwnerThread<ProcessArmer>;

}  // namespace tracer
