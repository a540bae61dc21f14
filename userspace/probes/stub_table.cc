#include "probes/stub_table.h"

#include <algorithm>

#include "probes/live.h"

namespace tracer {

void StubTable::Add(const FileStamp& file, std::vector<Block> blocks) {
  const MutexLock lock(mutex_);
  for (const Block& block : blocks) {
    for (size_t slot = 0; slot < block.functions.size(); ++slot) {
      Function& function = functions_[block.functions[slot]];
      function.slots.push_back({&block.periods[slot], &block.cells[slot]});
      block.periods[slot] = is_off_ ? 0 : function.period;
    }
  }
  files_[FileKey(file.inode, file.size)] = std::move(blocks);
}

void StubTable::Remove(const FileStamp& file) {
  const MutexLock lock(mutex_);
  const auto removed = files_.extract(FileKey(file.inode, file.size));
  if (!removed) return;
  for (const Block& block : removed.mapped()) {
    for (size_t i = 0; i < block.functions.size(); ++i) {
      Function& function = functions_[block.functions[i]];
      TakeCounts(function);
      std::erase_if(function.slots, [&](const Slot& slot) { return slot.cell == &block.cells[i]; });
    }
  }
}

void StubTable::SetPeriod(FunctionId id, StubPeriod period) {
  const MutexLock lock(mutex_);
  Function& function = functions_[id];
  const bool is_shorter = period < std::exchange(function.period, period);
  for (const Slot& slot : function.slots) {
    if (!is_off_) WriteLive(*slot.period, period);
    if (is_shorter && ReadLive(slot.cell->countdown) > static_cast<int32_t>(period))
      WriteLive(slot.cell->countdown, period);
  }
}

void StubTable::SwitchOff() {
  const MutexLock lock(mutex_);
  is_off_ = true;
  for (const auto& [id, function] : functions_) {
    for (const Slot& slot : function.slots) WriteLive(*slot.period, 0);
  }
}

void StubTable::TakeCounts(Function& function) {
  // No program makes so many calls between two looks, so it is a stray write.
  constexpr uint64_t kMostAtOnce = uint64_t{1} << 44;
  for (Slot& slot : function.slots) {
    const uint64_t now = ReadLive(slot.cell->passed_over);
    const uint64_t added = now - std::exchange(slot.passed_over, now);
    if (added <= kMostAtOnce) function.passed_over += added;
  }
}

uint64_t StubTable::PassedOver(FunctionId id) {
  const MutexLock lock(mutex_);
  Function& function = functions_[id];
  TakeCounts(function);
  return function.passed_over;
}

SampleRecord StubTable::PlaceByAddress(const SampleRecord& sample) const {
  SampleRecord placed = sample;
  const Block* found = nullptr;
  for (const auto& [file, blocks] : files_) {
    for (const Block& block : blocks) {
      if (!block.code.Contains(sample.address)) continue;
      // Two processes have different stubs there, and the sample may be from either.
      if (found != nullptr && (found->module != block.module || found->code != block.code))
        return sample;
      found = &block;
      placed.place = SampleRecord::Place::kInFile;
      std::tie(placed.inode, placed.file_bytes) = file;
      placed.file_offset = sample.address - block.code.start + block.code_offset;
    }
  }
  return placed;
}

SampleRecord StubTable::Explain(SampleRecord sample) const {
  const MutexLock lock(mutex_);
  // The kernel gives no file while the mappings are being changed, as when threads come and go.
  if (sample.place == SampleRecord::Place::kUnknown) sample = PlaceByAddress(sample);
  if (sample.place != SampleRecord::Place::kInFile) return sample;
  const auto file = files_.find(FileKey(sample.inode, sample.file_bytes));
  if (file == files_.end()) return sample;
  // An interrupt waits for the instruction that is under way, and so shows the one after it.
  for (const Block& block : file->second) {
    const auto origin =
        std::ranges::lower_bound(block.origins, std::pair(sample.file_offset, uint64_t{0}));
    if (origin == block.origins.end() || origin->first != sample.file_offset) continue;
    sample.inode = static_cast<uint32_t>(block.module.inode);
    sample.file_bytes = block.module.size;
    sample.file_offset = origin->second;
    return sample;
  }
  return {.place = SampleRecord::Place::kInStub};
}

}  // namespace tracer
