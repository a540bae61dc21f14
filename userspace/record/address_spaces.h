// What code each traced process has where, kept until its last samples have been unwound. The
// arming thread reports it, and the thread that drains the rings asks.
#pragma once

#include <sys/types.h>

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/mutex.h"
#include "bpf/shared_stacks.h"
#include "probes/process_table.h"
#include "target/modules.h"
#include "unwind/frame_rules.h"

namespace tracer {

// A module's file, opened a second time, since libelf's handle belongs to the arming thread.
class UnwoundFile {
 public:
  explicit UnwoundFile(const Module& module);

  const FileStamp& stamp() const { return stamp_; }
  uint64_t end_of_data() const { return end_of_data_; }
  bool is_c_library() const { return is_c_library_; }
  // As in FrameRules, and only for the thread that unwinds.
  const FrameRule* RuleAt(uint64_t address);

 private:
  const FileStamp stamp_;
  const uint64_t end_of_data_;
  const bool is_c_library_;
  UniqueFd unread_;
  std::optional<FrameRules> rules_;
};

struct MappedCode {
  AddressRange range;  // In the process.
  uint64_t file_offset = 0;
  uint64_t bias = 0;
  std::shared_ptr<UnwoundFile> file;
  uint64_t gone_ns = UINT64_MAX;  // When it was found to be unmapped.

  bool operator==(const MappedCode&) const = default;
};

struct AddressSpace {
  std::vector<MappedCode> code;  // Ordered by address.
  std::vector<MappedCode> gone;
  bool names_code_late = false;  // Its JIT writes its map only at the end, or when asked.
  std::string missing_flags;     // A note on what its JIT would need.

  // Null outside the files' code.
  const MappedCode* Find(uint64_t address, uint64_t time_ns) const;
  // The code of the module that has a variable there, or null.
  const MappedCode* FindOwnerOfData(uint64_t address) const;
  std::optional<uint64_t> AddressOf(uint32_t inode, uint64_t file_bytes, uint64_t offset) const;
};

// Thread-safe.
class AddressSpaces {
 public:
  // `python_layouts` must outlive it.
  explicit AddressSpaces(KernelMap<uint64_t, python_layout>& python_layouts)
      : python_layouts_(python_layouts) {}

  // These two are for the arming thread. The second is to be called at intervals.
  void Note(const TracedProcess& process, pid_t live_thread, absl::Span<const MappedModule> mapped);
  void ForgetEnded(absl::Span<const TracedProcess> running);

  // A child that was never looked at has its ancestor's. Null if nothing is known.
  std::shared_ptr<const AddressSpace> Find(uint64_t image_ns, pid_t pid) const;
  // About interpreters whose frames cannot be read.
  std::set<std::string> TakeNotes();

 private:
  struct KnownFile {
    std::weak_ptr<UnwoundFile> file;
    std::optional<python_layout> python;
    bool is_java = false;
    bool is_node = false;
  };
  struct KnownSpace {
    std::shared_ptr<const AddressSpace> space;
    pid_t pid = 0;  // Whose it is.
    int rounds_unused = 0;
  };
  using FileKey = std::tuple<uint64_t, uint64_t, int64_t>;

  std::shared_ptr<UnwoundFile> Open(const Module& module, KnownFile& known);
  void Keep(const TracedProcess& process, AddressSpace space);

  KernelMap<uint64_t, python_layout>& python_layouts_;
  absl::flat_hash_map<FileKey, KnownFile> files_;  // The arming thread's.
  mutable Mutex mutex_;
  // By image, and then by pid. 0 stands for the first process, and so for any other.
  std::map<std::pair<uint64_t, pid_t>, KnownSpace> spaces_ ABSL_GUARDED_BY(mutex_);
  std::set<std::string> notes_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tracer
