#include "record/open_calls.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <thread>

#include "tests/support/process.h"

namespace tracer::test {
namespace {

// Of a call on that thread which began at 100 and was last seen at 300, in a recording up to 1000.
uint64_t InclusiveNsOfOpenCall(pid_t tid, bool may_miss_returns) {
  const frame_key key{.slot = 8, .pid = static_cast<uint32_t>(getpid())};
  open_frame frame{};
  frame.tid = tid;
  frame.flags = FRAME_TIMED;
  frame.start_ns = 100;
  frame.seen_ns = 300;
  return CloseOpenFrames({{key, frame}}, 1000, [&](pid_t, uint32_t) { return may_miss_returns; })
      .at(0)
      .inclusive_ns;
}

TEST(OpenCallsTest, CallOnALiveThreadRunsToTheEnd) {
  EXPECT_EQ(InclusiveNsOfOpenCall(gettid(), false), 900);
}

TEST(OpenCallsTest, CallWhoseReturnMayHaveBeenMissedEndsWhereLastSeen) {
  EXPECT_EQ(InclusiveNsOfOpenCall(gettid(), true), 200);
}

TEST(OpenCallsTest, CallOnAThreadThatEndedUnseenEndsWhereLastSeen) {
  pid_t ended = 0;
  std::thread([&ended] { ended = gettid(); }).join();
  EXPECT_TRUE(Eventually([&] { return InclusiveNsOfOpenCall(ended, false) == 200; }));
}

}  // namespace
}  // namespace tracer::test
