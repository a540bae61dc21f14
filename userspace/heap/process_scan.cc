#include "heap/process_scan.h"

#include "binary/bytes.h"

namespace tracer {

absl::string_view ProcessScan::Read(AddressRange range) {
  if (range.start < start_ || range.end > start_ + bytes_.size()) {
    start_ = range.start / kPageBytes * kPageBytes;
    bytes_ = memory_.Read(start_, (range.end - start_ + kPageBytes - 1) / kPageBytes * kPageBytes);
  }
  return absl::ClippedSubstr(bytes_, range.start - start_, range.size());
}

void ProcessScan::ForEachWord(AddressRange range, absl::FunctionRef<void(uint64_t)> visit) {
  constexpr uint64_t kSmall = 4 * kPageBytes;
  constexpr uint64_t kBytesAtOnce = 64 << 20;
  const auto visit_all = [&](AddressRange part) {
    const absl::string_view bytes = Read(part);
    for (size_t at = -part.start % sizeof(uint64_t); const auto word = ValueAt<uint64_t>(bytes, at);
         at += sizeof(uint64_t))
      visit(*word);
  };
  if (range.size() <= kSmall) return visit_all(range);
  for (uint64_t page = range.start / kPageBytes * kPageBytes; page < range.end;) {
    const std::vector<PageState> states =
        pages_.Read({page, std::min(page + kBytesAtOnce, range.end)});
    if (states.empty()) return;
    for (const PageState& state : states) {
      if (state.is_resident_or_swapped()) visit_all(range.SharedWith({page, page + kPageBytes}));
      page += kPageBytes;
    }
  }
}

}  // namespace tracer
