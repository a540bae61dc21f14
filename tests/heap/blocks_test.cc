// The ledger, leaks and duplicates, on a memory that is only a vector.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "heap/duplicates.h"
#include "heap/leaks.h"
#include "heap/size_over_time.h"

namespace tracer::test {
namespace {

class BlocksTest : public testing::Test {
 protected:
  static constexpr uint64_t kFirstAddress = 0x10000;

  // Returns its address. Blocks lie a word apart.
  uint64_t Make(StackId stack, const std::vector<uint64_t>& words) {
    const uint64_t address = kFirstAddress + 8 * memory_.size();
    memory_.insert(memory_.end(), words.begin(), words.end());
    memory_.push_back(0);
    ledger_.Allocate(heap_, address,
                     {.size = 8 * words.size(), .born_ns = address, .stack = stack});
    return address;
  }
  uint64_t& WordAt(uint64_t address) { return memory_.at((address - kFirstAddress) / 8); }

  void Look() {
    finder_.Look(heap_.blocks, UINT64_MAX, [this](AddressRange range) {
      return absl::string_view(reinterpret_cast<const char*>(&WordAt(range.start)), range.size());
    });
  }

  HeapProfile Finish() {
    HeapProfile profile;
    finder_.Finish(profile);
    ledger_.End(heap_);
    ledger_.AddSitesTo(profile);
    return profile;
  }

  std::vector<uint64_t> memory_;
  Ledger ledger_;
  ProcessHeap heap_;
  DuplicateFinder finder_;
};

TEST_F(BlocksTest, PeakIsEachSitesShareWhenTheWholeWasLargest) {
  const uint64_t early = Make(1, {0, 0, 0});
  Make(2, {0});
  ledger_.Release(heap_, early, 0, false);
  Make(2, {0, 0});
  const HeapProfile profile = Finish();
  EXPECT_EQ(profile.sites.at({HeapSource::kAllocator, 1}).peak_bytes, 24);
  EXPECT_EQ(profile.sites.at({HeapSource::kAllocator, 2}).peak_bytes, 8);
  EXPECT_EQ(profile.sites.at({HeapSource::kAllocator, 2}).live_bytes, 24);
}

TEST_F(BlocksTest, MappingLosesOnlyWhatIsUnmapped) {
  ledger_.Map(heap_, 1000, {.size = 1000, .stack = 1});
  ledger_.Map(heap_, 3000, {.size = 1000, .stack = 1});
  EXPECT_TRUE(ledger_.Unmap(heap_, {1200, 1300}, 0));
  EXPECT_TRUE(ledger_.Unmap(heap_, {1900, 3100}, 0));
  EXPECT_FALSE(ledger_.Unmap(heap_, {1200, 1300}, 0));
  EXPECT_EQ(Finish().sites.at({HeapSource::kMapping, 1}).live_bytes, 1700);
}

TEST_F(BlocksTest, LostCycleHasOneDirectLeak) {
  const uint64_t kept = Make(1, {Make(1, {0, 0}) + 8});
  const uint64_t first = Make(2, {0});
  const uint64_t second = Make(2, {first});
  WordAt(first) = second;
  std::map<HeapError, BlockSum> errors;
  FindLeaks(
      heap_.blocks, {.registers = {kept}},
      [this](AddressRange range, auto visit) {
        for (uint64_t at = range.start; at < range.end; at += 8) visit(WordAt(at));
      },
      errors);
  ASSERT_EQ(errors.size(), 2);
  EXPECT_EQ(errors.at({.is_indirect = false, .stack = 2}).count, 1);
  EXPECT_EQ(errors.at({.is_indirect = true, .stack = 2}).count, 1);
}

TEST_F(BlocksTest, RingsAreEqualOnlyIfAllTheirContentIs) {
  for (const uint64_t value : {7, 7, 9}) {
    const uint64_t head = Make(1, {0, 5});
    const uint64_t tail = Make(2, {head, value});
    WordAt(head) = tail;
  }
  Look();
  const DuplicateCount heads = Finish().duplicates.at({1, 16});
  EXPECT_EQ(heads.objects, 3);
  EXPECT_EQ(heads.distinct, 2);
}

TEST_F(BlocksTest, ListsThatDifferFarAwayAreNotEqual) {
  for (const uint64_t last : {1, 2}) {
    uint64_t next = last;
    for (StackId depth = 0; depth < 200; ++depth) next = Make(depth, {next});
  }
  Look();
  EXPECT_THAT(Finish().duplicates, testing::IsEmpty());
}

TEST_F(BlocksTest, BlockThatChangesLaterWasNoDuplicate) {
  Make(1, {0});
  const uint64_t counter = Make(1, {0});
  Look();
  Look();
  WordAt(counter) = 1;
  Look();
  EXPECT_THAT(Finish().duplicates, testing::IsEmpty());
}

TEST(SizeOverTimeTest, KeepsABriefPeakInFewPoints) {
  SizeOverTime sizes;
  for (uint64_t step = 0; step < 100'000; ++step)
    sizes.SetHeapBytes(step * 1'000'000, step == 777 ? 999 : 1);
  const std::vector<HeapPoint> points = sizes.Points();
  EXPECT_LE(points.size(), 400);
  EXPECT_EQ(std::ranges::count(points, 999, &HeapPoint::heap_bytes), 1);
}

}  // namespace
}  // namespace tracer::test
