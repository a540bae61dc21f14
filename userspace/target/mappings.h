// What a process has mapped, and where that puts the code of a file.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "binary/elf_file.h"

namespace tracer {

// Of the memory files that have stubs.
constexpr absl::string_view kStubFileName = "tracer-stubs";

struct Mapping {
  AddressRange range;  // In the process.
  uint64_t file_offset = 0;
  bool is_executable = false;
  bool is_writable = false;
  bool takes_probes = false;  // It is private and read-only.
  std::string device;
  uint64_t inode = 0;
  std::string path;

  bool HasStubs() const;
  bool HasSameFile(const Mapping& other) const {
    return inode == other.inode && device == other.device;
  }
};

// Ordered by address.
absl::StatusOr<std::vector<Mapping>> MappingsOf(pid_t thread);
// For a caller to whom a process that has gone is no error.
inline std::vector<Mapping> MappingsOrNone(pid_t thread) {
  return MappingsOf(thread).value_or(std::vector<Mapping>());
}

// A link to the very file, even a deleted one. To follow it takes CAP_CHECKPOINT_RESTORE.
std::string PathOfMapping(pid_t thread, const Mapping& mapping);

// One for each file that is mapped as code, or may have been until a copy took its place.
std::vector<const Mapping*> FilesThatMayContainCode(absl::Span<const Mapping> all);

struct Placement {
  uint64_t bias = 0;  // Added to a link-time address, it gives the process's.
  // Code that the kernel plants no breakpoints in, because it is writable or not the file's.
  std::vector<AddressRange> replaced;
};

// `known` is one of `all`, and maps `file`. Nothing if it is not where a loader would put it.
std::optional<Placement> PlacementOf(const ElfFile& file, const Mapping& known,
                                     absl::Span<const Mapping> all);

}  // namespace tracer
