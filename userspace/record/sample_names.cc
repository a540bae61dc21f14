#include "record/sample_names.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "binary/demangle.h"
#include "code/call_graph.h"
#include "target/proc.h"

namespace tracer {
namespace {

// `places` are the module's, by function and address.
void AddSourcesOfErrors(const Module& module,
                        const std::set<std::pair<FunctionId, uint64_t>>& places,
                        ClockSamples& samples) {
  // Enough to get past such as `operator new`.
  constexpr int kInnermostFrames = 4;
  const std::vector<StackTable::Entry>& entries = samples.stacks.table.entries();
  for (const auto& [error, sum] : samples.heap.errors) {
    for (StackId stack : {error.stack, error.allocated_at, error.freed_at}) {
      for (int i = 0; i < kInnermostFrames && stack != kEmptyStack;
           ++i, stack = entries[stack].callers) {
        const auto [function, place] = entries[stack].frame;
        const auto source =
            places.contains({function, place}) ? module.debug_info().LineOf(place) : std::nullopt;
        if (source)
          samples.heap.sources[stack] = absl::StrCat(FileName(source->file), ":", source->line);
      }
    }
  }
}

}  // namespace

void SampleNamer::Add(const SampleCounts& counts) {
  for (const auto& [key, count] : counts) unnamed_[key] += count;
}

void SampleNamer::NameWhatIsKnown(absl::Span<const Module* const> modules, ClockSamples& samples,
                                  Incidents& incidents) {
  files_.clear();
  for (const Module* module : modules)
    files_[{module->file().stamp().inode, module->file().stamp().size}] = module;
  fresh_maps_.clear();
  std::erase_if(unnamed_, [&](const auto& entry) {
    const auto& [sample, context] = entry.first;
    const uint64_t count = entry.second;
    if (sample.place == SampleRecord::Place::kInProbe) {
      samples.in_probes += count;
      return true;
    }
    const std::optional<Named> named = Name(sample);
    if (!named) return false;
    samples.Add(ContextSamples{context, named->function, count});
    if (named->module != nullptr)
      by_address_[named->module][{named->function, named->address}] += count;
    if (sample.line > 0)
      samples.Add(LineSamples{named->function, catalog_.SourceFileOf(named->function), sample.line,
                              "", count});
    return true;
  });
  // Some minutes' worth of a busy JVM's.
  constexpr size_t kMostEntriesWaiting = 1'000'000;
  NameStacks(kMostEntriesWaiting, samples, incidents);
  std::erase_if(jit_maps_, [this](const auto& entry) {
    return !fresh_maps_.contains(entry.first) && !FindLiveThread(static_cast<pid_t>(entry.first));
  });
  // Trying them again each time must not grow costly.
  constexpr size_t kMostKept = 20'000;
  if (unnamed_.size() > kMostKept) GiveUpOnUnnamed(samples);
}

void SampleNamer::GiveUpOnUnnamed(ClockSamples& samples) {
  for (const auto& [key, count] : std::exchange(unnamed_, {})) {
    samples.unattributed += count;
    if (key.second != kRootContext) samples.unattributed_under[key.second] += count;
  }
}

std::optional<SampleNamer::Named> SampleNamer::Name(const SampleRecord& sample) {
  using Place = SampleRecord::Place;
  if (sample.place == Place::kInFunction || sample.place == Place::kInTailCaller)
    return Named{sample.function};
  const auto file = files_.find({sample.inode, sample.file_bytes});
  if (sample.place == Place::kInFile && file != files_.end())
    return InFile(*file->second, sample.file_offset);
  const std::optional<FunctionId> function = InMemory(sample);
  return function ? std::optional(Named{*function}) : std::nullopt;
}

std::optional<SampleNamer::Named> SampleNamer::InFile(const Module& module, uint64_t offset) {
  const uint64_t address = module.file().AddressOfOffset(offset).value_or(0);
  const FunctionSymbol* symbol = module.symbols().FunctionContaining(address);
  if (symbol == nullptr) {
    if (const absl::string_view import = ImportBehindStub(module, address); !import.empty()) {
      const auto stub =
          catalog_.AddFileless("[plt]", absl::StrCat(Demangle(WithoutVersion(import)), "@plt"));
      return stub ? std::optional(Named{*stub}) : std::nullopt;
    }
    const std::optional<AddressRange> range = module.unwind_table().RangeContaining(address);
    if (range) symbol = module.AnyFunctionAt(range->start);
  }
  if (symbol == nullptr) return std::nullopt;
  const auto function = catalog_.AddSampled(module, module.symbols().OwnerOf(*symbol));
  if (!function) return std::nullopt;
  return Named{*function, module.MayHaveDebugInfo() ? &module : nullptr, address};
}

std::optional<FunctionId> SampleNamer::InMemory(const SampleRecord& sample) {
  if (sample.place == SampleRecord::Place::kInVdso) return catalog_.AddFileless("[vdso]", "[vdso]");
  // A JIT may keep its code in a file too, as all shared memory is.
  if (sample.address == 0) return std::nullopt;
  JitMap& map = jit_maps_[sample.pid];
  if (fresh_maps_.insert(sample.pid).second) {
    const absl::Status read = map.ReadMore(static_cast<pid_t>(sample.pid), sample.user);
    if (!read.ok()) warnings_.Add(std::string(read.message()));
  }
  const std::string* name = map.NameAt(sample.address);
  if (name == nullptr) return std::nullopt;
  return catalog_.AddFileless("[jit]", *name);
}

std::vector<std::optional<SampleNamer::Named>> SampleNamer::NameFrames(
    const UnnamedStacks& stacks) {
  std::vector<std::optional<Named>> frames;
  frames.reserve(stacks.frames.size());
  for (const SampleRecord& frame : stacks.frames) {
    std::optional<Named>& named = frames.emplace_back(Name(frame));
    // What is inlined into an evaluation loop is no caller of the functions that it runs.
    if (named && frame.runs_script) named->module = nullptr;
    if (named && named->module != nullptr)
      on_stacks_[named->module].emplace(named->function, named->address);
  }
  return frames;
}

SampleNamer::StackNaming SampleNamer::AddNamed(const SampledStacks& in,
                                               absl::Span<const std::optional<Named>> frames,
                                               SampledStacks& out) {
  const std::vector<StackTable::Entry>& entries = in.table.entries();
  std::vector<StackId> ids;
  const auto callers_of = [&ids](const StackTable::Entry& entry) {
    return entry.callers == kEmptyStack ? kEmptyStack : ids[entry.callers];
  };
  std::vector<bool> has_callees(entries.size());
  for (const StackTable::Entry& entry : entries) {
    if (entry.callers != kEmptyStack) has_callees[entry.callers] = true;
  }
  for (size_t id = 0; id < entries.size(); ++id) {
    const StackTable::Entry& entry = entries[id];
    StackId stack = callers_of(entry);
    if (const std::optional<Named>& named = frames[entry.frame.function]) {
      stack = out.table.Add(
          stack,
          {named->function, named->module == nullptr ? 0 : static_cast<uint32_t>(named->address)});
    } else if (has_callees[id] && stack != kEmptyStack &&
               frames[entries[entry.callers].frame.function]) {
      // One frame stands for a run of those with no name, so that no caller gets a false callee.
      if (const auto unknown = catalog_.AddFileless("[unknown]", "[unknown]"))
        stack = out.table.Add(stack, {*unknown});
    }
    ids.push_back(stack);
  }
  StackNaming name = [&entries, &table = out.table, frames, ids = std::move(ids)](StackId stack) {
    if (stack == kEmptyStack) return stack;
    const auto& [callers, innermost] = entries[stack];
    if (frames[innermost.function]) return ids[stack];
    return table.Add(callers == kEmptyStack ? callers : ids[callers], {kNoFunction});
  };
  for (const auto& [key, count] : in.counts)
    out.counts[{key.context, name(key.stack), key.is_whole}] += count;
  return name;
}

void SampleNamer::AddIncidents(UnnamedStacks& batch, const StackNaming& name, WaitTotals& totals,
                               Incidents& incidents) {
  for (auto& [wait, stands_for_ns, lock] : batch.waits) {
    WaitCause& cause = wait.cause;
    cause.stack = name(cause.stack);
    cause.waker_stack = name(cause.waker_stack);
    if (const auto file = lock ? files_.find({lock->inode, lock->file_bytes}) : files_.end();
        file != files_.end()) {
      if (std::string symbol = file->second->objects().Describe(lock->address); !symbol.empty())
        cause.object = std::move(symbol);
    }
    const WaitSum sampled{stands_for_ns / std::max<uint64_t>(wait.duration_ns, 1), stands_for_ns};
    const bool is_long = stands_for_ns == 0;
    totals.by_cause[cause].Add(
        {is_long ? WaitSum{1, wait.duration_ns} : WaitSum(), sampled, wait.duration_ns});
    if (is_long) incidents.waits.push_back(std::move(wait));
  }
  for (TimedSample& sample : batch.timed_samples) {
    sample.stack = name(sample.stack);
    incidents.samples.push_back(sample);
  }
  incidents.threads.merge(batch.threads);
}

// Those of a JIT that has yet to name its code wait, as far as there is room.
void SampleNamer::NameStacks(size_t most_entries_left, ClockSamples& samples,
                             Incidents& incidents) {
  size_t entries_left = 0;
  const auto lacks_name = [this](const SampleRecord& frame) {
    return frame.place == SampleRecord::Place::kInMemory && !InMemory(frame);
  };
  for (auto batch = stacks_.end(); batch != stacks_.begin();) {
    --batch;
    entries_left += batch->of_clock.table.entries().size() + batch->of_event.table.entries().size();
    if (batch->may_get_names_late && entries_left < most_entries_left &&
        std::ranges::any_of(batch->frames, lacks_name))
      continue;
    const std::vector<std::optional<Named>> frames = NameFrames(*batch);
    const StackNaming name = AddNamed(batch->of_clock, frames, samples.stacks);
    AddIncidents(*batch, name, samples.waits, incidents);
    samples.heap.Merge(batch->heap, name);
    AddNamed(batch->of_event, frames, samples.event.stacks);
    batch = stacks_.erase(batch);
  }
}

void SampleNamer::Finish(ClockSamples& samples, Incidents& incidents) {
  GiveUpOnUnnamed(samples);
  NameStacks(0, samples, incidents);
  while (!by_address_.empty()) AddLines(*by_address_.begin()->first, samples);
  while (!on_stacks_.empty()) AddInlined(*on_stacks_.begin()->first, samples);
}

void SampleNamer::Forget(const Module& module, ClockSamples& samples) {
  AddLines(module, samples);
  AddInlined(module, samples);
}

void SampleNamer::AddInlined(const Module& module, ClockSamples& samples) {
  const auto places = on_stacks_.extract(&module);
  if (!places || module.file().WasOverwritten()) return;
  AddSourcesOfErrors(module, places.mapped(), samples);
  for (const auto& [function, address] : places.mapped()) {
    for (const std::string& symbol : module.debug_info().InlinedAt(address)) {
      if (const std::optional<FunctionId> inlined = catalog_.AddInlined(module, symbol))
        samples.inlined[{function, static_cast<uint32_t>(address)}].push_back(*inlined);
    }
  }
}

void SampleNamer::AddLines(const Module& module, ClockSamples& samples) {
  const auto counts = by_address_.extract(&module);
  if (!counts || module.file().WasOverwritten()) return;
  std::set<std::tuple<FunctionId, std::string, uint32_t>> known;
  for (const auto& [key, count] : counts.mapped()) {
    const auto& [function, address] = key;
    const std::optional<SourceLine> source = module.debug_info().LineOf(address);
    if (!source) continue;
    const bool is_new = known.emplace(function, source->file, source->line).second;
    const auto inlined =
        is_new ? module.debug_info().InlinedAt(address) : std::vector<std::string>();
    samples.Add(LineSamples{function, source->file, source->line,
                            inlined.empty() ? "" : Demangle(inlined.back()), count});
  }
}

}  // namespace tracer
