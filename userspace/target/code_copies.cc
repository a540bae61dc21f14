#include "target/code_copies.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>

#include "base/files.h"
#include "base/untrusted_paths.h"
#include "os/exec.h"
#include "target/mappings.h"
#include "target/proc.h"
#include "x86/opcodes.h"
#include "x86/platform.h"

namespace tracer {
namespace {

// What memory for code contains until it is filled: zeros, breakpoints or no-ops.
bool MayBeFiller(char byte) { return byte == 0 || byte == kBreakpointOpcode || byte == kNopOpcode; }

// These prepare memory before it is filled. Reading it then would cost the program its huge pages.
constexpr auto kPreparingCalls =
    std::to_array<uint64_t>({SYS_madvise, SYS_mbind, SYS_mlock, SYS_mlock2, SYS_prctl});

// With the process's own rights to the file, so that we never write to one that it could not.
UniqueFd BorrowFile(pid_t pid, int fd) {
  const UniqueFd process = OpenPidFd(pid);
  UniqueFd file(static_cast<int>(syscall(SYS_pidfd_getfd, process.get(), fd, 0)));
  struct stat status {};
  if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  return file;
}

std::optional<Mapping> MappingAt(pid_t thread, uint64_t address) {
  for (Mapping& mapping : MappingsOrNone(thread)) {
    if (mapping.range.Contains(address)) return std::move(mapping);
  }
  return std::nullopt;
}

// For writing, and so only what has no name and belongs to the process's own user.
UniqueFd OpenOwnSharedMemory(pid_t thread, const Mapping& mapping) {
  const UniqueFd located = Locate(PathOfMapping(thread, mapping));
  struct stat memory {};
  struct stat process {};
  if (fstat(located.get(), &memory) != 0 || stat(ProcPath(thread, "").c_str(), &process) != 0 ||
      !S_ISREG(memory.st_mode) || memory.st_nlink != 0 || memory.st_uid != process.st_uid) {
    return {};
  }
  return UniqueFd(open(PathOfDescriptor(located.get()).c_str(), O_RDWR | O_CLOEXEC));
}

}  // namespace

CodeCopies::CodeCopies(pid_t pid, pid_t tid, ProbedCode code,
                       std::function<void(const AddressRange&)> on_replace)
    : pid_(pid),
      tid_(tid),
      code_(std::move(code.pages)),
      on_replace_(std::move(on_replace)),
      memory_(open(ProcPath(tid, "mem").c_str(), O_RDWR | O_CLOEXEC)),
      probed_(std::move(code.breakpoints)),
      has_patches_(code.has_patches) {}

std::string CodeCopies::OriginalOf(const Page& page) {
  const LoadedCode& code = *page.code;
  return ReadAt(code.file.get(), code.file_offset + page.address - code.range.start, kPageBytes);
}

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
    Replace({arguments[4], arguments[4] + arguments[2]}, [&](const Page& page, uint64_t offset) {
      return CleanInMemory(page, arguments[0] + offset);
    });
  }
  if (number == SYS_shmat) shmat_address_ = arguments[1];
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
  if (FileStamp::Of(file.get()).MayBeOverlayOf(FileStamp::Of(pages[0].code->file.get())) &&
      (flags & MAP_TYPE) == MAP_PRIVATE && (protection & PROT_WRITE) == 0) {
    if (has_patches_) on_replace_(range);  // Those it lacks.
    return;
  }
  const bool can_write = (fcntl(file.get(), F_GETFL) & (O_ACCMODE | O_APPEND)) == O_RDWR;
  Replace(range, [&](const Page& page, uint64_t offset) {
    return can_write ? Clean(page, file.get(), arguments[5] + offset) : Content::kUnfilled;
  });
  brings_content_ = (flags & MAP_ANONYMOUS) == 0;
}

// Only the new mapping tells how large the segment is.
void CodeCopies::AfterShmat(uint64_t address) {
  const std::optional<Mapping> mapping = MappingAt(tid_, address);
  if (!mapping || !mapping->path.starts_with("/SYSV")) return;
  Replace(mapping->range,
          [](const Page& /*page*/, uint64_t /*offset*/) { return Content::kUnfilled; });
}

// What is cleaned at its source is safe for other threads too, from the moment that it is mapped.
void CodeCopies::Replace(const AddressRange& range,
                         const std::function<Content(const Page&, uint64_t)>& clean_source) {
  const std::vector<Page> pages = PagesWithin(range);
  if (pages.empty()) return;
  is_in_remap_ = brings_content_ = true;
  on_replace_(range);
  std::erase_if(unfilled_, [&](const Page& page) { return range.Contains(page.address); });
  for (const Page& page : pages) {
    AddBreakpointsOfOthers(page);
    if (probed_.lower_bound(page.address) != probed_.lower_bound(page.address + kPageBytes) &&
        clean_source(page, page.address - range.start) != Content::kClean) {
      unfilled_.push_back(page);
    }
  }
}

// Another tracer cannot hold the thread while we do. A page that differs from its file in any other
// way was patched by the program, and says nothing.
void CodeCopies::AddBreakpointsOfOthers(const Page& page) {
  const std::string original = OriginalOf(page);
  const std::string live = ReadAt(memory_.get(), page.address, original.size());
  std::vector<uint64_t> breakpoints;
  for (size_t i = 0; i < live.size(); ++i) {
    if (live[i] == original[i]) continue;
    if (live[i] != kBreakpointOpcode) return;
    breakpoints.push_back(page.address + i);
  }
  probed_.insert(breakpoints.begin(), breakpoints.end());
}

void CodeCopies::AfterCall() {
  if (const auto address = std::exchange(shmat_address_, std::nullopt)) AfterShmat(*address);
  if (std::exchange(is_in_remap_, false) && brings_content_) CleanWhatIsFilled();
}

bool CodeCopies::AfterTrap(uint64_t address) {
  CleanWhatIsFilled();
  return removed_breakpoints_.erase(address) > 0;
}

void CodeCopies::CleanWhatIsFilled() {
  std::erase_if(unfilled_, [this](const Page& page) {
    const Content content = CleanInMemory(page, page.address);
    has_failed_ |= content == Content::kUnwritable;
    return content != Content::kUnfilled;
  });
}

// Shared memory that is mapped read-only can be written to only through its file.
CodeCopies::Content CodeCopies::CleanInMemory(const Page& page, uint64_t address) {
  const Content content = Clean(page, memory_.get(), address);
  if (content != Content::kUnwritable) return content;
  const std::optional<Mapping> mapping = MappingAt(tid_, address);
  const UniqueFd file = mapping ? OpenOwnSharedMemory(tid_, *mapping) : UniqueFd();
  return file.valid()
             ? Clean(page, file.get(), mapping->file_offset + address - mapping->range.start)
             : content;
}

// Restores the probed bytes, if what `copy` has there is a copy of the page.
CodeCopies::Content CodeCopies::Clean(const Page& page, int copy, uint64_t offset) {
  const std::string original = OriginalOf(page);
  const std::string copied = ReadAt(copy, offset, original.size());
  size_t matches = 0;
  size_t changes = 0;
  for (size_t i = 0; i < copied.size(); ++i) {
    // Patches may have changed most bytes of a page of small functions.
    if (has_patches_ && copied[i] == kJumpOpcode && original[i] != kJumpOpcode) {
      i += sizeof(int32_t);
      continue;
    }
    if (!MayBeFiller(copied[i])) ++(copied[i] == original[i] ? matches : changes);
  }
  if (matches + changes == 0) return Content::kUnfilled;
  // A program may patch a few bytes of its copy. With more, this is some other code or data.
  if (matches <= changes) return Content::kClean;
  Content content = Content::kClean;
  const auto end = probed_.lower_bound(page.address + copied.size());
  for (auto probed = probed_.lower_bound(page.address); probed != end; ++probed) {
    const size_t i = *probed - page.address;
    if (!IsCopiedAt(page, original, copied, i)) content = Content::kUnfilled;
    if (copied[i] != kBreakpointOpcode || original[i] == kBreakpointOpcode) continue;
    if (pwrite(copy, &original[i], 1, static_cast<off_t>(offset + i)) != 1)
      return Content::kUnwritable;
    removed_breakpoints_.insert(page.address + i);
  }
  return content;
}

// A breakpoint may be a copy of ours or filler, and may have been restored at an earlier look. So
// the next byte that is neither probed nor a breakpoint decides.
bool CodeCopies::IsCopiedAt(const Page& page, absl::string_view original, absl::string_view copied,
                            size_t at) const {
  if (copied[at] != kBreakpointOpcode && copied[at] != original[at] && MayBeFiller(copied[at]))
    return false;
  while (at < copied.size() &&
         (original[at] == kBreakpointOpcode || probed_.contains(page.address + at)))
    ++at;
  return at == copied.size() || copied[at] != kBreakpointOpcode;
}

}  // namespace tracer
