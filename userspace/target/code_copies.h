// Some programs copy their code and map the copy over the original, to have it in huge pages. The
// kernel knows nothing of the breakpoints in a copy, so each would kill the program.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/string_view.h"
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

// The code of a process that may have breakpoints of ours.
struct ProbedCode {
  std::vector<LoadedCode> pages;
  std::set<uint64_t> breakpoints;  // Wherever it has or had one.
  bool has_patches = false;
};

// Watches the system calls of one thread that is held, and takes the breakpoints out of the copies.
class CodeCopies {
 public:
  // `on_replace` gets the process's addresses too, before anything runs there.
  CodeCopies(pid_t pid, pid_t tid, ProbedCode code,
             std::function<void(const AddressRange&)> on_replace);

  void BeforeCall(uint64_t number, absl::Span<const uint64_t> arguments);
  void AfterCall();
  // Returns whether the breakpoint there was in a copy, and is now gone.
  bool AfterTrap(uint64_t address);

  // Code that had breakpoints has yet to be copied into some page.
  bool AwaitsFilling() const { return !unfilled_.empty(); }
  bool IsDone() const { return !is_in_remap_ && !shmat_address_ && !AwaitsFilling(); }
  // Some breakpoint is in a copy that cannot be written to.
  bool HasFailed() const { return has_failed_; }

 private:
  struct Page {
    uint64_t address = 0;
    const LoadedCode* code = nullptr;
  };

  enum class Content { kUnfilled, kClean, kUnwritable };

  static std::string OriginalOf(const Page& page);
  std::vector<Page> PagesWithin(const AddressRange& range) const;
  void BeforeMmap(absl::Span<const uint64_t> arguments);
  void AfterShmat(uint64_t address);
  // `clean_source` gets each page and its offset in the range.
  void Replace(const AddressRange& range,
               const std::function<Content(const Page&, uint64_t)>& clean_source);
  void AddBreakpointsOfOthers(const Page& page);
  Content Clean(const Page& page, int copy, uint64_t offset);
  bool IsCopiedAt(const Page& page, absl::string_view original, absl::string_view copied,
                  size_t at) const;
  Content CleanInMemory(const Page& page, uint64_t address);
  void CleanWhatIsFilled();

  const pid_t pid_;
  const pid_t tid_;
  const std::vector<LoadedCode> code_;
  const std::function<void(const AddressRange&)> on_replace_;
  const UniqueFd memory_;
  std::set<uint64_t> probed_;
  const bool has_patches_;
  std::vector<Page> unfilled_;
  absl::flat_hash_set<uint64_t> removed_breakpoints_;
  std::optional<uint64_t> shmat_address_;  // Of the call in progress.
  bool has_failed_ = false;
  bool is_in_remap_ = false;
  bool brings_content_ = false;  // Of that remap.
};

}  // namespace tracer
