#include "record/heap_findings.h"

namespace tracer {

void HeapFindings::AddModule(const Module& module, const ModuleAllocators& allocators) {
  FileTraits traits{{allocators.is_allocator_library, module.IsCLibrary() || module.IsLoader()}};
  for (const AddressRange& code : allocators.inner_code) {
    const uint64_t offset = module.file().CodeOffset(code.start).value_or(0);
    traits.allocator_offsets.push_back({offset, offset + code.size()});
  }
  const MutexLock lock(mutex_);
  files_[{module.file().stamp().inode, module.file().stamp().size}] = std::move(traits);
}

HeapFindings::CodeTraits HeapFindings::TraitsOf(const SampleRecord& frame) const {
  const MutexLock lock(mutex_);
  const auto file = files_.find({frame.inode, frame.file_bytes});
  if (frame.place != SampleRecord::Place::kInFile || file == files_.end()) return {};
  CodeTraits traits = file->second.of_all;
  for (const AddressRange& code : file->second.allocator_offsets)
    traits.is_allocator |= code.Contains(frame.file_offset);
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
