// Real programs, with counts checked against another tool.
#include <csignal>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/strings/substitute.h"
#include "tests/support/server.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using RealProgramTest = TracingTest;

TEST_F(RealProgramTest, BundledExample) {
  const TraceContent trace = Trace({}, {BUILD_FOLDER "/examples/wordcount"});
  EXPECT_EQ(trace.Of("wordcount::Work").calls, 2);
  EXPECT_EQ(trace.Of("wordcount::Find").calls, 2 * 8 * 1000);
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
      folder_.Copy("/usr/bin/python3d", "python"), "-S", "-s", "-B",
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

TEST_F(RealProgramTest, PythonModuleIsSeenWhileItIsImported) {
  const TraceContent trace = Trace({"-m", "_ctypes*"}, {folder_.Copy("/usr/bin/python3d", "python"),
                                                        "-B", "-c", "import ctypes"});
  EXPECT_EQ(trace.Of("PyInit__ctypes").calls, 1);
  EXPECT_GT(trace.Of("_ctypes_get_fielddesc").calls, 10);
}

TEST_F(RealProgramTest, RedisCountsEverySet) {
  // Debian's server is this file under another name; its own package would start a service.
  const std::string port = FreePort();
  const Process server({folder_.Copy("/usr/bin/redis-check-rdb", "redis-server"), "--bind",
                        "127.0.0.1", "--port", port, "--save", ""},
                       folder_.path());
  ASSERT_TRUE(StartsListening(port));
  const Words benchmark = {"redis-benchmark", "-p", port, "-t", "set", "-n", "20000", "-q"};
  const auto tracer = Attach(PidOption(server.pid()) + Words{"-f", "setCommand", "-f", "call"});
  ASSERT_EQ(RunProgram(benchmark).exit_code, 0);
  const TraceContent trace = Stop(*tracer);
  EXPECT_EQ(trace.Edges().at("call>setCommand"), 20000);
  trace.ExpectExactTimes();
  EXPECT_EQ(CountBreakpoints(server.pid()), 0);
  EXPECT_THAT(RunProgram({"redis-cli", "-p", port, "info", "commandstats"}).out,
              testing::HasSubstr("cmdstat_set:calls=20000,"));
}

TEST_F(RealProgramTest, NginxWorkersAreFollowedAcrossAReload) {
  const std::string port = FreePort();
  folder_.Write("nginx.conf", absl::Substitute(R"(
      daemon off; worker_processes 2; pid nginx.pid; events {}
      http {
        access_log off; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t;
        uwsgi_temp_path t; scgi_temp_path t;
        server { listen 127.0.0.1:$0; return 200 "hello"; }
      })",
                                               port));
  const std::string nginx = BUILD_FOLDER "/packages/nginx/usr/sbin/nginx";
  Process tracer(RecordCommand({"-f", "ngx_http_handler", "-f", "ngx_set_environment"},
                               {nginx, "-p", folder_.path(), "-c", "nginx.conf", "-e", "errors"}));
  ASSERT_TRUE(StartsListening(port)) << tracer.ErrorsSoFar();
  const auto fetch_twenty = [&] {
    for (int i = 0; i < 20; ++i) {
      EXPECT_EQ(
          RunProgram({"busybox", "wget", "-Y", "off", "-qO-", "http://127.0.0.1:" + port}).out,
          "hello");
    }
  };
  fetch_twenty();
  const pid_t master = ChildOf(tracer.pid());
  const std::string old_worker = "/proc/" + std::to_string(ChildOf(master));
  kill(master, SIGHUP);
  EXPECT_TRUE(Eventually([&] { return !Exists(old_worker); }));
  fetch_twenty();
  kill(master, SIGQUIT);
  EXPECT_EQ(tracer.Wait().exit_code, 0);
  const TraceContent trace(TracePath());
  EXPECT_EQ(trace.Calls(), (Counts{{"ngx_http_handler", 40}, {"ngx_set_environment", 4}}));
  EXPECT_EQ(trace.profile().gaps.total(), 0);
}

// With every function probed, the output must be that of an untraced run.
class EveryFunctionTest : public TracingTest {
 protected:
  void ExpectUnharmed(const Words& command, size_t least_called) {
    const TraceContent trace = Trace({"--no-events"}, command);
    EXPECT_EQ(traced_.exit_code, 0) << traced_.err;
    EXPECT_NE(traced_.out, "");
    EXPECT_GT(trace.Calls().size(), least_called);
    EXPECT_LT(trace.profile().skipped.size(), trace.profile().functions.size() / 100);
    EXPECT_EQ(trace.profile().losses.uncounted, 0);
  }
};

TEST_F(EveryFunctionTest, DebugPython) {
  const std::string script =
      "try: print(sorted({str(i * i): i for i in range(50)})[::7], 1 / 0)\n"
      "except ArithmeticError as error: print(error, 2 ** 100)";
  ExpectUnharmed({folder_.Copy("/usr/bin/python3d", "python"), "-I", "-S", "-c", script}, 1000);
}

TEST_F(EveryFunctionTest, SqliteLibrary) {
  folder_.Copy("/usr/lib/x86_64-linux-gnu/libsqlite3.so.0", "libsqlite3.so.0");
  const std::string sql =
      "create table t(a primary key, b); insert into t select value, hex(value * 7) from "
      "generate_series(1, 200); select length(b), count(*), avg(a) from t group by 1";
  ExpectUnharmed({"env", "LD_LIBRARY_PATH=" + folder_.path(),
                  folder_.Copy("/usr/bin/sqlite3", "sqlite3"), ":memory:", sql},
                 500);
}

TEST_F(EveryFunctionTest, LargeCppProgram) {
  std::filesystem::create_directory(folder_ / "bin");
  std::filesystem::create_directory_symlink("/usr/share", folder_ / "share");
  ExpectUnharmed({folder_.Copy("/usr/bin/cmake", "bin/cmake"), "-P", folder_.Write("script", R"(
                      string(JSON value ERROR_VARIABLE error GET [[{"a": [1, 2]}]] a 9)
                      string(REGEX REPLACE "[aeiou]" _ text "${error}")
                      execute_process(COMMAND echo "${text}"))")},
                 300);
}

TEST_F(EveryFunctionTest, GoProgram) {
  std::string root = RunProgram({"go", "env", "GOROOT"}).out;
  root.pop_back();
  ExpectUnharmed({folder_.Copy(root + "/bin/gofmt", "gofmt"), root + "/src/sort/search.go"}, 500);
}

}  // namespace
}  // namespace tracer::test
