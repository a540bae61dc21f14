// From the addresses of clock samples to functions and source lines.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <set>

#include "absl/types/span.h"
#include "binary/module.h"
#include "probes/records.h"
#include "profile/incidents.h"
#include "record/function_catalog.h"
#include "record/warnings.h"
#include "target/jit_map.h"

namespace tracer {

using SampleCounts = std::map<std::pair<SampleRecord, ContextId>, uint64_t>;

struct UnnamedWait {
  Wait wait;
  uint64_t stands_for_ns = 0;        // Of brief waits, if it is a sample of those.
  std::optional<SampleRecord> lock;  // Its file, and in `address` its place there.
};

// The function of each frame in these stacks is an index into `frames`.
struct UnnamedStacks {
  std::vector<SampleRecord> frames;
  SampledStacks of_clock;
  SampledStacks of_event;
  std::vector<UnnamedWait> waits;  // These two have their stacks in the table of `of_clock`.
  std::vector<TimedSample> timed_samples;
  HeapProfile heap;  // Likewise.
  std::map<TaskIds, Thread> threads;
  bool may_get_names_late = false;
};

// Gives the catalog the functions that have no probes.
class SampleNamer {
 public:
  SampleNamer(FunctionCatalog& catalog, Warnings& warnings)
      : catalog_(catalog), warnings_(warnings) {}

  void Add(const SampleCounts& counts);
  void Add(UnnamedStacks stacks) { stacks_.push_back(std::move(stacks)); }

  // These three add to `samples`, and read modules, which nothing may arm meanwhile.
  // What has no name yet is kept, since its module or its JIT's map may turn up.
  void NameWhatIsKnown(absl::Span<const Module* const> modules, ClockSamples& samples,
                       Incidents& incidents);
  // Gives up on those, and adds the source lines and inlined functions of all since the last time.
  void Finish(ClockSamples& samples, Incidents& incidents);
  // Adds those of one module, which may then be closed.
  void Forget(const Module& module, ClockSamples& samples);

 private:
  struct Named {
    FunctionId function = 0;
    const Module* module = nullptr;  // Null unless the address may have a source line.
    uint64_t address = 0;
  };

  void GiveUpOnUnnamed(ClockSamples& samples);
  std::optional<Named> Name(const SampleRecord& sample);
  std::optional<Named> InFile(const Module& module, uint64_t offset);
  std::optional<FunctionId> InMemory(const SampleRecord& sample);
  void NameStacks(size_t most_entries_left, ClockSamples& samples, Incidents& incidents);
  std::vector<std::optional<Named>> NameFrames(const UnnamedStacks& stacks);
  // Returns what each of its stacks has become.
  using StackNaming = std::function<StackId(StackId)>;
  StackNaming AddNamed(const SampledStacks& in, absl::Span<const std::optional<Named>> frames,
                       SampledStacks& out);
  void AddIncidents(UnnamedStacks& batch, const StackNaming& name, WaitTotals& totals,
                    Incidents& incidents);
  void AddLines(const Module& module, ClockSamples& samples);
  void AddInlined(const Module& module, ClockSamples& samples);

  FunctionCatalog& catalog_;
  Warnings& warnings_;
  std::map<std::pair<uint32_t, uint64_t>, const Module*> files_;  // By inode and size.
  SampleCounts unnamed_;
  std::deque<UnnamedStacks> stacks_;
  std::map<uint32_t, JitMap> jit_maps_;
  std::set<uint32_t> fresh_maps_;
  // These two are by function and address, until their modules' DWARF is read.
  std::map<const Module*, std::map<std::pair<FunctionId, uint64_t>, uint64_t>> by_address_;
  std::map<const Module*, std::set<std::pair<FunctionId, uint64_t>>> on_stacks_;
};

}  // namespace tracer
