#include "probes/open_calls.h"

#include <gtest/gtest.h>

#include "bpf/shared.h"

namespace tracer::test {
namespace {

// Of a call that began at 100 and was last seen at 300, in a recording up to 1000.
uint64_t InclusiveNsOfOpenCall(bool runs_on) {
  open_frame frame{};
  frame.flags = FRAME_TIMED;
  frame.start_ns = 100;
  frame.seen_ns = 300;
  const auto answer = [runs_on](const frame_key& /*key*/, const open_frame& /*frame*/) {
    return runs_on;
  };
  return CloseOpenFrames({{frame_key{.slot = 8}, frame}}, {}, 1000, answer)
      .at(0)
      .record.inclusive_ns;
}

TEST(OpenCallsTest, CallThatRunsOnLastsUntilTheStop) {
  EXPECT_EQ(InclusiveNsOfOpenCall(true), 900);
}

TEST(OpenCallsTest, AnyOtherEndsWhereItWasLastSeen) {
  EXPECT_EQ(InclusiveNsOfOpenCall(false), 200);
}

}  // namespace
}  // namespace tracer::test
