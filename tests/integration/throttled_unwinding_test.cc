// Probes that go while frames are being unwound or moved, as they do in the default mode.
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

class ThrottledUnwindingTest : public TracingTest {
 protected:
  ThrottledUnwindingTest() { exact_ = false; }

  void ExpectUnharmed(const Words& options, const Words& command, const Counts& truth) {
    const TraceContent trace = TraceOnce(options, command);
    EXPECT_TRUE(trace.HasThrottled());
    trace.ExpectCallsOrLowerBounds(truth);
  }
};

TEST_F(ThrottledUnwindingTest, Exceptions) {
  ExpectUnharmed({}, {TargetPath("exceptions.gcc-O2"), "300000"},
                 {{"main", 1},
                  {"Work", 3},
                  {"Outer", 900'000},
                  {"Inner", 900'000},
                  {"Clean", 900'000},
                  {"After", 900'000},
                  {"ThrowLast", 1}});
}

TEST_F(ThrottledUnwindingTest, Longjmp) {
  for (const char* means : {"library", "builtin", "signal"}) {
    SCOPED_TRACE(means);
    ExpectUnharmed({}, {TargetPath("jumps.gcc-O2"), means, "500000"},
                   {{"main", 1},
                    {"attempt", 500'000},
                    {"outer", 500'000},
                    {"inner", 500'000},
                    {"after", 500'000}});
  }
}

TEST_F(ThrottledUnwindingTest, Goroutines) {
  ExpectUnharmed({"-f", "main.*"}, {TargetPath("goroutines"), "400"},
                 {{"main.run", 16},
                  {"main.descend", 16 * 400 * 100},
                  {"main.nap", 16 * 400},
                  {"main.survive", 16 * 400},
                  {"main.fail", 16 * 400}});
}

}  // namespace
}  // namespace tracer::test
