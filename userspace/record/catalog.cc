#include "record/catalog.h"

#include "binary/demangle.h"

namespace tracer {
namespace {

template <typename Value>
void AppendNew(const std::vector<Value>& all, std::vector<Value>& copy) {
  while (copy.size() < all.size()) copy.push_back(all[copy.size()]);
}

}  // namespace

uint32_t Catalog::ModuleIndex(const Module& module) {
  const auto [entry, is_new] = module_indexes_.try_emplace(&module, modules_.size());
  if (is_new) modules_.push_back({module.path(), module.file().BuildId()});
  return entry->second;
}

FunctionId Catalog::Add(const PlannedFunction& function, bool armed_late) {
  const std::lock_guard lock(mutex_);
  const SelectedFunction& selected = function.selected;
  const auto [entry, is_new] =
      ids_.try_emplace({selected.module, function.range.start}, functions_.size());
  if (!is_new) return entry->second;
  FunctionInfo& info = functions_.emplace_back(FunctionInfo{
      .name = Demangle(selected.name),
      .symbol = std::string(selected.name),
      .source_file = std::string(selected.symbol->source_file),
      .module = ModuleIndex(*selected.module),
      .file_offset = selected.module->file().CodeOffset(function.range.start).value_or(0),
      .every = function.every,
      .armed_late = armed_late});
  for (const absl::string_view name : selected.symbol->names) {
    if (name != selected.name) info.aliases.emplace_back(name);
  }
  return entry->second;
}

void Catalog::AddSkipped(const SelectedFunction& function, absl::string_view reason) {
  const std::lock_guard lock(mutex_);
  if (!skipped_places_.emplace(function.module, function.symbol->range.start).second) return;
  skipped_.push_back({Demangle(function.name), ModuleIndex(*function.module), std::string(reason)});
}

size_t Catalog::function_count() const {
  const std::lock_guard lock(mutex_);
  return functions_.size();
}

void Catalog::CopyNewInto(Profile& profile) const {
  const std::lock_guard lock(mutex_);
  AppendNew(modules_, profile.modules);
  AppendNew(functions_, profile.functions);
  AppendNew(skipped_, profile.skipped);
}

void Catalog::AddSourceLines(Profile& profile) const {
  const std::lock_guard lock(mutex_);
  std::vector<bool> called(functions_.size());
  for (const Context& context : profile.contexts) called[context.function] = true;
  absl::flat_hash_set<const Module*> readable;
  for (const auto& [module, index] : module_indexes_) {
    if (!module->file().WasOverwritten()) readable.insert(module);
  }
  for (const auto& [place, id] : ids_) {
    if (!called[id] || !readable.contains(place.first)) continue;
    if (std::optional<SourceLine> source = place.first->debug_info().SourceOf(place.second)) {
      profile.functions[id].source_file = std::move(source->file);
      profile.functions[id].source_line = source->line;
    }
  }
}

}  // namespace tracer
