// Finding the code that runs, and its names.
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "tests/support/modules.h"
#include "tests/support/server.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using testing::HasSubstr;

class DebugFileTest : public TracingTest {
 protected:
  // Leaves `app` and `app.debug` in the folder, and then runs `more` there.
  void Split(const std::string& target, const std::string& more = "") const {
    const Outcome outcome = RunProgram(
        {"sh", "-ec", R"(objcopy --only-keep-debug "$0" app.debug; objcopy -S "$0" app; )" + more,
         TargetPath(target)},
        folder_.path());
    ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  }

  void ExpectNames(const Words& before, const Words& options, uint32_t line_of_middle) {
    const Outcome outcome = RunProgram(before + RecordCommand(options, {"./app"}), folder_.path());
    ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
    const TraceContent trace(TracePath());
    EXPECT_EQ(trace.Edges().at("middle>leaf"), 150);
    EXPECT_EQ(trace.profile().modules[0].path, folder_ / "app");
    const auto middle = std::ranges::find(trace.profile().functions, "middle", &FunctionInfo::name);
    EXPECT_EQ(middle->source_line, line_of_middle);
    EXPECT_EQ(middle->source_file.ends_with("nested.c"), line_of_middle > 0);
  }

  static constexpr uint32_t kLineOfMiddle = 11;
  const std::string build_id_ = OpenTarget("nested.debug")->file().BuildId();
};

TEST_F(DebugFileTest, DebuglinkByBuildIdOrChecksum) {
  for (const char* target : {"nested.debug", "nested.clang-debug", "nested.no-id"}) {
    Split(target,
          "objcopy --add-gnu-debuglink=app.debug app; mkdir -p .debug; mv app.debug .debug");
    ExpectNames({}, {}, kLineOfMiddle);
  }
  EXPECT_THAT(RunProgram({TracerPath(), "report", TracePath()}).out, HasSubstr("nested.c:11"));
  EXPECT_THAT(RunProgram({TracerPath(), "list", folder_ / "app"}).out, HasSubstr("nested.c:11"));
}

TEST_F(DebugFileTest, BuildIdFolder) {
  const std::string folder = "debug/.build-id/" + build_id_.substr(0, 2);
  Split("nested.debug", absl::StrCat("mkdir -p ", folder, "; mv app.debug ", folder, "/",
                                     build_id_.substr(2), ".debug"));
  ExpectNames(
      {"unshare", "--mount", "sh", "-c", R"(mount --bind debug /usr/lib/debug && exec "$@")", "sh"},
      {}, kLineOfMiddle);
}

TEST_F(DebugFileTest, GivenByOption) {
  Split("nested.debug");
  ExpectNames({}, {"--debug-file", "app.debug"}, kLineOfMiddle);
}

TEST_F(DebugFileTest, MiniDebugInfo) {
  Split("nested.debug",
        "objcopy -g --keep-file-symbols app.debug; xz app.debug; "
        "objcopy --add-section .gnu_debugdata=app.debug.xz app");
  ExpectNames({}, {}, 0);
}

TEST_F(DebugFileTest, Debuginfod) {
  const std::string folder = "served/buildid/" + build_id_;
  Split("nested.debug", absl::StrCat("mkdir -p ", folder, "; mv app.debug ", folder, "/debuginfo"));
  const std::string port = FreePort();
  const Process server(
      {"busybox", "httpd", "-f", "-p", "127.0.0.1:" + port, "-h", folder_ / "served"});
  ASSERT_TRUE(StartsListening(port));
  ExpectNames({"env", "no_proxy=127.0.0.1", "DEBUGINFOD_URLS=http://127.0.0.1:" + port,
               "DEBUGINFOD_CACHE_PATH=" + folder_ / "cache"},
              {}, kLineOfMiddle);
}

TEST_F(DebugFileTest, FileFromAnotherBuildIsRefused) {
  for (const char* target : {"nested.debug", "nested.no-id"}) {
    Split(target, absl::StrCat("objcopy --add-gnu-debuglink=app.debug app; cp ",
                               TargetPath("nested.clang-debug"), " app.debug"));
    EXPECT_FALSE(Trace({}, {"./app"}).Calls().contains("leaf"));
    EXPECT_THAT(traced_.err, HasSubstr("app.debug is not used, since it is from another build"));
    const Outcome given = Record({"--debug-file", "app.debug"}, {"./app"});
    EXPECT_EQ(given.exit_code, 125);
    EXPECT_THAT(given.err, HasSubstr("--debug-file app.debug does not match"));
  }
}

TEST_F(DebugFileTest, WithNoneTheUnwindTableGivesUnnamedFunctions) {
  Split("nested.debug");
  const auto module = OpenTarget("nested.debug");
  const auto name_for = [&](const char* name) {
    return absl::StrCat("sub_", absl::Hex(module->symbols().FindFunction(name)->range.start));
  };
  EXPECT_EQ(Trace({}, {"./app"}).Edges().at(name_for("middle") + ">" + name_for("leaf")), 150);
  EXPECT_THAT(traced_.err, HasSubstr("app is stripped"));
  EXPECT_THAT(traced_.err, HasSubstr("--debug-file"));
  EXPECT_EQ(Trace({"-f", name_for("outer")}, {"./app"}).Calls(), (Counts{{name_for("outer"), 10}}));
}

using FindingCodeTest = TracingTest;

TEST_F(FindingCodeTest, BothVersionsOfASymbolAndTheImplementationOfAnIfunc) {
  const TraceContent trace = Trace({"-f", "answer", "-f", "twice", "-f", "memcpy", "-f", "copier"},
                                   {TargetPath("uses_versions")});
  EXPECT_THAT(trace.Calls(),
              testing::IsSupersetOf(Counts{{"answer@V1", 3}, {"answer@@V2", 5}, {"twice", 9}}));
  uint64_t copies = 0;
  for (const auto& [edge, calls] : trace.Edges())
    copies += edge.starts_with("copier>memcpy") ? calls : 0;
  EXPECT_EQ(copies, 50);
}

TEST_F(FindingCodeTest, ReplacedAndDeletedFilesAreTracedAsTheyRun) {
  const std::string program = folder_.Copy(TargetPath("puppet"), "app");
  const std::string library = folder_.Copy(TargetPath("libsample.so"), "libgone.so");
  const auto puppet = StartPuppet({program, library});
  std::filesystem::rename(folder_.Copy(TargetPath("nested.gcc-O2"), "new"), program);
  std::filesystem::remove(library);
  const auto tracer = Attach(PidOption(puppet->pid()) + Words{"-x", "read_byte", "-x", "obey*"});
  Order(*puppet, "work");
  Order(*puppet, "call");
  const TraceContent trace = Stop(*tracer);
  EXPECT_THAT(trace.Calls(), testing::IsSupersetOf(Counts{{"work", 100}, {"library_function", 7}}));
  EXPECT_EQ(trace.profile().modules[0].path, program);
}

class ContainerTest : public TracingTest {
 protected:
  ContainerTest() {
    for (const char* name : {"image", "empty", "one", "two"})
      std::filesystem::create_directory(folder_ / name);
    folder_.Copy(TargetPath("puppet.static"), "image/app");
    folder_.Copy(TargetPath("libsample.so"), "image/lib.so");
  }

  // With mounts and pids of its own, and the image as an overlay at both `one` and `two`.
  Words Contained(const Words& command) const {
    return Words{
               "unshare",
               "--mount-proc",
               "--pid",
               "--kill-child",
               "sh",
               "-ec",
               R"(cd "$0"; for at in one two; do mount -t overlay -o lowerdir=image:empty none $at; done; exec "$@")",
               folder_.path()} +
           command;
  }
};

TEST_F(ContainerTest, FromOutsideByPid) {
  const auto first = StartPuppet(Contained({"chroot", "one", "/app"}));
  const auto second = StartPuppet(Contained({"chroot", "two", "/app"}));
  const pid_t pid = ChildOf(first->pid());
  const auto tracer =
      Attach(PidOption(pid) + PidOption(ChildOf(second->pid())) + Words{"-f", "work"});
  Order(*first, "work");
  Order(*second, "work");
  const TraceContent trace = Stop(*tracer);
  EXPECT_EQ(trace.Of("work").calls, 200) << "one function, through two overlays";
  EXPECT_EQ(trace.profile().threads[0].pid, pid);
}

TEST_F(ContainerTest, FollowedIntoItWithOneFileThroughTwoOverlays) {
  const TraceContent trace =
      Trace({"-f", "work", "-f", "library_helper"},
            Contained({TargetPath("puppet"), "one/lib.so", "call", "two/lib.so", "call", "fork"}));
  EXPECT_EQ(trace.Calls(), (Counts{{"work", 10}, {"library_helper", 14}}));
  trace.ExpectExactTimes();
}

TEST_F(ContainerTest, TracerInside) {
  const Outcome outcome =
      RunProgram(Contained(RecordCommand({"-f", "work"}, {"one/app", "work", "fork"})));
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  const TraceContent trace(TracePath());
  EXPECT_EQ(trace.Of("work").calls, 110);
  EXPECT_EQ(trace.profile().threads[0].pid, trace.profile().run.pids[0]);
}

}  // namespace
}  // namespace tracer::test
