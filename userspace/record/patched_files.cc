#include "record/patched_files.h"

#include <algorithm>

#include "target/stub_mappings.h"

namespace tracer {
namespace {

bool IsMappedAt(const Module& module, uint64_t bias, absl::Span<const Mapping> mappings) {
  return std::ranges::count(BiasesOfCode(module, mappings), bias) > 0;
}

}  // namespace

absl::Status PatchedFiles::Install(const HeldThread& thread, const PlannedPtr& planned,
                                   absl::Span<const Module* const> covered,
                                   const ModuleBiases& all) {
  ASSIGN_OR_RETURN(const uint64_t file, stubs_.Install(thread, planned->stubs, all));
  Use& use = uses_[file] = {++installed_, planned};
  for (const Module* module : covered) {
    if (const auto bias = all.find(module); bias != all.end()) use.covered.insert(*bias);
  }
  for (const ModuleStubs& stubs : planned->stubs) use.patched[stubs.module] = all.at(stubs.module);
  return absl::OkStatus();
}

std::vector<std::pair<uint64_t, PatchedFiles::Use>> PatchedFiles::UsesIn(
    absl::Span<const Mapping> mappings) const {
  std::vector<std::pair<uint64_t, Use>> uses;
  for (const uint64_t file : StubFilesIn(mappings)) {
    if (const auto use = uses_.find(file); use != uses_.end()) uses.emplace_back(*use);
  }
  std::ranges::sort(uses, std::greater(), [](const auto& entry) { return entry.second.serial; });
  return uses;
}

void PatchedFiles::FindInherited(
    pid_t thread, const std::function<void(const Planned&, const ModuleBiases&)>& found) const {
  const std::vector<Mapping> mappings = MappingsOrNone(thread);
  ModuleSet taken;
  for (const auto& [file, use] : UsesIn(mappings)) {
    const auto is_free = [&taken](const auto& entry) { return !taken.contains(entry.first); };
    const auto is_there = [&mappings](const auto& entry) {
      return IsMappedAt(*entry.first, entry.second, mappings);
    };
    const auto is_patched = [&, inode = file](const auto& entry) {
      return stubs_.AreInPlace(thread, inode, *entry.first);
    };
    if (use.planned == nullptr || !std::ranges::all_of(use.covered, is_free) ||
        !std::ranges::all_of(use.covered, is_there) ||
        !std::ranges::all_of(use.patched, is_patched)) {
      continue;
    }
    for (const auto& [module, bias] : use.covered) taken.insert(module);
    found(*use.planned, use.covered);
  }
}

bool PatchedFiles::PatchAgain(const ModuleStubs& stubs, uint64_t bias, const HeldThread* held,
                              ModuleBiases all) {
  if (held == nullptr || WhyProcessCannotBePatched(held->pid)) return false;
  all[stubs.module] = bias;
  const absl::StatusOr<uint64_t> file = stubs_.Install(*held, {&stubs, 1}, all);
  if (file.ok()) uses_[*file] = {.serial = ++installed_, .patched = {{stubs.module, bias}}};
  return file.ok();
}

std::vector<const Module*> PatchedFiles::Follow(pid_t thread, const HeldThread* held,
                                                const ModuleBiases& all) {
  const std::vector<Mapping> mappings = MappingsOrNone(thread);
  std::vector<PlannedPtr> plans;
  std::set<std::pair<const Module*, uint64_t>> patched;
  for (const auto& [file, use] : UsesIn(mappings)) {
    const size_t before = patched.size();
    for (const auto& [module, bias] : use.patched) {
      if (IsMappedAt(*module, bias, mappings) && stubs_.AreInPlace(thread, file, *module))
        patched.emplace(module, bias);
    }
    if (patched.size() > before && use.planned != nullptr) plans.push_back(use.planned);
    if (patched.size() == before && held != nullptr) stubs_.Unmap(*held, file, all);
  }
  // As through two overlays, or by dlmopen.
  std::vector<const Module*> missed;
  for (const PlannedPtr& planned : plans) {
    for (const ModuleStubs& stubs : planned->stubs) {
      for (const uint64_t bias : BiasesOfCode(*stubs.module, mappings)) {
        if (patched.emplace(stubs.module, bias).second && !PatchAgain(stubs, bias, held, all))
          missed.push_back(stubs.module);
      }
    }
  }
  return missed;
}

bool PatchedFiles::HasPatches(const Module& module) const {
  return std::ranges::any_of(
      uses_, [&module](const auto& entry) { return entry.second.patched.contains(&module); });
}

void PatchedFiles::CloseUnused() {
  for (const uint64_t file : stubs_.CloseUnused()) uses_.erase(file);
}

void PatchedFiles::Forget(const ModuleSet& modules) {
  const auto is_closed = [&modules](const auto& entry) { return modules.contains(entry.first); };
  absl::erase_if(uses_, [&](const auto& entry) {
    return std::ranges::any_of(entry.second.covered, is_closed) ||
           std::ranges::any_of(entry.second.patched, is_closed);
  });
}

}  // namespace tracer
