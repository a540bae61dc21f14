#include "record/function_catalog.h"

#include <algorithm>

#include "binary/demangle.h"
#include "probes/accounts.h"

namespace tracer {
namespace {

// Of functions, and of skipped ones. A JIT or a loop of builds would otherwise add to them for
// ever.
constexpr size_t kMostListed = size_t{2} * kMostProbedFunctions;

template <typename Value>
void AppendNew(const std::vector<Value>& all, std::vector<Value>& copy) {
  while (copy.size() < all.size()) copy.push_back(all[copy.size()]);
}

std::vector<std::string> NamesOfParameters(const Signature& signature) {
  std::vector<std::string> names;
  names.reserve(signature.parameters.size());
  for (const Parameter& parameter : signature.parameters) names.push_back(parameter.name);
  return names;
}

}  // namespace

uint32_t FunctionCatalog::ModuleIndex(const Module* module) {
  if (const auto known = module_indexes_.find(module); known != module_indexes_.end())
    return known->second;
  const FileStamp& stamp = module->file().stamp();
  const std::string build_id = module->file().BuildId();
  // Or a service that runs ever new copies of one file would fill the catalog.
  NoteGoneBuilds();
  if (const auto gone = gone_builds_.find(Build(build_id, stamp.size)); gone != gone_builds_.end())
    return module_indexes_[module] = gone->second;
  const auto [entry, is_new] = file_indexes_.try_emplace(
      {module->path(), build_id, stamp.size, stamp.modified_ns, stamp.inode}, modules_.size());
  if (is_new) modules_.push_back({module->path(), build_id});
  return module_indexes_[module] = entry->second;
}

void FunctionCatalog::NoteGoneBuilds() {
  for (const auto& [module, index] : module_indexes_) {
    const ElfFile& file = module->file();
    if (!modules_[index].build_id.empty() && (file.WasDeleted() || file.WasOverwritten()))
      gone_builds_.try_emplace({modules_[index].build_id, file.stamp().size}, index);
  }
}

bool FunctionCatalog::IsFull() const { return functions_.size() >= kMostListed; }

FunctionInfo FunctionCatalog::Describe(const SelectedFunction& function) {
  FunctionInfo info{
      .name = Demangle(function.name),
      .symbol = std::string(function.name),
      .source_file = std::string(function.symbol->source_file),
      .module = ModuleIndex(function.module),
      .file_offset = function.module->file().CodeOffset(function.symbol->range.start).value_or(0),
      .changes_thread = function.module->IsGo()};
  for (const absl::string_view name : function.symbol->names) {
    if (name != function.name) info.aliases.emplace_back(name);
  }
  return info;
}

FunctionId FunctionCatalog::Add(const PlannedFunction& function, const CallCost& cost,
                                bool armed_late) {
  const MutexLock lock(mutex_);
  const Place place(ModuleIndex(function.selected.module), function.range.start);
  const auto [entry, is_new] = ids_.try_emplace(place, functions_.size());
  if (FunctionInfo* known = is_new ? nullptr : &functions_[entry->second];
      known != nullptr && !known->unprobed) {
    // Kernel probes cost more, and so are what matters where it has both.
    if (!function.is_patched() && std::exchange(known->patched, false)) {
      known->cost = cost;
      changed_.push_back(entry->second);
    }
    return entry->second;
  }
  if (!is_new) changed_.push_back(entry->second);
  FunctionInfo& info = is_new ? functions_.emplace_back() : functions_[entry->second];
  info = Describe(function.selected);
  if (function.signature) {
    info.parameters = NamesOfParameters(*function.signature);
    signatures_.emplace(entry->second, *function.signature);
  }
  info.is_watched = function.is_watched;
  info.too_slow_ns = function.too_slow_ns;
  if (function.probed_exits().paths)
    paths_[entry->second] = {function.selected.module, function.probed_exits().paths};
  info.every = function.every;
  info.armed_late = armed_late || skipped_places_.contains(place);
  info.cost = cost;
  info.patched = function.is_patched();
  info.trivial = function.trivial;
  info.calls_unknown = function.callees.unknown;
  NoteCalls(entry->second, function);
  return entry->second;
}

void FunctionCatalog::NoteCalls(FunctionId id, const PlannedFunction& function) {
  for (const uint64_t address : function.callees.addresses) {
    const uint64_t offset = function.selected.module->file().CodeOffset(address).value_or(0);
    callers_by_file_offset_[{functions_[id].module, offset}].push_back(id);
  }
  for (const absl::string_view import : function.callees.imports)
    callers_by_import_[import].push_back(id);
  if (function.callees.untraced_runtime) callers_of_runtime_.push_back(id);
  if (function.called_by_runtime) called_by_runtime_.insert(id);
}

void FunctionCatalog::MarkCallersOfThrottled(Profile& profile) const {
  const MutexLock lock(mutex_);
  const auto mark = [&profile](const std::vector<FunctionId>& callers) {
    for (const FunctionId caller : callers) {
      if (caller < profile.functions.size()) profile.functions[caller].calls_throttled = true;
    }
  };
  const auto mark_under = [&mark](const auto& callers, const auto& key) {
    if (const auto found = callers.find(key); found != callers.end()) mark(found->second);
  };
  bool runtime_calls_throttled = false;
  for (FunctionId id = 0; id < profile.functions.size(); ++id) {
    if (!profile.functions[id].has_unseen_calls()) continue;
    const FunctionInfo& callee = functions_[id];
    runtime_calls_throttled |= called_by_runtime_.contains(id);
    mark_under(callers_by_file_offset_, Place(callee.module, callee.file_offset));
    if (!callee.source_file.empty()) continue;  // Local: nobody imports it.
    mark_under(callers_by_import_, WithoutVersion(callee.symbol));
    for (const std::string& alias : callee.aliases)
      mark_under(callers_by_import_, WithoutVersion(alias));
  }
  if (runtime_calls_throttled) mark(callers_of_runtime_);
}

const Signature* FunctionCatalog::SignatureOf(FunctionId function) const {
  const MutexLock lock(mutex_);
  const auto found = signatures_.find(function);
  return found == signatures_.end() ? nullptr : &found->second;
}

FunctionId FunctionCatalog::AddSpan(const PlannedSpan& span, bool armed_late) {
  const size_t known = functions_.size();
  const FunctionId id = AddByName({.name = span.name,
                                   .symbol = span.name,
                                   .module = OriginIndex("[usdt]"),
                                   .armed_late = armed_late,
                                   .kind = FunctionKind::kSpan,
                                   .is_watched = true,
                                   .too_slow_ns = span.too_slow_ns})
                            .value();
  if (id >= known) functions_[id].unprobed = false;
  return id;
}

const FunctionCatalog::EventSite* FunctionCatalog::AddEvent(const PlannedEvent& event,
                                                            bool armed_late) {
  const MutexLock lock(mutex_);
  const Place place(ModuleIndex(event.place.module), event.place.address);
  if (const auto known = event_site_indexes_.find(place); known != event_site_indexes_.end())
    return &event_sites_[known->second];
  if (std::max(functions_.size(), event_sites_.size()) >= kMostProbedFunctions) return nullptr;
  EventSite site{.index = static_cast<uint32_t>(event_sites_.size()),
                 .probe = AddByName({.name = event.site->FullName(),
                                     .symbol = event.site->FullName(),
                                     .aliases = event.site->Spellings(),
                                     .module = place.first,
                                     .armed_late = armed_late,
                                     .kind = FunctionKind::kUsdt,
                                     .parameters = NamesOfParameters(event.signature),
                                     .is_watched = true})
                              .value(),
                 .signature = event.signature,
                 .is_recorded = event.is_recorded};
  for (const PlannedSpan& span : event.begins) site.begins.push_back(AddSpan(span, armed_late));
  for (const PlannedSpan& span : event.ends) site.ends.push_back(AddSpan(span, armed_late));
  event_site_indexes_[place] = site.index;
  return &event_sites_.emplace_back(std::move(site));
}

const FunctionCatalog::EventSite& FunctionCatalog::EventSiteAt(uint32_t index) const {
  const MutexLock lock(mutex_);
  return event_sites_[index];
}

std::set<FunctionId> FunctionCatalog::RecordedProbes() const {
  const MutexLock lock(mutex_);
  std::set<FunctionId> probes;
  for (const EventSite& site : event_sites_) {
    if (site.is_recorded) probes.insert(site.probe);
  }
  return probes;
}

FunctionCatalog::PathsByFunction FunctionCatalog::paths() const {
  const MutexLock lock(mutex_);
  return paths_;
}

std::optional<FunctionId> FunctionCatalog::AddSampled(const Module& module,
                                                      const FunctionSymbol& symbol) {
  const MutexLock lock(mutex_);
  if (IsFull() && !module_indexes_.contains(&module)) return std::nullopt;
  const Place place(ModuleIndex(&module), symbol.range.start);
  if (IsFull() && !ids_.contains(place)) return std::nullopt;
  const auto [entry, is_new] = ids_.try_emplace(place, functions_.size());
  if (is_new)
    functions_.emplace_back(Describe({&module, &symbol, symbol.names[0]})).unprobed = true;
  return entry->second;
}

uint32_t FunctionCatalog::OriginIndex(const std::string& origin) {
  const auto [module, is_new] = origin_indexes_.try_emplace(origin, modules_.size());
  if (is_new) modules_.push_back({origin});
  return module->second;
}

// For those that have no address to go by.
std::optional<FunctionId> FunctionCatalog::AddByName(FunctionInfo function) {
  const std::tuple key(function.module, function.symbol, function.source_file,
                       function.source_line);
  if (IsFull() && !ids_by_name_.contains(key)) return std::nullopt;
  const auto [entry, is_new] = ids_by_name_.try_emplace(key, functions_.size());
  if (function.kind != FunctionKind::kInlined) function.file_offset = entry->second;
  function.unprobed = true;
  if (is_new) functions_.push_back(std::move(function));
  return entry->second;
}

std::optional<FunctionId> FunctionCatalog::AddFileless(const std::string& origin,
                                                       const std::string& name) {
  const MutexLock lock(mutex_);
  return AddByName({.name = name, .symbol = name, .module = OriginIndex(origin)});
}

std::optional<FunctionId> FunctionCatalog::AddPython(const std::string& name,
                                                     const std::string& file, uint32_t line) {
  const MutexLock lock(mutex_);
  return AddByName({.name = name,
                    .symbol = name,
                    .source_file = file,
                    .module = OriginIndex("[python]"),
                    .kind = FunctionKind::kPython,
                    .source_line = line});
}

std::optional<FunctionId> FunctionCatalog::AddInlined(const Module& module,
                                                      const std::string& symbol) {
  const MutexLock lock(mutex_);
  return AddByName({.name = Demangle(symbol),
                    .symbol = symbol,
                    .module = ModuleIndex(&module),
                    .kind = FunctionKind::kInlined});
}

std::string FunctionCatalog::SourceFileOf(FunctionId function) const {
  const MutexLock lock(mutex_);
  return functions_[function].source_file;
}

void FunctionCatalog::AddSkipped(const SelectedFunction& function, absl::string_view reason) {
  const MutexLock lock(mutex_);
  if (skipped_.size() >= kMostListed && !module_indexes_.contains(function.module)) return;
  Skip({ModuleIndex(function.module), function.symbol->range.start}, Demangle(function.name),
       reason);
}

std::vector<FunctionId> FunctionCatalog::SkipProbed(const Module& module, AddressRange range,
                                                    absl::string_view reason) {
  const MutexLock lock(mutex_);
  const auto index = module_indexes_.find(&module);
  if (index == module_indexes_.end()) return {};
  if (const auto first = module.symbols().FunctionContaining(range.start))
    range.start = first->range.start;
  std::map<FunctionId, Place> found;
  for (const auto& [place, id] : ids_) {
    if (place.first == index->second && range.Contains(place.second) && !functions_[id].unprobed)
      found[id] = place;
  }
  std::vector<FunctionId> ids;
  for (const auto& [id, place] : found) {
    Skip(place, functions_[id].name, reason);
    ids.push_back(id);
  }
  return ids;
}

void FunctionCatalog::Skip(const Place& place, std::string name, absl::string_view reason) {
  if (const auto id = ids_.find(place); id != ids_.end()) {
    FunctionInfo& function = functions_[id->second];
    if (!function.unprobed && !std::exchange(function.armed_late, true))
      changed_.push_back(id->second);
  }
  if (skipped_.size() < kMostListed && skipped_places_.insert(place).second)
    skipped_.push_back({std::move(name), place.first, std::string(reason)});
}

size_t FunctionCatalog::function_count() const {
  const MutexLock lock(mutex_);
  return functions_.size();
}

void FunctionCatalog::CopyNewInto(Profile& profile) const {
  const MutexLock lock(mutex_);
  AppendNew(modules_, profile.modules);
  AppendNew(functions_, profile.functions);
  for (const FunctionId id : std::exchange(changed_, {})) {
    if (profile.functions[id].unprobed) profile.functions[id] = functions_[id];
    profile.functions[id].armed_late = functions_[id].armed_late;
    profile.functions[id].patched = functions_[id].patched;
    profile.functions[id].cost = functions_[id].cost;
  }
  AppendNew(skipped_, profile.skipped);
}

void FunctionCatalog::AddSourceLines(Profile& profile) const {
  const MutexLock lock(mutex_);
  ModuleSet all;
  for (const auto& [module, index] : module_indexes_) all.insert(module);
  AddSourceLines(all, profile);
}

void FunctionCatalog::Forget(const ModuleSet& modules, Profile& profile) {
  const MutexLock lock(mutex_);
  AddSourceLines(modules, profile);
  NoteGoneBuilds();
  for (const Module* module : modules) module_indexes_.erase(module);
}

void FunctionCatalog::AddSourceLines(const ModuleSet& modules, Profile& profile) const {
  std::vector<bool> called(functions_.size());
  for (const Context& context : profile.contexts) called[context.function] = true;
  profile.samples.MarkFunctions(called);
  absl::flat_hash_map<uint32_t, const Module*> readable;
  for (const auto& [module, index] : module_indexes_) {
    if (modules.contains(module) && !module->file().WasOverwritten()) readable[index] = module;
  }
  for (const auto& [place, id] : ids_) {
    if (!called[id] || profile.functions[id].source_line > 0 || !readable.contains(place.first))
      continue;
    if (std::optional<SourceLine> source =
            readable[place.first]->debug_info().SourceOf(place.second)) {
      profile.functions[id].source_file = std::move(source->file);
      profile.functions[id].source_line = source->line;
    }
  }
}

}  // namespace tracer
