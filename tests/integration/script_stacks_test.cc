// The stacks of samples in interpreters and JITs.
#include <filesystem>

#include "tests/support/folded_stacks.h"

namespace tracer::test {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr const char* kPythonWithStacks = R"(import sys, threading, time, zlib
def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(20000): pass
class Größe:
    def __init__(self): spin(0.2)
def key(item):
    spin(0.1)
    return item
def sorts(): sorted([2, 1], key=key)
def packs():
    end = time.thread_time() + 0.2
    while time.thread_time() < end: zlib.compress(bytes(range(256)) * 4000)
def yields(): yield spin(0.2)
def in_thread(): spin(0.2)
def run():
    Größe(), sorts(), packs(), list(yields())
    thread = threading.Thread(target=in_thread)
    thread.start()
    thread.join()
print("ready", flush=True)
sys.stdin.readline()
run()
print("done", flush=True)
sys.stdin.readline()
)";

std::string PythonOf(const std::string& version) {
  return version == "Debian" ? "/usr/bin/python3"
                             : kPackages + "/python" + version + "/bin/python" + version;
}

class PythonStacksTest : public StackTest, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    StackTest::SetUp();
    if (Exists(command_[0])) return;
    ASSERT_EQ(std::getenv("CI"), nullptr) << command_[0] << " is missing";
    GTEST_SKIP() << "scripts/test installs that Python with micromamba";
  }

  void ExpectPythonFunctions() const {
    ExpectReachedBy(";Größe.__init__;", ";run;(.+;)?Größe.__init__;spin;");
    ExpectReachedBy(";key;", ";run;sorts;.+;key;spin;");
    ExpectReachedBy(";deflate;", ";run;packs;.+;deflate;");
    EXPECT_GT(WeightOf(";_PyEval_EvalFrameDefault;<module>[^;]*;run;"), 0.99 * WeightOf(";run;"))
        << "what is inlined into the loop calls no Python function";
    ExpectReachedBy(";yields;", ";run;.+;yields;spin;");
    ExpectReachedBy(";in_thread;", ";Thread.run;(.+;)?in_thread;spin;");
  }

  const Words command_ = {PythonOf(GetParam()), folder_.Write("work.py", kPythonWithStacks)};
};

using KnownPythonTest = PythonStacksTest;

TEST_P(KnownPythonTest, FunctionsAreInterleavedWithNativeFrames) {
  RecordStacks({}, command_);
  ExpectPythonFunctions();
  const Json report = JsonOutput({"report", "--view=lines"});
  Json spin = FunctionNamed(report, "spin");
  EXPECT_EQ(spin["kind"], "python");
  EXPECT_EQ(spin["source_file"], command_[1]);
  EXPECT_EQ(spin["source_line"], 2);
  const auto hottest =
      std::ranges::find_if(report["lines"], [](const Json& row) { return row["name"] == "spin"; });
  ASSERT_NE(hottest, report["lines"].end());
  EXPECT_EQ((*hottest)["source_line"], 5);
}

TEST_P(KnownPythonTest, RunningInterpreterHasThemToo) {
  const Process python(command_);
  ASSERT_TRUE(Eventually([&] { return !python.OutputSoFar().empty(); }));
  const auto tracer = Attach(PidOption(python.pid()) + Words{"-f", "Py_BytesMain"});
  Order(python, "done");
  Stop(*tracer);
  ReadStacks();
  ExpectPythonFunctions();
}

INSTANTIATE_TEST_SUITE_P(, KnownPythonTest,
                         testing::Values("Debian", "3.11", "3.12", "3.13", "3.14"), TestName);

using UnknownPythonTest = PythonStacksTest;

TEST_P(UnknownPythonTest, GetsNativeFramesAndANote) {
  RecordStacks({"-f", "Py_BytesMain"}, command_);
  ExpectReachedBy(";deflate;", ";Py_BytesMain;.*;deflate;");
  EXPECT_THAT(folded_, Not(HasSubstr(";packs;")));
  EXPECT_THAT(traced_.err, HasSubstr("shows only native frames"));
}

INSTANTIATE_TEST_SUITE_P(, UnknownPythonTest, testing::Values("3.10"), TestName);

class JitStacksTest : public StackTest {
 protected:
  // Returns the notes.
  std::string RecordJit(const Words& options, const Words& command) {
    RecordStacks(options, command);
    const Json report = JsonOutput({"report"});
    std::filesystem::remove("/tmp/perf-" + report["run"]["pids"][0].dump() + ".map");
    return report["notes"].dump();
  }
};

TEST_F(JitStacksTest, NodeWithAndWithoutItsFlags) {
  const std::string script = folder_.Write("work.js", R"(
function spin() { let x = 1; for (let i = 0; i < 2e7; i++) x = (x * 31 + i) | 0; return x; }
function heavy() { let sum = 0; for (let i = 0; i < 15; i++) sum += spin(); return sum; }
heavy();)");
  const Words node = {"node", "--no-turbo-inlining", "--no-logfile-per-isolate"};
  const Words flags = {"--perf-basic-prof", "--interpreted-frames-native-stack"};
  EXPECT_THAT(RecordJit({"-f", "main"}, node + Words{script}),
              HasSubstr("run node with " + flags[0] + " " + flags[1] + "."));
  EXPECT_THAT(RecordJit({"-f", "main"}, node + flags + Words{script}), Not(HasSubstr("run node")));
  ExpectReachedBy("spin ", "^;main;.*heavy [^;]*work.js[^;]*;[^;]*spin ");
}

TEST_F(JitStacksTest, JavaWithAndWithoutItsFlags) {
  const std::string source = folder_.Write("Work.java", R"(
class Work {
  static int x = 1;
  static void spin() { for (int i = 0; i < 2000; i++) x = x * 31 + i; }
  static void heavy() { for (int i = 0; i < 50; i++) spin(); }
  public static void main(String[] words) { for (int i = 0; i < 8000; i++) heavy(); }
})");
  ASSERT_EQ(RunProgram({"javac", source}).exit_code, 0);
  const Words java = {"java", "-XX:-Inline", "-XX:+PreserveFramePointer"};
  const Words flags = {"-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"};
  const Words options = {"-f", "JLI_Launch"};
  EXPECT_THAT(RecordJit(options, java + Words{"Work"}),
              HasSubstr("run java with " + flags[0] + " " + flags[1] + "."));
  EXPECT_THAT(RecordJit(options, java + flags + Words{"Work"}), Not(HasSubstr("run java")));
  EXPECT_GT(WeightOf("Work.heavy[^;]*;[^;]*Work.spin"), 0.7 * WeightOf("Work.spin")) << folded_;
  ExpectReachedBy("Work.spin", "JavaCalls::call_helper.*Work.spin");
}

}  // namespace
}  // namespace tracer::test
