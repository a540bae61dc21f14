#include "heap/leaks.h"

#include <algorithm>

namespace tracer {
namespace {

class Marker {
 public:
  enum class Mark : uint8_t { kNone, kReached, kIndirect };

  Marker(const Blocks& blocks, WordScanner scan) : scan_(scan), marks_(blocks.size()) {
    ranges_.reserve(blocks.size());
    for (const auto& [start, block] : blocks) ranges_.push_back({start, start + block.usable()});
  }

  Mark MarkOf(size_t block) const { return marks_[block]; }

  void AddRoot(uint64_t word) { Follow(word, Mark::kReached, ranges_.size()); }
  // In glibc, the header of a free chunk begins in the last word of the block before it. The
  // arena's pointer to such a chunk would otherwise seem to keep that block reachable.
  bool MayBeFreeChunk(uint64_t word) const {
    const std::optional<size_t> block = BlockAround(word);
    return block && word != ranges_[*block].start && word % (2 * sizeof(word)) == 0 &&
           ranges_[*block].end - word <= sizeof(word);
  }
  // Gives `mark` to every unmarked block that the pending blocks lead to, except block `spared`.
  void Spread(Mark mark, size_t spared) {
    while (!pending_.empty()) {
      const AddressRange range = ranges_[pending_.back()];
      pending_.pop_back();
      scan_(range, [&](uint64_t word) { Follow(word, mark, spared); });
    }
  }
  // Marks all that a leaked block leads to as indirect. A cycle does not mark the block itself.
  void MarkLostThrough(size_t block) {
    pending_.push_back(block);
    Spread(Mark::kIndirect, block);
  }

 private:
  std::optional<size_t> BlockAround(uint64_t word) const {
    const auto after = std::ranges::upper_bound(ranges_, word, {}, &AddressRange::start);
    if (after == ranges_.begin() || (word >= after[-1].end && word != after[-1].start))
      return std::nullopt;
    return after - ranges_.begin() - 1;
  }

  void Follow(uint64_t word, Mark mark, size_t spared) {
    const std::optional<size_t> block = BlockAround(word);
    if (!block || *block == spared || marks_[*block] != Mark::kNone) return;
    marks_[*block] = mark;
    pending_.push_back(*block);
  }

  WordScanner scan_;
  std::vector<AddressRange> ranges_;
  std::vector<Mark> marks_;
  std::vector<size_t> pending_;
};

}  // namespace

void FindLeaks(const Blocks& blocks, const Roots& roots, WordScanner scan,
               std::map<HeapError, BlockSum>& errors) {
  using enum Marker::Mark;
  Marker marker(blocks, scan);
  for (const uint64_t word : roots.registers) marker.AddRoot(word);
  for (const auto& [start, block] : blocks) {
    if (block.is_inherited()) marker.AddRoot(start);
  }
  for (const AddressRange& range : roots.ranges) {
    const bool may_have_arena = std::ranges::any_of(
        roots.of_allocator, [&](const AddressRange& data) { return data.Overlaps(range); });
    const auto add = [&](uint64_t word) {
      if (!may_have_arena || !marker.MayBeFreeChunk(word)) marker.AddRoot(word);
    };
    // musl puts blocks into the gaps beside a module's variables. Those blocks are not roots.
    uint64_t start = range.start;
    for (auto block = blocks.lower_bound(start); block != blocks.end() && block->first < range.end;
         ++block) {
      if (block->first > start) scan({start, block->first}, add);
      start = block->first + block->second.usable();
    }
    if (start < range.end) scan({start, range.end}, add);
  }
  marker.Spread(kReached, blocks.size());
  for (size_t i = 0; i < blocks.size(); ++i) {
    if (marker.MarkOf(i) == kNone) marker.MarkLostThrough(i);
  }
  size_t i = 0;
  for (const auto& [start, block] : blocks) {
    if (const Marker::Mark mark = marker.MarkOf(i++); mark != kReached)
      errors[{HeapErrorKind::kLeak, mark == kIndirect, block.stack}].Add({1, block.size});
  }
}

}  // namespace tracer
