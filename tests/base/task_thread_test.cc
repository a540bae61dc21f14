#include "base/task_thread.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <latch>

namespace tracer {
namespace {

TEST(TaskThreadTest, RequestsRunInTheOrderInWhichTheyFallDue) {
  OwnerThread<std::vector<int>> owner;
  std::latch last_has_run(1);
  std::latch all_are_posted(1);
  owner.Post([&](std::vector<int>& /*list*/) { all_are_posted.wait(); });
  owner.Post([](std::vector<int>& list) { list.push_back(1); });
  owner.Post([](std::vector<int>& list) { list.push_back(2); });
  owner.Post(
      [&](std::vector<int>& list) {
        list.push_back(3);
        last_has_run.count_down();
      },
      1'000'000);
  owner.Post([](std::vector<int>& list) { list.push_back(4); }, 3'600'000'000'000);
  all_are_posted.count_down();
  last_has_run.wait();
  EXPECT_THAT(owner.Ask([](const std::vector<int>& list) { return list; }),
              testing::ElementsAre(1, 2, 3));
}

TEST(TaskThreadTest, RequestThatCannotBeginInTimeNeverRuns) {
  OwnerThread<int> owner(0);
  std::latch is_free(1);
  owner.Post([&](int& /*count*/) { is_free.wait(); });
  EXPECT_FALSE(owner.AskIfFreeWithin(1000, [](int& count) { ++count; }));
  is_free.count_down();
  EXPECT_TRUE(owner.AskIfFreeWithin(60'000'000'000, [](int& count) { count += 10; }));
  EXPECT_EQ(owner.Ask([](int count) { return count; }), 10);
}

}  // namespace
}  // namespace tracer
