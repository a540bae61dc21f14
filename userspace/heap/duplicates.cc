#include "heap/duplicates.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "binary/bytes.h"

namespace tracer {
namespace {

// Larger ones are buffers, which would only make each look slow.
constexpr uint64_t kLargestCompared = 1 << 20;
// Each round tells apart what differs one pointer further on.
constexpr int kMostRounds = 64;

struct PointerBetweenBlocks {
  uint32_t from = 0;
  uint32_t to = 0;
};

template <typename... Values>
uint64_t HashOfAll(const Values&... values) {
  return absl::Hash<std::tuple<const Values&...>>()(std::tie(values...));
}

size_t CountKinds(std::vector<uint64_t> kinds) {
  std::ranges::sort(kinds);
  return std::unique(kinds.begin(), kinds.end()) - kinds.begin();
}

// Splits kinds by those of the blocks that they point to, until none splits any more.
void RefineKinds(std::vector<uint64_t>& kinds, absl::Span<const PointerBetweenBlocks> pointers) {
  size_t count = CountKinds(kinds);
  for (int round = 0; round < kMostRounds; ++round) {
    std::vector<uint64_t> refined = kinds;
    for (const auto& [from, to] : pointers) refined[from] = HashOfAll(refined[from], kinds[to]);
    kinds = std::move(refined);
    if (const size_t before = std::exchange(count, CountKinds(kinds)); before == count) return;
  }
  // Long chains are not settled yet. Taking their targets to differ never claims too much.
  for (const auto& [from, to] : pointers) kinds[from] = HashOfAll(kinds[from], to);
}

}  // namespace

void DuplicateFinder::NoteChanges(Blocks& blocks, std::vector<SeenBlock>& now) {
  absl::flat_hash_set<std::pair<uint64_t, uint64_t>> changed;
  for (const SeenBlock& before : latest_) {
    const auto again = std::ranges::lower_bound(now, before.address, {}, &SeenBlock::address);
    if (!before.counts || again == now.end() || !again->counts ||
        again->address != before.address || again->born_ns != before.born_ns ||
        again->content == before.content)
      continue;
    again->counts = false;
    blocks[before.address].has_changed = 1;
    changed.emplace(before.address, before.born_ns);
  }
  for (auto& [key, group] : best_) {
    std::erase_if(group, [&](const SeenBlock& block) {
      return changed.contains({block.address, block.born_ns});
    });
  }
}

void DuplicateFinder::Look(Blocks& blocks, uint64_t born_before_ns, MemoryReader read) {
  std::vector<SeenBlock> now;
  now.reserve(blocks.size());
  for (const auto& [address, block] : blocks) {
    now.push_back({.address = address,
                   .born_ns = block.born_ns,
                   .size = block.size,
                   .stack = block.stack,
                   .counts = block.has_changed == 0 && block.size <= kLargestCompared &&
                             !block.is_inherited() && block.born_ns < born_before_ns});
  }
  std::vector<uint64_t> kinds(now.size());
  std::vector<PointerBetweenBlocks> pointers;
  for (uint32_t i = 0; i < now.size(); ++i) {
    SeenBlock& block = now[i];
    const absl::string_view bytes =
        block.counts ? read({block.address, block.address + block.size}) : "";
    block.counts &= bytes.size() == block.size;
    block.content = HashOfAll(bytes);
    kinds[i] = HashOfAll(block.stack, block.size, bytes.substr(bytes.size() / 8 * 8));
    for (size_t offset = 0; const auto word = ValueAt<uint64_t>(bytes, offset); offset += 8) {
      const auto after = std::ranges::upper_bound(now, *word, {}, &SeenBlock::address);
      // The end counts too, as a vector keeps it.
      const bool is_pointer = after != now.begin() && *word - after[-1].address <= after[-1].size;
      kinds[i] = HashOfAll(kinds[i], is_pointer, is_pointer ? *word - after[-1].address : *word);
      if (is_pointer) pointers.push_back({i, static_cast<uint32_t>(after - now.begin() - 1)});
    }
  }
  NoteChanges(blocks, now);
  for (uint32_t i = 0; i < now.size(); ++i) {
    if (!now[i].counts) kinds[i] = HashOfAll(now[i].address);
  }
  RefineKinds(kinds, pointers);
  for (uint32_t i = 0; i < now.size(); ++i) now[i].kind = kinds[i];
  latest_ = std::move(now);
  KeepBest(latest_);
}

DuplicateCount DuplicateFinder::Count(absl::Span<const SeenBlock> by_kind) {
  DuplicateCount count{.objects = by_kind.size()};
  for (size_t i = 0; i < by_kind.size(); ++i) {
    if (i == 0 || by_kind[i].kind != by_kind[i - 1].kind) ++count.distinct;
  }
  return count;
}

void DuplicateFinder::KeepBest(std::vector<SeenBlock> seen) {
  std::erase_if(seen, [](const SeenBlock& block) { return !block.counts || block.size == 0; });
  std::ranges::sort(seen, {}, &SeenBlock::kind);
  decltype(best_) groups;
  for (const SeenBlock& block : seen) groups[{block.stack, block.size}].push_back(block);
  for (auto& [key, group] : groups) {
    const uint64_t spare = Count(group).spare();
    if (spare > 0 && spare >= Count(best_[key]).spare()) best_[key] = std::move(group);
  }
}

void DuplicateFinder::Finish(HeapProfile& profile) {
  latest_.clear();
  for (const auto& [key, group] : std::exchange(best_, {})) {
    if (const DuplicateCount count = Count(group); count.spare() > 0)
      profile.duplicates[key].Add(count);
  }
}

}  // namespace tracer
