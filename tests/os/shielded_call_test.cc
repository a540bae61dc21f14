#include "os/shielded_call.h"

#include <gtest/gtest.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <vector>

#include "base/clock.h"

namespace tracer::test {
namespace {

// The pace of arming goes by that time.
TEST(ShieldedCallTest, ItsCpuTimeCountsAsOurs) {
  std::vector<char> bytes(16 << 20);
  const auto in_helpers_ns = [] {
    return static_cast<double>(OwnCpuNs()) - static_cast<double>(ProcessCpuNs(getpid()));
  };
  const double before_ns = in_helpers_ns();
  EXPECT_EQ(ShieldedSystemCall(SYS_getrandom,
                               {reinterpret_cast<uintptr_t>(bytes.data()), bytes.size(), 0}),
            bytes.size());
  EXPECT_GT(in_helpers_ns() - before_ns, 1e6);
}

}  // namespace
}  // namespace tracer::test
