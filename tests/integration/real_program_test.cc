// Real programs, with counts checked against another tool.
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using RealProgramTest = TracingTest;

TEST_F(RealProgramTest, BundledExample) {
  const TraceContent trace = Trace({}, {BUILD_FOLDER "/examples/wordcount"});
  EXPECT_EQ(trace.Of("wordcount::Work").calls, 2);
  EXPECT_EQ(trace.Of("wordcount::Find").calls, 2 * 20 * 1000);
}

// gdb numbers its breakpoints and says how often each was hit.
Counts CountWithGdb(const Words& names, const Words& command) {
  Words gdb = {"gdb", "-nx", "-batch", "--readnever", "-ex", "set startup-with-shell off"};
  for (size_t i = 0; i < names.size(); ++i) {
    gdb = gdb + Words{"-ex", "break *" + names[i], "-ex",
                      "ignore " + std::to_string(i + 1) + " 100000000"};
  }
  const Outcome outcome =
      RunProgram(Words{"env", "PYTHONHASHSEED=0"} + gdb +
                 Words{"-ex", "run", "-ex", "info breakpoints", "--args"} + command);
  Counts counts;
  size_t number = 0;
  for (absl::string_view line : absl::StrSplit(outcome.out, '\n')) {
    if (absl::StrContains(line, " keep y ")) ++number;
    if (absl::ConsumePrefix(&line, "\tbreakpoint already hit ")) {
      EXPECT_TRUE(absl::SimpleAtoi(line.substr(0, line.find(' ')), &counts[names[number - 1]]));
    }
  }
  return counts;
}

TEST_F(RealProgramTest, DebugPythonAgreesWithGdb) {
  // Without `site`, the environment, which gdb changes, stays out of the counts.
  const Words command = {
      folder_.Copy("/usr/bin/python3.11d", "python"), "-S", "-s", "-B",
      folder_.Write("work.py", "print(len({i: dict(a=i).copy() for i in range(500)}))")};
  const Outcome outcome =
      RunProgram(Words{"env", "PYTHONHASHSEED=0"} + RecordCommand({"-f", "PyDict_*"}, command));
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  EXPECT_EQ(outcome.out, "500\n");
  const TraceContent trace(TracePath());
  trace.ExpectExactTimes();

  const Words names = {"PyDict_Copy", "PyDict_New", "PyDict_Clear", "PyDict_SetItemString",
                       "PyDict_DelItem"};
  const Counts expected = CountWithGdb(names, command);
  ASSERT_EQ(expected.size(), names.size());
  EXPECT_THAT(trace.Calls(), testing::IsSupersetOf(expected));
}

}  // namespace
}  // namespace tracer::test
