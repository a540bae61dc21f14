#include "report/interval_index.h"

#include <gmock/gmock.h>

namespace tracer {
namespace {

TEST(IntervalIndexTest, FindsWhatASearchOfAllFinds) {
  constexpr uint64_t kEnd = 40;
  std::vector<std::pair<uint64_t, uint64_t>> intervals;
  IntervalIndex<size_t> index;
  // They nest, overlap, repeat and share their ends.
  for (uint64_t i = 0; i < 60; ++i) {
    const auto [start, end] = intervals.emplace_back(i * 7 % 31, i * 7 % 31 + i * i % 11);
    index.Add(start, end, i);
  }
  index.Finish();
  for (uint64_t start = 0; start <= kEnd; ++start) {
    for (uint64_t end = start; end <= kEnd; ++end) {
      std::vector<size_t> expected;
      for (size_t i = 0; i < intervals.size(); ++i) {
        if (intervals[i].first <= start && end <= intervals[i].second) expected.push_back(i);
      }
      std::vector<size_t> found;
      index.ForEachAround(start, end, [&found](size_t i) { found.push_back(i); });
      EXPECT_THAT(found, testing::UnorderedElementsAreArray(expected)) << start << " to " << end;
    }
  }
}

}  // namespace
}  // namespace tracer
