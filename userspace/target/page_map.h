// Which pages of a process have memory behind them: see the kernel's admin-guide/mm/pagemap.rst.
#pragma once

#include <fcntl.h>

#include <cstring>
#include <vector>

#include "base/files.h"
#include "binary/elf_file.h"
#include "target/proc.h"
#include "x86/platform.h"

namespace tracer {

struct PageState {
  uint64_t bits = 0;

  bool is_resident() const { return (bits >> 63) != 0; }
  // Otherwise the process has never written to it.
  bool is_resident_or_swapped() const { return (bits >> 62) != 0; }
  bool is_of_file() const { return (bits >> 61 & 1) != 0; }
  uint64_t frame() const { return bits & ((uint64_t{1} << 55) - 1); }
};

class PageMap {
 public:
  explicit PageMap(pid_t thread)
      : file_(open(ProcPath(thread, "pagemap").c_str(), O_RDONLY | O_CLOEXEC)) {}

  // One for each page that the range touches. None once the process has ended.
  std::vector<PageState> Read(AddressRange range) const {
    const uint64_t first = range.start / kPageBytes;
    const uint64_t count = (range.end + kPageBytes - 1) / kPageBytes - first;
    const std::string bytes =
        ReadAt(file_.get(), first * sizeof(PageState), count * sizeof(PageState));
    std::vector<PageState> states(bytes.size() / sizeof(PageState));
    std::ranges::copy(bytes, reinterpret_cast<char*>(states.data()));
    return states;
  }

 private:
  UniqueFd file_;
};

}  // namespace tracer
