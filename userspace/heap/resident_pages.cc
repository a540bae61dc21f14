#include "heap/resident_pages.h"

#include <fcntl.h>
#include <linux/kernel-page-flags.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "binary/bytes.h"
#include "probes/heap_events.h"
#include "profile/arithmetic.h"
#include "target/page_map.h"
#include "target/proc.h"
#include "x86/platform.h"

namespace tracer {
namespace {

constexpr size_t kMostPagesKept = 1 << 15;
constexpr uint32_t kHighestLevel = 24;
constexpr uint64_t kCostOfFaultNs = 5000;
constexpr uint64_t kHugePageBytes = 2 << 20;

}  // namespace

void ResidentPages::RaiseLevelTo(uint32_t level) {
  if (level <= level_ || level > kHighestLevel) return;
  level_ = level;
  faults_at_level_ = 0;
  for (auto& [pid, pages] : pages_) {
    page_count_ -= pages.size();
    absl::erase_if(pages,
                   [this](const auto& entry) { return !IsSampledPage(entry.first, level_); });
    page_count_ += pages.size();
  }
}

void ResidentPages::AddFault(pid_t pid, uint64_t address, StackId stack, uint64_t time_ns) {
  constexpr uint64_t kFewestAtOneLevel = 2048;
  ++faults_;
  if (!IsSampledPage(address, level_)) return;
  const uint64_t weight = uint64_t{1} << level_;
  sites_[stack].Add({.allocations = weight, .bytes = weight * kPageBytes, .samples = 1});
  page_count_ +=
      pages_[pid].insert_or_assign(address / kPageBytes * kPageBytes, Page{stack}).second ? 1 : 0;
  // Half of the budget is the allocator's.
  const bool costs_too_much =
      faults_ * kCostOfFaultNs > budget_.AllowedNs(Minus(time_ns, start_ns_)) / 2;
  if ((costs_too_much && ++faults_at_level_ > kFewestAtOneLevel) || page_count_ > kMostPagesKept)
    RaiseLevelTo(level_ + 1);
}

void ResidentPages::Refresh(pid_t pid) {
  const PageMap map(FindLiveThread(pid).value_or(0));
  const UniqueFd flags(open("/proc/kpageflags", O_RDONLY | O_CLOEXEC));
  Pages& pages = pages_[pid];
  Pages resident;
  for (auto [address, page] : pages) {
    const std::vector<PageState> state = map.Read({address, address + kPageBytes});
    if (state.empty()) return;
    if (!state[0].is_resident()) continue;
    const std::string bits =
        ReadAt(flags.get(), state[0].frame() * sizeof(uint64_t), sizeof(uint64_t));
    const uint64_t flag_bits = ValueAt<uint64_t>(bits, 0).value_or(0);
    if ((flag_bits >> KPF_ZERO_PAGE & 1) != 0) continue;
    page.is_huge = (flag_bits >> KPF_THP & 1) != 0 && (flag_bits >> KPF_ANON & 1) != 0;
    resident.emplace_hint(resident.end(), address, page);
  }
  page_count_ -= pages.size() - resident.size();
  pages = std::move(resident);
}

void ResidentPages::RefreshAll() {
  for (const auto& [pid, pages] : pages_) Refresh(pid);
}

void ResidentPages::EndProcess(pid_t pid) {
  const auto ended = pages_.extract(pid);
  if (!ended) return;
  page_count_ -= ended.mapped().size();
  if (first_processes_.contains(pid)) CountAsResident(ended.mapped());
}

void ResidentPages::CountAsResident(const Pages& pages) {
  for (const auto& [address, page] : pages) {
    // One fault brings in a whole huge page. With several, the kernel has joined small ones.
    const uint64_t start = address / kHugePageBytes * kHugePageBytes;
    const bool is_alone = pages.lower_bound(start)->first == address &&
                          pages.upper_bound(address) == pages.lower_bound(start + kHugePageBytes);
    const uint64_t bytes = (page.is_huge && is_alone ? kHugePageBytes : kPageBytes) << level_;
    sites_[page.stack].Add({.bytes = bytes - (kPageBytes << level_),
                            .peak_bytes = bytes,
                            .live_bytes = bytes,
                            .live_blocks = uint64_t{1} << level_});
  }
}

void ResidentPages::Finish(HeapProfile& profile) {
  RefreshAll();
  for (const auto& [pid, pages] : pages_) CountAsResident(pages);
  profile.has_page_faults = true;
  for (const auto& [stack, tally] : sites_) profile.sites[{HeapSource::kPageFaults, stack}] = tally;
}

ResidentSize ResidentSizeOf(pid_t pid) {
  // In pages: the size, what is resident, and the part of that which is shared or a file's.
  const std::vector<std::string> fields =
      absl::StrSplit(ReadFile(ProcPath(pid, "statm")).value_or(""), ' ');
  uint64_t resident = 0;
  uint64_t shared = 0;
  if (fields.size() < 3 || !absl::SimpleAtoi(fields[1], &resident) ||
      !absl::SimpleAtoi(fields[2], &shared))
    return {};
  return {resident * kPageBytes, Minus(resident, shared) * kPageBytes};
}

}  // namespace tracer
