#include "governor/sparse_timing.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>

namespace tracer {
namespace {

class SparseTimingTest : public testing::Test {
 protected:
  static constexpr uint32_t kCallCostNs = 2500;

  struct Function {
    uint64_t calls_in_tick = 0;
    uint64_t spent_ns = 0;
    uint64_t passed_over = 0;
  };

  // Plays the stubs for ten seconds. Returns the functions that lost their patches.
  std::vector<uint32_t> Run(SparseTiming& timing) {
    std::vector<uint32_t> lost;
    for (const auto& [id, function] : functions_) timing.Slacken(id, kCallCostNs);
    for (uint64_t tick = 1; tick <= 100; ++tick) {
      for (auto& [id, function] : functions_) {
        const uint64_t timed = function.calls_in_tick / timing.PaceOf(id).period;
        function.spent_ns += timed * kCallCostNs;
        function.passed_over += function.calls_in_tick - timed;
        timing.Observe(id, function.spent_ns, function.passed_over);
      }
      for (const uint32_t id : timing.Tick(tick * kTickNs, kUsualCountingNs)) {
        lost.push_back(id);
        timing.Forget(id);
        functions_.erase(id);
      }
    }
    return lost;
  }

  std::map<uint32_t, Function> functions_;
};

TEST_F(SparseTimingTest, TimingKeepsToItsShareAndNeverStops) {
  SparseTiming timing(Budget(), false);
  for (uint32_t id = 0; id < 100; ++id) functions_[id] = {.calls_in_tick = 100 * (id + 1)};
  EXPECT_THAT(Run(timing), testing::IsEmpty());
  uint64_t all_ns = 0;
  for (const auto& [id, function] : functions_) {
    EXPECT_GT(function.spent_ns, 100 * kCallCostNs) << id;
    all_ns += function.spent_ns;
  }
  EXPECT_LT(all_ns, kTickNs) << "1% of the run";
}

TEST_F(SparseTimingTest, OnlyWhatIsTooDearToCountLosesItsPatch) {
  SparseTiming timing(Budget(), false);
  functions_ = {{0, {100'000}}, {1, {20'000'000}}, {2, {500'000}}};
  EXPECT_THAT(Run(timing), testing::ElementsAre(1));
}

TEST_F(SparseTimingTest, CountingAllKeepsEveryPatch) {
  SparseTiming timing(Budget(), true);
  functions_ = {{0, {40'000'000}}};
  EXPECT_THAT(Run(timing), testing::IsEmpty());
}

}  // namespace
}  // namespace tracer
