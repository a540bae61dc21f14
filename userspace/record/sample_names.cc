#include "record/sample_names.h"

#include <tuple>

#include "absl/strings/str_cat.h"
#include "binary/demangle.h"
#include "code/call_graph.h"
#include "target/proc.h"

namespace tracer {

void SampleNamer::Add(const SampleCounts& counts) {
  for (const auto& [key, count] : counts) unnamed_[key] += count;
}

void SampleNamer::NameWhatIsKnown(absl::Span<const Module* const> modules, ClockSamples& samples) {
  std::map<std::pair<uint32_t, uint64_t>, const Module*> files;
  for (const Module* module : modules) {
    files[{module->file().stamp().inode, module->file().stamp().size}] = module;
  }
  fresh_maps_.clear();
  std::erase_if(unnamed_, [&](const auto& entry) {
    const auto& [sample, context] = entry.first;
    const uint64_t count = entry.second;
    if (sample.place == SampleRecord::Place::kInProbe) {
      samples.in_probes += count;
      return true;
    }
    const auto file = sample.place == SampleRecord::Place::kInFile
                          ? files.find({sample.inode, sample.file_bytes})
                          : files.end();
    const std::optional<FunctionId> function =
        file != files.end() ? InFile(*file->second, sample.file_offset, count) : InMemory(sample);
    if (function) samples.Add(ContextSamples{context, *function, count});
    return function.has_value();
  });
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

std::optional<FunctionId> SampleNamer::InFile(const Module& module, uint64_t offset,
                                              uint64_t count) {
  const uint64_t address = module.file().AddressOfOffset(offset).value_or(0);
  const FunctionSymbol* symbol = module.symbols().FunctionContaining(address);
  if (symbol == nullptr) {
    if (const absl::string_view import = ImportBehindStub(module, address); !import.empty())
      return catalog_.AddFileless("[plt]", absl::StrCat(Demangle(WithoutVersion(import)), "@plt"));
    const std::optional<AddressRange> range = module.unwind_table().RangeContaining(address);
    if (range) symbol = module.AnyFunctionAt(range->start);
  }
  if (symbol == nullptr) return std::nullopt;
  const auto function = catalog_.AddSampled(module, module.symbols().OwnerOf(*symbol));
  if (function) by_address_[&module][{*function, address}] += count;
  return function;
}

std::optional<FunctionId> SampleNamer::InMemory(const SampleRecord& sample) {
  if (sample.place == SampleRecord::Place::kInVdso) return catalog_.AddFileless("[vdso]", "[vdso]");
  // A JIT may keep its code in a file too, as all shared memory is.
  if (sample.place == SampleRecord::Place::kUnknown) return std::nullopt;
  JitMap& map = jit_maps_[sample.pid];
  if (fresh_maps_.insert(sample.pid).second) {
    const absl::Status read = map.ReadMore(static_cast<pid_t>(sample.pid), sample.user);
    if (!read.ok()) warnings_.Add(std::string(read.message()));
  }
  const std::string* name = map.NameAt(sample.address);
  if (name == nullptr) return std::nullopt;
  return catalog_.AddFileless("[jit]", *name);
}

void SampleNamer::Finish(ClockSamples& samples) {
  GiveUpOnUnnamed(samples);
  while (!by_address_.empty()) Forget(*by_address_.begin()->first, samples);
}

void SampleNamer::Forget(const Module& module, ClockSamples& samples) {
  const auto counts = by_address_.extract(&module);
  if (!counts || module.file().WasOverwritten()) return;
  std::set<std::tuple<FunctionId, std::string, uint32_t>> known;
  for (const auto& [key, count] : counts.mapped()) {
    const auto& [function, address] = key;
    const std::optional<SourceLine> source = module.debug_info().LineOf(address);
    if (!source) continue;
    const bool is_new = known.emplace(function, source->file, source->line).second;
    samples.Add(LineSamples{function, source->file, source->line,
                            is_new ? Demangle(module.debug_info().InlinedFunctionAt(address)) : "",
                            count});
  }
}

}  // namespace tracer
