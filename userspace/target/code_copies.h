// Some programs copy their code and map the copy over the original, to have it in huge pages. The
// kernel knows nothing of the breakpoints in a copy, so each would kill the program.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/types/span.h"
#include "base/unique_fd.h"
#include "binary/elf_file.h"

namespace tracer {

// Pages of code as a process has them, and where they came from.
struct LoadedCode {
  AddressRange range;
  UniqueFd file;
  uint64_t file_offset = 0;
};

// Watches the system calls of one thread that is held, and takes the breakpoints out of the copies.
class CodeCopies {
 public:
  // `on_replace` gets the process's addresses, before anything runs there.
  CodeCopies(pid_t pid, pid_t tid, std::vector<LoadedCode> code,
             std::function<void(const AddressRange&)> on_replace);

  void BeforeCall(uint64_t number, absl::Span<const uint64_t> arguments);
  void AfterCall();
  // Returns whether the breakpoint there was in a copy, and is now gone.
  bool AfterTrap(uint64_t address);

  // No page is left into which code has yet to be copied.
  bool IsDone() const { return !is_in_remap_ && unfilled_.empty(); }

 private:
  struct Page {
    uint64_t address = 0;
    const LoadedCode* code = nullptr;
  };

  std::vector<Page> PagesWithin(const AddressRange& range) const;
  void BeforeMmap(absl::Span<const uint64_t> arguments);
  void Replace(const AddressRange& range, int source, uint64_t source_offset);
  bool Clean(const Page& page, int copy, uint64_t offset);
  void CleanWhatIsFilled();

  const pid_t pid_;
  const std::vector<LoadedCode> code_;
  const std::function<void(const AddressRange&)> on_replace_;
  const UniqueFd memory_;
  std::vector<Page> unfilled_;
  absl::flat_hash_set<uint64_t> removed_breakpoints_;
  bool is_in_remap_ = false;
  bool brings_content_ = false;  // Of that remap.
};

}  // namespace tracer
