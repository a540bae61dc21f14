// What a trace says about the calls in each function's code, whether or not they were made.
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using testing::IsEmpty;
using testing::UnorderedElementsAre;

class CallersTest : public TracingTest {
 protected:
  CallersTest() { exact_ = false; }

  TraceContent TraceCallers(const Words& options, const std::string& argument) {
    return TraceOnce(options + Words{"-x", "untraced_*"}, {TargetPath(target_), argument});
  }

  static Words With(bool FunctionInfo::*fact, const TraceContent& trace) {
    Words names;
    for (const FunctionInfo& function : trace.profile().functions) {
      if (function.*fact) names.push_back(function.name);
    }
    return names;
  }

  std::string target_ = "callers.gcc-O2";
};

class CallersInEveryBuildTest : public CallersTest,
                                public testing::WithParamInterface<std::string> {
 protected:
  CallersInEveryBuildTest() { target_ = "callers." + GetParam(); }
};

TEST_P(CallersInEveryBuildTest, OfAThrottledFunctionAreMarkedThoughTheyNeverRan) {
  const TraceContent trace = TraceCallers({}, "hot");
  EXPECT_THAT(With(&FunctionInfo::calls_throttled, trace),
              UnorderedElementsAre("main", "late", "jumps_to_hot", "through_untraced"));
  EXPECT_THAT(
      With(&FunctionInfo::calls_unknown, trace),
      UnorderedElementsAre("main", "by_pointer", "jumps_by_pointer", "by_hidden_pointer", "sorts"));
}

INSTANTIATE_TEST_SUITE_P(, CallersInEveryBuildTest, testing::ValuesIn(EveryBuild()), TestName);

// `hot` is throttled from the start, before the plugin is loaded. `library_function` is later.
TEST_F(CallersTest, InOtherModulesAreMarkedWheneverTheyWereArmed) {
  TraceCallers({"-f", "hot"}, "hot");
  const Words options = {"--skip-hot", folder_.Copy(TracePath(), "earlier"), "-x", "*_helper"};
  const TraceContent trace = TraceCallers(options, TargetPath("libcallers_plugin.so"));
  EXPECT_THAT(With(&FunctionInfo::calls_throttled, trace),
              UnorderedElementsAre("main", "late", "jumps_to_hot", "through_untraced",
                                   "into_library", "plugin_run", "plugin_calls_hot"));
}

TEST_F(CallersTest, OfAnUntracedLibraryMayCallAnything) {
  const TraceContent trace = TraceCallers({"-f", "into_library", "-f", "sleeps"}, "none");
  EXPECT_THAT(With(&FunctionInfo::calls_unknown, trace), UnorderedElementsAre("into_library"));
  EXPECT_THAT(With(&FunctionInfo::calls_throttled, trace), IsEmpty());
}

TEST_F(CallersTest, OfTheRuntimeAreMarkedIfPartOfThatIsThrottled) {
  const TraceContent trace = TraceCallers({"-f", "sleeps", "-f", "late", "-f", "getppid"}, "libc");
  EXPECT_THAT(With(&FunctionInfo::calls_throttled, trace), UnorderedElementsAre("sleeps"));
}

}  // namespace
}  // namespace tracer::test
