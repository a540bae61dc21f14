// Each mistake gets one line with its cause and remedy, and costs the user nothing.
#include <sys/stat.h>

#include <filesystem>

#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using testing::HasSubstr;

class BadInputTest : public TracingTest {
 protected:
  void ExpectFailedStart(const Words& command, int exit_code, const Words& parts) {
    folder_.Write("tracer.trace", "precious");
    const Outcome outcome = RunProgram(command, folder_.path());
    ExpectError(outcome, exit_code, parts);
    EXPECT_EQ(outcome.out, "") << "the target ran";
    EXPECT_EQ(ContentOf(TracePath()), "precious");
  }

  // Runs a script with mounts of its own, in the test's folder. "$@" is `command`.
  static Words WithOwnMounts(const std::string& script, const Words& command) {
    return Words{"unshare", "--mount", "sh", "-c", script, "sh"} + command;
  }

  const Words nested_ = {TargetPath("nested.gcc-O2")};
};

TEST_F(BadInputTest, NoPrivileges) {
  ExpectFailedStart(AsNobody({folder_.Copy(TracerPath(), "tracer"), "/bin/true"}), 125,
                    {"needs root", "sudo"});
}

TEST_F(BadInputTest, NoKernelTypes) {
  ExpectFailedStart(WithOwnMounts(R"(mount -t tmpfs none /sys/kernel/btf && exec "$@")",
                                  RecordCommand({}, nested_)),
                    125, {"BTF", "CONFIG_DEBUG_INFO_BTF"});
}

TEST_F(BadInputTest, ScriptThatRunsNoProgram) {
  const std::string script = folder_.Write("run.sh", "#!/bin/sh\n:\n");
  chmod(script.c_str(), 0755);
  ExpectFailedStart(RecordCommand({}, {script}), 125, {"only shells and wrappers", "add -m "});
}

TEST_F(BadInputTest, ThirtyTwoBitProgram) {
  ExpectFailedStart(RecordCommand({}, {TargetPath("exit32")}), 125, {"32-bit", "64-bit build"});
}

TEST_F(BadInputTest, StrippedProgramWithNoUnwindTable) {
  const std::string bare = folder_ / "bare";
  RunProgram({"objcopy", "-R", ".eh_frame*", TargetPath("nested.stripped"), bare});
  ExpectFailedStart(RecordCommand({}, {bare}), 125, {"stripped", "unstripped"});
}

TEST_F(BadInputTest, NothingToAttachTo) {
  ExpectFailedStart(RecordCommand({"-p", "4194304"}, {}), 125, {"no process 4194304", "pgrep"});
  ExpectFailedStart(RecordCommand({"-p", "redis"}, {}), 125, {"'redis' is not an id"});
  ExpectFailedStart(RecordCommand({"--unit", "no-such"}, {}), 125,
                    {"no unit called no-such.service"});
  ExpectFailedStart(RecordCommand({"--cgroup", "no/such"}, {}), 125, {"no cgroup no/such"});
  ExpectFailedStart(RecordCommand({"-a"}, {}), 125, {"-m PATH"});
  ExpectFailedStart(RecordCommand({"-a", "-m", "lib*"}, {}), 125, {"the path of a file"});
  ExpectFailedStart(RecordCommand({"-p", "4194304"}, nested_), 125, {"only one of"});
  // Inside a PID namespace there is no kernel thread to be seen.
  if (ContentOf("/proc/2/comm") == "kthreadd\n") {
    ExpectError(RunProgram({TracerPath(), "list", "-p", "2"}), 2, {"kernel thread"});
  }
}

TEST_F(BadInputTest, SystemWideCLibraryNeedsForce) {
  for (const char* library : {"/lib/x86_64-linux-gnu/libc.so.6", "/lib64/ld-linux-x86-64.so.2"}) {
    const TempFolder copies;
    ExpectFailedStart(RecordCommand({"-a", "-m", copies.Copy(library, "renamed")}, {}), 125,
                      {"nearly every process", "--force"});
  }
}

TEST_F(BadInputTest, CommandThatCannotRun) {
  ExpectFailedStart(RecordCommand({}, {"./missing"}), 127, {"./missing", "No such file"});
  ExpectFailedStart(RecordCommand({}, {folder_.Write("text", "x")}), 126, {"Permission denied"});
  ExpectFailedStart(RecordCommand({}, {"text"}), 127, {"write ./text"});
}

TEST_F(BadInputTest, MissingLibrary) {
  const Outcome outcome = Record({}, {folder_.Copy(TargetPath("uses_library.gcc-O2"), "alone")});
  EXPECT_EQ(outcome.exit_code, 127);
  EXPECT_THAT(outcome.err, HasSubstr("libsample.so"));
  EXPECT_FALSE(Exists(TracePath()));
}

TEST_F(BadInputTest, BadOptions) {
  ExpectFailedStart(RecordCommand({"--evry", "3"}, nested_), 125, {"did you mean --every?"});
  ExpectFailedStart(RecordCommand({"--every", "0"}, nested_), 125, {"--every", "from 1"});
  ExpectFailedStart(RecordCommand({"-d", "5"}, nested_), 125, {"--duration", "unit"});
  ExpectFailedStart(RecordCommand({"--returns", "x"}, nested_), 125, {"auto, ret, uretprobe"});
  ExpectFailedStart(RecordCommand({}, {}), 125, {"no command"});
}

TEST_F(BadInputTest, UnmatchedPatternFailsAtOnceWhenStrict) {
  ExpectFailedStart(RecordCommand({"--strict", "-f", "main", "-f", "midle"}, nested_), 125,
                    {"-f 'midle' matches no function; did you mean middle"});
}

TEST_F(BadInputTest, UnmatchedPatternWarnsFirstAndFailsLast) {
  folder_.Write("tracer.trace", "precious");
  const Outcome alone = Record({"-f", "midle"}, nested_);
  EXPECT_EQ(alone.exit_code, 125);
  EXPECT_EQ(alone.out, "151\n");
  EXPECT_THAT(alone.err, testing::StartsWith("tracer: warning: -f 'midle'"));
  EXPECT_EQ(ContentOf(TracePath()), "precious");

  EXPECT_EQ(Record({"-f", "midle", "-f", "leaf"}, nested_).exit_code, 125);
  EXPECT_EQ(TraceContent(TracePath()).Calls(), (Counts{{"leaf", 150}}));
}

TEST_F(BadInputTest, OutputThatCannotBeWritten) {
  ExpectFailedStart(RecordCommand({"-o", "no/folder"}, nested_), 125,
                    {"no/folder", "another path"});
  ExpectFailedStart(RecordCommand({"-o", "/dev/full"}, nested_), 125,
                    {"No space left", "free some"});
  ExpectFailedStart(RecordCommand({"--ready-file", "no/folder"}, nested_), 125, {"no/folder"});
  ExpectFailedStart(RecordCommand({"--ready-file", "./tracer.trace"}, nested_), 125, {"replace"});
  ExpectFailedStart(RecordCommand({"-o", "-"}, nested_), 125, {"give a file name"});
  ExpectFailedStart(RecordCommand({"-o", folder_.Copy(nested_[0], "app")}, nested_), 125,
                    {"is a program"});
  mkfifo((folder_ / "pipe").c_str(), 0600);
  ExpectFailedStart(RecordCommand({"-o", "pipe"}, nested_), 125, {"cannot write pipe"});
  std::filesystem::create_symlink(TracePath(), folder_ / "link");
  ExpectFailedStart(RecordCommand({"-o", "link"}, nested_), 125, {"symbolic link"});
}

TEST_F(BadInputTest, DiskFullAtTheStartKeepsTheOldTrace) {
  const Outcome outcome = RunProgram(
      WithOwnMounts(
          R"(mkdir disk && mount -t tmpfs -o size=4k none disk && echo precious > disk/t &&
                       { "$@"; status=$?; cat disk/t; ls -A disk; exit $status; })",
          RecordCommand({"-o", "disk/t"}, nested_)),
      folder_.path());
  ExpectError(outcome, 125, {"No space left", "free some space"});
  EXPECT_EQ(outcome.out, "precious\nt\n");
}

TEST_F(BadInputTest, DiskThatFillsUpKeepsTheTargetAndAllTotals) {
  const Words command = {TargetPath("busy.gcc-O2"), "1", "200000"};
  const Outcome outcome =
      RunProgram(WithOwnMounts(R"(mkdir disk && mount -t tmpfs -o size=64k none disk &&
                       { "$@"; status=$?; cp disk/t tracer.trace; exit $status; })",
                               RecordCommand({"-q", "-o", "disk/t"}, command)),
                 folder_.path());
  ExpectError(outcome, 125, {"No space left", "all totals", "--no-events"});
  EXPECT_EQ(outcome.out, RunProgram(command).out);
  const TraceContent trace(TracePath());
  EXPECT_EQ(trace.Of("step").timed_calls, 200000);
  EXPECT_LT(trace.calls().size(), 200000);
}

TEST_F(BadInputTest, TraceFilesThatCannotBeRead) {
  ASSERT_EQ(Record({}, nested_).exit_code, 0);
  const std::string good = ContentOf(TracePath());
  const auto changed = [&](size_t offset) {
    std::string bytes = good;
    bytes[offset] ^= 0x10;
    return folder_.Write("changed", bytes);
  };
  for (const char* command : {"report", "dump"}) {
    const auto read = [command](const std::string& path) {
      return RunProgram({TracerPath(), command, path});
    };
    ExpectError(read(folder_ / "missing"), 2, {"No such file", "record one"});
    ExpectError(read(folder_.Write("empty", "")), 2, {"not a trace file"});
    ExpectError(read(changed(8)), 2, {"format version 17", "newer tracer"});
    const Outcome damaged = read(changed(good.size() - 10));
    ExpectError(damaged, 2, {"is damaged", "record it again"});
    EXPECT_THAT(damaged.out, HasSubstr("middle")) << "what precedes the damage is still shown";
  }
}

}  // namespace
}  // namespace tracer::test
