// Knows which plan each file of stubs was made for. A process's mappings then show what patches it
// has, whether it got them from us or from its parent.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "probes/stubs.h"
#include "record/linker.h"

namespace tracer {

using ModuleSites = absl::flat_hash_map<const Module*, size_t>;

// What some modules get, in any process that has them.
struct Planned {
  std::shared_ptr<ProbeSet> set;  // Null if it has no kernel probe.
  std::vector<ModuleStubs> stubs;
  size_t function_count = 0;
  size_t event_count = 0;
  bool has_probed_functions = false;  // Or USDT probes.
  ModuleSites sites;                  // The kernel probes of the functions in each module.

  bool empty() const { return function_count + event_count == 0; }
};
using PlannedPtr = std::shared_ptr<const Planned>;

class PatchedFiles {
 public:
  // Both must outlive it.
  PatchedFiles(Uprobes& uprobes, Programs& programs)
      : stubs_(uprobes, programs.stubs(), programs.accounts()) {}

  // `covered` are the modules that the plan is for, and `all` those of the process.
  absl::Status Install(const HeldThread& thread, const PlannedPtr& planned,
                       absl::Span<const Module* const> covered, const ModuleBiases& all);

  // Calls `found` for each plan whose patches a child has, with the modules that it covers.
  void FindInherited(pid_t thread,
                     const std::function<void(const Planned&, const ModuleBiases&)>& found) const;

  // After libraries came or went: unmaps the stubs of those that are gone, and patches a second
  // mapping of a module too. Returns the modules for which that could not be done. `held` may be
  // null.
  std::vector<const Module*> Follow(pid_t thread, const HeldThread* held, const ModuleBiases& all);

  bool HasPatches(const Module& module) const;
  void Unpatch(pid_t pid) const { stubs_.Unpatch(pid); }
  // At intervals.
  void CloseUnused();
  // Before they are closed.
  void Forget(const ModuleSet& modules);

 private:
  struct Use {
    uint64_t serial = 0;  // Each CPU hands out inodes of its own, so those show no order.
    PlannedPtr planned;   // Null for a second mapping.
    ModuleBiases covered;
    ModuleBiases patched;
  };

  // The newest first, since a library may have been unloaded and loaded again.
  std::vector<std::pair<uint64_t, Use>> UsesIn(absl::Span<const Mapping> mappings) const;
  bool PatchAgain(const ModuleStubs& stubs, uint64_t bias, const HeldThread* held,
                  ModuleBiases all);

  Stubs stubs_;
  uint64_t installed_ = 0;
  absl::flat_hash_map<uint64_t, Use> uses_;  // By the file's inode.
};

}  // namespace tracer
