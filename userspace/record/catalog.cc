#include "record/catalog.h"

#include "binary/demangle.h"

namespace tracer {
namespace {

template <typename Value>
void AppendNew(const std::vector<Value>& all, std::vector<Value>& copy) {
  while (copy.size() < all.size()) copy.push_back(all[copy.size()]);
}

}  // namespace

uint32_t Catalog::ModuleIndex(const Module* module) {
  const auto [entry, is_new] = module_indexes_.try_emplace(module, modules_.size());
  if (is_new) modules_.push_back({module->path(), module->file().BuildId()});
  return entry->second;
}

FunctionInfo Catalog::Describe(const SelectedFunction& function) {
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

FunctionId Catalog::Add(const PlannedFunction& function, const CallCost& cost, bool armed_late,
                        std::optional<Signature> signature) {
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] =
      ids_.try_emplace({function.selected.module, function.range.start}, functions_.size());
  if (!is_new && !functions_[entry->second].unprobed) return entry->second;
  if (!is_new) probed_after_sampling_.push_back(entry->second);
  FunctionInfo& info = is_new ? functions_.emplace_back() : functions_[entry->second];
  info = Describe(function.selected);
  if (signature) {
    for (const Parameter& parameter : signature->parameters)
      info.parameters.push_back(parameter.name);
    signatures_.emplace(entry->second, *std::move(signature));
  }
  if (function.paths) paths_[entry->second] = {function.selected.module, function.paths};
  info.every = function.every;
  info.armed_late = armed_late;
  info.cost = cost;
  info.trivial = function.trivial;
  return entry->second;
}

const Signature* Catalog::SignatureOf(FunctionId function) const {
  const std::lock_guard lock(mutex_);
  const auto found = signatures_.find(function);
  return found == signatures_.end() ? nullptr : &found->second;
}

Catalog::PathsByFunction Catalog::paths() const {
  const std::lock_guard lock(mutex_);
  return paths_;
}

FunctionId Catalog::AddSampled(const Module& module, const FunctionSymbol& symbol) {
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = ids_.try_emplace({&module, symbol.range.start}, functions_.size());
  if (is_new)
    functions_.emplace_back(Describe({&module, &symbol, symbol.names[0]})).unprobed = true;
  return entry->second;
}

FunctionId Catalog::AddFileless(const std::string& origin, const std::string& name) {
  const std::lock_guard lock(mutex_);
  const auto [module, is_first] = origin_indexes_.try_emplace(origin, modules_.size());
  if (is_first) modules_.push_back({origin});
  const auto [entry, is_new] = fileless_ids_.try_emplace(name, functions_.size());
  if (is_new) {
    functions_.push_back({.name = name,
                          .symbol = name,
                          .module = module->second,
                          .file_offset = entry->second,
                          .unprobed = true});
  }
  return entry->second;
}

void Catalog::AddSkipped(const SelectedFunction& function, absl::string_view reason) {
  const std::lock_guard lock(mutex_);
  if (!skipped_places_.emplace(function.module, function.symbol->range.start).second) return;
  skipped_.push_back({Demangle(function.name), ModuleIndex(function.module), std::string(reason)});
}

size_t Catalog::function_count() const {
  const std::lock_guard lock(mutex_);
  return functions_.size();
}

void Catalog::CopyNewInto(Profile& profile) const {
  const std::lock_guard lock(mutex_);
  AppendNew(modules_, profile.modules);
  AppendNew(functions_, profile.functions);
  for (const FunctionId id : probed_after_sampling_) {
    if (profile.functions[id].unprobed) profile.functions[id] = functions_[id];
  }
  AppendNew(skipped_, profile.skipped);
}

void Catalog::AddSourceLines(Profile& profile) const {
  const std::lock_guard lock(mutex_);
  std::vector<bool> called(functions_.size());
  for (const Context& context : profile.contexts) called[context.function] = true;
  for (const ContextSamples& samples : profile.samples.by_context) called[samples.function] = true;
  absl::flat_hash_set<const Module*> readable;
  for (const auto& [module, index] : module_indexes_) {
    if (!module->file().WasOverwritten()) readable.insert(module);
  }
  for (const auto& [place, id] : ids_) {
    if (!called[id] || profile.functions[id].source_line > 0 || !readable.contains(place.first))
      continue;
    if (std::optional<SourceLine> source = place.first->debug_info().SourceOf(place.second)) {
      profile.functions[id].source_file = std::move(source->file);
      profile.functions[id].source_line = source->line;
    }
  }
}

}  // namespace tracer
