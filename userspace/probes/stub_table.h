// Our side of the memory that stubs share with us, over all processes. Thread-safe.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "base/mutex.h"
#include "patch/stub_routines.h"
#include "probes/records.h"
#include "profile/profile.h"

namespace tracer {

class StubTable {
 public:
  // The stubs of one module in one file.
  struct Block {
    absl::Span<StubPeriod> periods;  // These three are by slot.
    absl::Span<StubCell> cells;
    std::vector<FunctionId> functions;
    // By the offset in the file at which a displaced instruction ends: where its last byte came
    // from.
    std::vector<std::pair<uint64_t, uint64_t>> origins;
    FileStamp module;
    AddressRange code;  // In the process that got them, and in its children.
    uint64_t code_offset = 0;
  };

  // The memory must stay until the file is removed.
  void Add(const FileStamp& file, std::vector<Block> blocks);
  void Remove(const FileStamp& file);

  // For the processes that come later too. It is 1 at first.
  void SetPeriod(FunctionId function, StubPeriod period);
  // For good, and for all functions.
  void SwitchOff();

  // The targets can write anything to their counters, but this never falls.
  uint64_t PassedOver(FunctionId function);

  // A sample that a stub's own instructions took is kInStub. One that a displaced instruction took
  // is moved to where that came from. Others stay as they are.
  SampleRecord Explain(SampleRecord sample) const;

 private:
  struct Slot {
    StubPeriod* period = nullptr;
    StubCell* cell = nullptr;
    uint64_t passed_over = 0;
  };
  struct Function {
    StubPeriod period = 1;
    uint64_t passed_over = 0;
    std::vector<Slot> slots;
  };
  using FileKey = std::pair<uint32_t, uint64_t>;  // As a sample has them: inode and size.

  static void TakeCounts(Function& function);
  SampleRecord PlaceByAddress(const SampleRecord& sample) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  mutable Mutex mutex_;
  absl::flat_hash_map<FunctionId, Function> functions_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<FileKey, std::vector<Block>> files_ ABSL_GUARDED_BY(mutex_);
  bool is_off_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace tracer
