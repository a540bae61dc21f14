// Arms the allocators of each process: with stubs where it is held and can be patched, and with the
// kernel's probes elsewhere.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "patch/entrances.h"
#include "probes/stubs.h"
#include "record/probe_sets.h"

namespace tracer {

// It lives on the arming thread.
class HeapArmer {
 public:
  // What `services` refers to must outlive it.
  explicit HeapArmer(const ArmingServices& services);

  // For the code that it has gained. `held` may be null.
  void Arm(const TracedProcess& process, const LinkTarget& target, const ProcessCode& code,
           const ModuleBiases& biases, const HeldThread* held);
  void DropLinks(pid_t pid);
  // For good. Stubs stay.
  void DropAllocatorProbes();
  void CloseUnusedStubs();

 private:
  // A module's, by their addresses.
  using FunctionSet = std::set<uint64_t>;
  struct Link {
    LinkId id = 0;
    bool is_on_allocator = false;
  };

  const ModuleAllocators& AllocatorsOf(const Module& module);
  std::vector<AllocatorFunction> WantedIn(const Module& module, const ProcessCode& code);
  std::optional<std::string> WhyNotPatched(const ProcessCode& code, const HeldThread* held) const;
  std::optional<FunctionSet> FindInherited(pid_t thread, const Module& module) const;
  absl::StatusOr<FunctionSet> PatchModule(const Module& module,
                                          absl::Span<const AllocatorFunction> wanted,
                                          const ModuleBiases& biases, const HeldThread& held,
                                          uint64_t image_ns);
  // Returns whether all of them have probes.
  bool Probe(const LinkTarget& target, const Module& module,
             std::vector<AllocatorFunction> functions);

  const ArmingServices with_;
  const HeapOptions options_;
  Stubs stubs_;
  absl::node_hash_map<const Module*, ModuleAllocators> allocators_;
  absl::node_hash_map<const Module*, Entrances> entrances_;
  std::map<uint64_t, std::pair<const Module*, FunctionSet>> patched_by_file_;
  absl::flat_hash_map<pid_t, std::vector<Link>> links_;
  bool may_probe_allocators_ = true;
};

}  // namespace tracer
