#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "code/signature.h"
#include "plan/probe_plan.h"
#include "profile/profile.h"

namespace tracer {

// Gives each function one id, whatever process has it. The threads that arm probes add to it, and
// the one that owns the profile copies from it.
class Catalog {
 public:
  FunctionId Add(const PlannedFunction& function, const CallCost& cost, bool armed_late,
                 std::optional<Signature> signature = std::nullopt);
  // Null if its values are not recorded. It lasts as long as the catalog.
  const Signature* SignatureOf(FunctionId function) const;
  // These two are for what the clock sampler found.
  FunctionId AddSampled(const Module& module, const FunctionSymbol& symbol);
  FunctionId AddFileless(const std::string& origin, const std::string& name);
  void AddSkipped(const SelectedFunction& function, absl::string_view reason);
  size_t function_count() const;

  void CopyNewInto(Profile& profile) const;

  // For the functions that were called or sampled. It reads modules, which nothing may arm
  // meanwhile.
  void AddSourceLines(Profile& profile) const;

  using PathsByFunction =
      std::map<FunctionId, std::pair<const Module*, std::shared_ptr<const PathSites>>>;
  PathsByFunction paths() const;

 private:
  using Place = std::pair<const Module*, uint64_t>;

  uint32_t ModuleIndex(const Module* module);
  FunctionInfo Describe(const SelectedFunction& function);

  mutable std::mutex mutex_;
  std::vector<ModuleInfo> modules_;
  std::vector<FunctionInfo> functions_;
  std::vector<FunctionId> probed_after_sampling_;
  std::map<FunctionId, Signature> signatures_;
  PathsByFunction paths_;
  std::vector<SkippedFunction> skipped_;
  absl::flat_hash_map<const Module*, uint32_t> module_indexes_;
  absl::flat_hash_map<Place, FunctionId> ids_;
  absl::flat_hash_map<std::string, FunctionId> fileless_ids_;
  absl::flat_hash_map<std::string, uint32_t> origin_indexes_;
  absl::flat_hash_set<Place> skipped_places_;
};

}  // namespace tracer
