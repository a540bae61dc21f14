#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "base/mutex.h"
#include "heap/watched_process.h"
#include "probes/records.h"

namespace tracer {

// What the arming thread tells the one that reads the heap's events. Thread-safe.
class HeapFindings {
 public:
  struct CodeTraits {
    bool is_allocator = false;
    bool is_allocator_library = false;
    bool is_runtime = false;   // The C library or the loader.
    bool reads_ahead = false;  // It may read beside a string.
    bool forwards = false;
  };

  void AddModule(const Module& module, const ModuleAllocators& allocators);
  CodeTraits TraitsOf(const SampleRecord& frame) const;

  // `change` runs under the lock.
  void ChangeArmament(uint64_t image_ns, absl::FunctionRef<void(HeapArmament&)> change);
  HeapArmament ArmamentOf(uint64_t image_ns) const;

  void AddNote(std::string note);
  std::set<std::string> Notes() const;

 private:
  struct FileTraits {
    CodeTraits of_all;
    std::vector<std::pair<AddressRange, bool CodeTraits::*>> by_offsets;
  };

  mutable Mutex mutex_;
  // By inode and size, as a sample has them.
  absl::flat_hash_map<std::pair<uint32_t, uint64_t>, FileTraits> files_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<uint64_t, HeapArmament> armaments_ ABSL_GUARDED_BY(mutex_);
  std::set<std::string> notes_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tracer
