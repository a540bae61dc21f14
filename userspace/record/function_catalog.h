#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "base/mutex.h"
#include "code/signature.h"
#include "plan/probe_plan.h"
#include "profile/profile.h"

namespace tracer {

// Gives each function one id, whatever process has it. The threads that arm probes add to it, and
// the one that owns the profile copies from it.
class FunctionCatalog {
 public:
  FunctionId Add(const PlannedFunction& function, const CallCost& cost, bool armed_late);
  // Null if its values are not recorded. It lasts as long as the catalog.
  const Signature* SignatureOf(FunctionId function) const;

  // What a hit at one site of a USDT probe means.
  struct EventSite {
    uint32_t index = 0;
    FunctionId probe = 0;
    Signature signature;
    bool is_recorded = false;
    std::vector<FunctionId> begins;  // Spans.
    std::vector<FunctionId> ends;
  };
  // Null if the catalog is full. Both last as long as the catalog.
  const EventSite* AddEvent(const PlannedEvent& event, bool armed_late);
  const EventSite& EventSiteAt(uint32_t index) const;
  std::set<FunctionId> RecordedProbes() const;

  // These four are for what the clock sampler found. Nothing once the catalog is full.
  std::optional<FunctionId> AddSampled(const Module& module, const FunctionSymbol& symbol);
  std::optional<FunctionId> AddFileless(const std::string& origin, const std::string& name);
  std::optional<FunctionId> AddPython(const std::string& name, const std::string& file,
                                      uint32_t line);
  std::optional<FunctionId> AddInlined(const Module& module, const std::string& symbol);
  std::string SourceFileOf(FunctionId function) const;
  // If another process has probes on it, its figures become lower bounds.
  void AddSkipped(const SelectedFunction& function, absl::string_view reason);
  // Likewise for all that have probes in that part of a module, and returns them.
  std::vector<FunctionId> SkipProbed(const Module& module, AddressRange range,
                                     absl::string_view reason);
  size_t function_count() const;

  // Always into the same profile.
  void CopyNewInto(Profile& profile) const;
  // Sets `calls_throttled` on the callers of the functions that the profile has as throttled.
  void MarkCallersOfThrottled(Profile& profile) const;

  // For the functions that were called or sampled. It reads modules, which nothing may arm
  // meanwhile.
  void AddSourceLines(Profile& profile) const;
  // Before they are closed: adds their source lines. If one is opened again, it has the same ids.
  void Forget(const ModuleSet& modules, Profile& profile);

  using PathsByFunction =
      std::map<FunctionId, std::pair<const Module*, std::shared_ptr<const PathSites>>>;
  PathsByFunction paths() const;

 private:
  using Place = std::pair<uint32_t, uint64_t>;  // The index of a module, and an address in it.
  // Path, build ID, size, time of change, and the part of the inode number that overlays keep.
  using FileIdentity = std::tuple<std::string, std::string, int64_t, int64_t, uint32_t>;
  using Build = std::pair<std::string, int64_t>;  // Build ID and size.

  uint32_t ModuleIndex(const Module* module) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  uint32_t OriginIndex(const std::string& origin) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::optional<FunctionId> AddByName(FunctionInfo function) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  FunctionId AddSpan(const PlannedSpan& span, bool armed_late)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void NoteGoneBuilds() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool IsFull() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void NoteCalls(FunctionId id, const PlannedFunction& function)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Skip(const Place& place, std::string name, absl::string_view reason)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void AddSourceLines(const ModuleSet& modules, Profile& profile) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  FunctionInfo Describe(const SelectedFunction& function) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  mutable Mutex mutex_;
  std::vector<ModuleInfo> modules_ ABSL_GUARDED_BY(mutex_);
  std::vector<FunctionInfo> functions_ ABSL_GUARDED_BY(mutex_);
  mutable std::vector<FunctionId> changed_ ABSL_GUARDED_BY(mutex_);  // Since they were copied.
  std::map<FunctionId, Signature> signatures_ ABSL_GUARDED_BY(mutex_);
  std::deque<EventSite> event_sites_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<Place, uint32_t> event_site_indexes_ ABSL_GUARDED_BY(mutex_);
  PathsByFunction paths_ ABSL_GUARDED_BY(mutex_);
  std::vector<SkippedFunction> skipped_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<const Module*, uint32_t> module_indexes_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<FileIdentity, uint32_t> file_indexes_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<Build, uint32_t> gone_builds_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<Place, FunctionId> ids_ ABSL_GUARDED_BY(mutex_);
  // By module, symbol, source file and line.
  absl::flat_hash_map<std::tuple<uint32_t, std::string, std::string, uint32_t>, FunctionId>
      ids_by_name_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<std::string, uint32_t> origin_indexes_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_set<Place> skipped_places_ ABSL_GUARDED_BY(mutex_);
  // Who may call what. A callee need not be known yet, so it goes by its place or its name.
  absl::flat_hash_map<Place, std::vector<FunctionId>> callers_by_file_offset_
      ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<std::string, std::vector<FunctionId>> callers_by_import_
      ABSL_GUARDED_BY(mutex_);
  std::vector<FunctionId> callers_of_runtime_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_set<FunctionId> called_by_runtime_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tracer
