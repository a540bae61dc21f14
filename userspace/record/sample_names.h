// From the addresses of clock samples to functions and source lines.
#pragma once

#include <cstdint>
#include <map>
#include <set>

#include "absl/types/span.h"
#include "binary/module.h"
#include "probes/records.h"
#include "profile/profile.h"
#include "record/function_catalog.h"
#include "record/warnings.h"
#include "target/jit_map.h"

namespace tracer {

using SampleCounts = std::map<std::pair<SampleRecord, ContextId>, uint64_t>;

// Gives the catalog the functions that have no probes.
class SampleNamer {
 public:
  SampleNamer(FunctionCatalog& catalog, Warnings& warnings)
      : catalog_(catalog), warnings_(warnings) {}

  void Add(const SampleCounts& counts);

  // These three add to `samples`, and read modules, which nothing may arm meanwhile.
  // What has no name yet is kept, since its module or its JIT's map may turn up.
  void NameWhatIsKnown(absl::Span<const Module* const> modules, ClockSamples& samples);
  // Gives up on those, and adds the source lines of all since the last time.
  void Finish(ClockSamples& samples);
  // Adds the source lines of one module, which may then be closed.
  void Forget(const Module& module, ClockSamples& samples);

 private:
  void GiveUpOnUnnamed(ClockSamples& samples);
  std::optional<FunctionId> InFile(const Module& module, uint64_t offset, uint64_t count);
  std::optional<FunctionId> InMemory(const SampleRecord& sample);

  FunctionCatalog& catalog_;
  Warnings& warnings_;
  SampleCounts unnamed_;
  std::map<uint32_t, JitMap> jit_maps_;
  std::set<uint32_t> fresh_maps_;
  std::map<const Module*, std::map<std::pair<FunctionId, uint64_t>, uint64_t>> by_address_;
};

}  // namespace tracer
