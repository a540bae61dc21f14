#include "target/code_copies.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>

#include "base/files.h"
#include "target/proc.h"

namespace tracer {
namespace {

constexpr char kBreakpoint = '\xcc';

// These prepare memory before it is filled. Reading it then would cost the program its huge pages.
constexpr auto kPreparingCalls =
    std::to_array<uint64_t>({SYS_madvise, SYS_mbind, SYS_mlock, SYS_mlock2, SYS_prctl});

// With the process's own rights to the file, so that we never write to one that it could not.
UniqueFd BorrowFile(pid_t pid, int fd) {
  const UniqueFd process(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
  UniqueFd file(static_cast<int>(syscall(SYS_pidfd_getfd, process.get(), fd, 0)));
  struct stat status {};
  if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  return file;
}

// Overlays of one file differ in their device, and in the high half of the inode number.
bool IsOneFile(const UniqueFd& a, const UniqueFd& b) {
  const FileStamp first = FileStamp::Of(a.get());
  const FileStamp second = FileStamp::Of(b.get());
  return static_cast<uint32_t>(first.inode ^ second.inode) == 0 && first.size == second.size &&
         first.modified_ns == second.modified_ns;
}

}  // namespace

CodeCopies::CodeCopies(pid_t pid, pid_t tid, std::vector<LoadedCode> code,
                       std::function<void(const AddressRange&)> on_replace)
    : pid_(pid),
      code_(std::move(code)),
      on_replace_(std::move(on_replace)),
      memory_(open(ProcPath(tid, "mem").c_str(), O_RDWR | O_CLOEXEC)) {}

std::vector<CodeCopies::Page> CodeCopies::PagesWithin(const AddressRange& range) const {
  std::vector<Page> pages;
  for (const LoadedCode& code : code_) {
    if (!code.range.Overlaps(range)) continue;
    const auto [start, end] = code.range.SharedWith(range);
    for (uint64_t address = start; address < end; address += kPageBytes)
      pages.push_back({address, &code});
  }
  return pages;
}

void CodeCopies::BeforeCall(uint64_t number, absl::Span<const uint64_t> arguments) {
  if (std::ranges::count(kPreparingCalls, number) == 0) CleanWhatIsFilled();
  if (number == SYS_mmap) BeforeMmap(arguments);
  if (number == SYS_mremap && (arguments[3] & MREMAP_FIXED) != 0) {
    Replace({arguments[4], arguments[4] + arguments[2]}, memory_.get(), arguments[0]);
  }
}

void CodeCopies::BeforeMmap(absl::Span<const uint64_t> arguments) {
  const AddressRange range{arguments[0], arguments[0] + arguments[1]};
  const uint64_t protection = arguments[2];
  const uint64_t flags = arguments[3];
  const std::vector<Page> pages = PagesWithin(range);
  if (range.start == 0 || pages.empty()) return;
  // Without MAP_FIXED, the address is taken only if the code has been unmapped.
  if ((flags & MAP_FIXED) == 0 && !ReadAt(memory_.get(), pages[0].address, 1).empty()) return;
  const UniqueFd file =
      (flags & MAP_ANONYMOUS) != 0 ? UniqueFd() : BorrowFile(pid_, static_cast<int>(arguments[4]));
  // The kernel itself plants the breakpoints in such a mapping of the original.
  if (IsOneFile(file, pages[0].code->file) && (flags & MAP_TYPE) == MAP_PRIVATE &&
      (protection & PROT_WRITE) == 0) {
    return;
  }
  const bool can_write = (fcntl(file.get(), F_GETFL) & (O_ACCMODE | O_APPEND)) == O_RDWR;
  Replace(range, can_write ? file.get() : -1, arguments[5]);
  brings_content_ = (flags & MAP_ANONYMOUS) == 0;
}

// What is cleaned at its source is safe for other threads too, from the moment that it is mapped.
void CodeCopies::Replace(const AddressRange& range, int source, uint64_t source_offset) {
  const std::vector<Page> pages = PagesWithin(range);
  if (pages.empty()) return;
  is_in_remap_ = brings_content_ = true;
  on_replace_(range);
  std::erase_if(unfilled_, [&](const Page& page) { return range.Contains(page.address); });
  for (const Page& page : pages) {
    if (!Clean(page, source, source_offset + page.address - range.start)) unfilled_.push_back(page);
  }
}

void CodeCopies::AfterCall() {
  if (std::exchange(is_in_remap_, false) && brings_content_) CleanWhatIsFilled();
}

bool CodeCopies::AfterTrap(uint64_t address) {
  CleanWhatIsFilled();
  return removed_breakpoints_.erase(address) > 0;
}

void CodeCopies::CleanWhatIsFilled() {
  std::erase_if(unfilled_,
                [this](const Page& page) { return Clean(page, memory_.get(), page.address); });
}

// Returns whether what `copy` has there is a copy of the page, and now has no breakpoints.
bool CodeCopies::Clean(const Page& page, int copy, uint64_t offset) {
  const LoadedCode& code = *page.code;
  const std::string original =
      ReadAt(code.file.get(), code.file_offset + page.address - code.range.start, kPageBytes);
  const std::string copied = ReadAt(copy, offset, original.size());
  if (copied == original) return true;
  std::vector<size_t> breakpoints;
  size_t matches = 0;
  size_t other_changes = 0;
  for (size_t i = 0; i < copied.size(); ++i) {
    if (copied[i] == original[i]) {
      matches += copied[i] != 0 ? 1 : 0;
    } else if (copied[i] == kBreakpoint) {
      breakpoints.push_back(i);
    } else {
      // A zero is what is left where only a part of the page was copied.
      other_changes += copied[i] != 0 ? 1 : 0;
    }
  }
  // A program may patch a few bytes of its copy. With more, this is some other code or data.
  if (matches <= other_changes) return false;
  return std::ranges::all_of(breakpoints, [&](size_t i) {
    removed_breakpoints_.insert(page.address + i);
    return pwrite(copy, &original[i], 1, static_cast<off_t>(offset + i)) == 1;
  });
}

}  // namespace tracer
