#include "heap/ledger.h"

#include <bit>
#include <cmath>

#include "profile/arithmetic.h"

namespace tracer {
namespace {

uint64_t Rounded(double figure) { return std::llround(std::max(figure, 0.0)); }

BitCounts Rounded(const absl::btree_map<uint8_t, double>& counts) {
  BitCounts rounded;
  for (const auto& [bits, count] : counts) {
    if (Rounded(count) > 0) rounded[bits] = Rounded(count);
  }
  return rounded;
}

double BlockBytes(const Block& block) { return static_cast<double>(block.size); }

}  // namespace

Ledger::Site& Ledger::ChangeLiveBytes(HeapSource source, const Block& block, double bytes) {
  Site& site = sites_[{source, block.stack}];
  if (std::exchange(site.peak_number, peak_number_) != peak_number_)
    site.peak_bytes = site.live_bytes;
  site.live_bytes += bytes * block.weight;
  live_bytes_ += bytes * block.weight;
  if (live_bytes_ > peak_bytes_) {
    peak_bytes_ = live_bytes_;
    ++peak_number_;
  }
  return site;
}

void Ledger::Count(HeapSource source, const Block& block) {
  Site& site = ChangeLiveBytes(source, block, BlockBytes(block));
  ++site.samples;
  site.allocations += block.weight;
  site.bytes += BlockBytes(block) * block.weight;
  site.sizes[std::bit_width(uint64_t{block.size})] += block.weight;
}

void Ledger::CountRelease(const Block& block, uint64_t now_ns, bool is_temporary, double sign) {
  Site& site = ChangeLiveBytes(HeapSource::kAllocator, block, -sign * BlockBytes(block));
  site.lifetimes_ns[std::bit_width(Minus(now_ns, block.born_ns))] += sign * block.weight;
  if (is_temporary) site.temporary += sign * block.weight;
}

void Ledger::Allocate(ProcessHeap& heap, uint64_t address, const Block& block) {
  // Any that is in its way was released by a function that we do not know.
  for (auto old = heap.blocks.lower_bound(address);
       old != heap.blocks.end() && old->first - address < std::max<uint64_t>(block.size, 1);
       old = heap.blocks.erase(old)) {
    CountRelease(old->second, block.born_ns, false, 1);
  }
  heap.blocks.emplace(address, block);
  all_bytes_ += BlockBytes(block) * block.weight;
  Count(HeapSource::kAllocator, block);
}

std::optional<Block> Ledger::Release(ProcessHeap& heap, uint64_t address, uint64_t now_ns,
                                     bool is_temporary) {
  const auto found = heap.blocks.find(address);
  if (found == heap.blocks.end()) return std::nullopt;
  const Block block = found->second;
  heap.blocks.erase(found);
  CountRelease(block, now_ns, is_temporary, 1);
  return block;
}

void Ledger::Restore(ProcessHeap& heap, uint64_t address, const Block& block, uint64_t released_ns,
                     bool was_temporary) {
  if (heap.blocks.emplace(address, block).second)
    CountRelease(block, released_ns, was_temporary, -1);
}

void Ledger::Map(ProcessHeap& heap, uint64_t address, const Block& mapping) {
  heap.mappings.emplace(address, mapping);
  Count(HeapSource::kMapping, mapping);
}

bool Ledger::Unmap(ProcessHeap& heap, AddressRange range, uint64_t now_ns) {
  auto next = FindAround(heap.mappings, range.start);
  if (next == heap.mappings.end()) next = heap.mappings.lower_bound(range.start);
  bool was_known = false;
  Blocks remains;
  for (; next != heap.mappings.end() && next->first < range.end; next = heap.mappings.erase(next)) {
    was_known = true;
    const Block& mapping = next->second;
    const AddressRange whole{next->first, next->first + mapping.size};
    const AddressRange gone = whole.SharedWith(range);
    Site& site = ChangeLiveBytes(HeapSource::kMapping, mapping, -static_cast<double>(gone.size()));
    if (gone == whole)
      site.lifetimes_ns[std::bit_width(Minus(now_ns, mapping.born_ns))] += mapping.weight;
    for (const AddressRange& rest :
         {AddressRange{whole.start, gone.start}, {gone.end, whole.end}}) {
      if (rest.size() > 0) remains.emplace(rest.start, mapping).first->second.size = rest.size();
    }
  }
  heap.mappings.merge(remains);
  return was_known;
}

void Ledger::Empty(ProcessHeap& heap, bool are_left) {
  for (const auto& [source, blocks] : {std::pair(HeapSource::kAllocator, &heap.blocks),
                                       std::pair(HeapSource::kMapping, &heap.mappings)}) {
    for (const auto& [address, block] : std::exchange(*blocks, {})) {
      Site& site = ChangeLiveBytes(source, block, -BlockBytes(block));
      if (!are_left) continue;
      site.left_bytes += BlockBytes(block) * block.weight;
      site.left_blocks += block.weight;
    }
  }
}

void Ledger::End(ProcessHeap& heap) { Empty(heap, true); }
void Ledger::Forget(ProcessHeap& heap) { Empty(heap, false); }

void Ledger::AddSitesTo(HeapProfile& profile) const {
  for (const auto& [key, site] : sites_) {
    profile.sites[key].Add(
        {Rounded(site.allocations), Rounded(site.bytes),
         Rounded(site.peak_number == peak_number_ ? site.peak_bytes : site.live_bytes),
         Rounded(site.left_bytes), Rounded(site.left_blocks), Rounded(site.temporary),
         Rounded(site.sizes), Rounded(site.lifetimes_ns), site.samples});
  }
}

}  // namespace tracer
