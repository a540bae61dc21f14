#include "record/heap_findings.h"

namespace tracer {

void HeapFindings::AddModule(const Module& module, const ModuleAllocators& allocators) {
  const bool is_runtime = module.IsCLibrary() || module.IsLoader();
  FileTraits traits{{.is_allocator_library = allocators.is_allocator_library,
                     .is_runtime = is_runtime,
                     .reads_ahead = is_runtime}};
  const auto add = [&](const AddressRange& code, bool CodeTraits::*trait) {
    const uint64_t offset = module.file().CodeOffset(code.start).value_or(0);
    traits.by_offsets.emplace_back(AddressRange{offset, offset + code.size()}, trait);
  };
  for (const AddressRange& code : allocators.inner_code) add(code, &CodeTraits::is_allocator);
  for (const AddressRange& code : allocators.string_code) add(code, &CodeTraits::reads_ahead);
  for (const AllocatorFunction& function : allocators.functions) {
    if (function.forwards()) add(function.symbol->range, &CodeTraits::forwards);
  }
  const MutexLock lock(mutex_);
  files_[{module.file().stamp().inode, module.file().stamp().size}] = std::move(traits);
}

HeapFindings::CodeTraits HeapFindings::TraitsOf(const SampleRecord& frame) const {
  const MutexLock lock(mutex_);
  const auto file = files_.find({frame.inode, frame.file_bytes});
  if (frame.place != SampleRecord::Place::kInFile || file == files_.end()) return {};
  CodeTraits traits = file->second.of_all;
  for (const auto& [code, trait] : file->second.by_offsets)
    traits.*trait |= code.Contains(frame.file_offset);
  return traits;
}

void HeapFindings::ChangeArmament(uint64_t image_ns,
                                  absl::FunctionRef<void(HeapArmament&)> change) {
  const MutexLock lock(mutex_);
  change(armaments_[image_ns]);
}

HeapArmament HeapFindings::ArmamentOf(uint64_t image_ns) const {
  const MutexLock lock(mutex_);
  const auto found = armaments_.find(image_ns);
  return found == armaments_.end() ? HeapArmament() : found->second;
}

void HeapFindings::AddNote(std::string note) {
  constexpr size_t kMostNotes = 20;
  const MutexLock lock(mutex_);
  if (notes_.size() < kMostNotes) notes_.insert(std::move(note));
}

std::set<std::string> HeapFindings::Notes() const {
  const MutexLock lock(mutex_);
  return notes_;
}

}  // namespace tracer
