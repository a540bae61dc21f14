// Whatever a target does, and for however long, the memory and descriptors of `tracer` level off.
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "analysis/run_files.h"
#include "base/limits.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

class MemoryTest : public TracingTest {
 protected:
  std::unique_ptr<Process> StartRotating(const Words& options) const {
    std::filesystem::create_directory(folder_ / "files");
    return StartPuppet(RecordCommand(options + Words{"--rotate-time=100ms", "--rotate-keep=2", "-o",
                                                     folder_ / "files/svc.trace"},
                                     {TargetPath("puppet")}));
  }

  // Until a file has been written from start to end.
  void WaitForRotations() const {
    for (int i = 0; i < 3; ++i) {
      const std::string newest = FilesOfRuns(folder_ / "files").value().back();
      ASSERT_TRUE(
          Eventually([&] { return FilesOfRuns(folder_ / "files").value().back() != newest; }));
    }
  }

  // What it has allocated and touched; the kernel's tables and mapped files are left out.
  static uint64_t AnonymousBytes(const Process& process) {
    const std::string status = ContentOf(absl::StrCat("/proc/", process.pid(), "/status"));
    return std::stoull(status.substr(status.find("RssAnon:") + sizeof("RssAnon:"))) * 1024;
  }
};

TEST_F(MemoryTest, ThreadsThatHaveEndedAreForgotten) {
  // The first sample in the C library loads its debug information, at a moment nobody can choose.
  const auto tracer = StartRotating({"-f", "work", "--sample-rate=0"});
  const auto bytes_after = [&](int thousands) {
    for (int i = 0; i < thousands; i += 3) Order(*tracer, "threads");
    WaitForRotations();
    return AnonymousBytes(*tracer);
  };
  const uint64_t early = bytes_after(15);
  EXPECT_LT(bytes_after(60), early + 2 * kMebibyte);
  tracer->CloseInput();
  EXPECT_EQ(tracer->Wait().exit_code, 0);
  EXPECT_LE(TraceContent(FilesOfRuns(folder_ / "files").value().back()).profile().threads.size(),
            1);
}

TEST_F(MemoryTest, ModulesThatAreGoneOrManyAreClosed) {
  const auto tracer = StartRotating({"-f", "library_helper", "-f", "work"});
  const int at_first = CountDescriptors(tracer->pid());
  const auto load = [&](const std::string& name) {
    for (const std::string& order :
         Words{folder_.Copy(TargetPath("libsample.so"), name), "call", "unload"})
      Order(*tracer, order);
  };
  for (int i = 0; i < 10; ++i) {
    load("gone.so");
    std::filesystem::remove(folder_ / "gone.so");
  }
  EXPECT_TRUE(Eventually([&] { return CountDescriptors(tracer->pid()) <= at_first + 1; }));
  constexpr int kIdleModulesKept = 64;
  for (int i = 0; i < kIdleModulesKept + 20; ++i) load(absl::StrCat("plugin", i, ".so"));
  EXPECT_TRUE(Eventually(
      [&] { return CountDescriptors(tracer->pid()) <= at_first + 1 + kIdleModulesKept; }));
  tracer->CloseInput();
  EXPECT_EQ(tracer->Wait().exit_code, 0);
}

TEST_F(MemoryTest, CopiesOfADeletedFileShareItsFunctions) {
  const auto tracer = StartPuppet(RecordCommand({"-f", "library_helper"}, {TargetPath("puppet")}));
  for (int i = 0; i < 10; ++i) {
    const std::string copy = folder_.Copy(TargetPath("libsample.so"), absl::StrCat(i, ".so"));
    for (const std::string& order : Words{copy, "call", "unload"}) Order(*tracer, order);
    std::filesystem::remove(copy);
  }
  tracer->CloseInput();
  EXPECT_EQ(tracer->Wait().exit_code, 0);
  EXPECT_EQ(TraceContent(TracePath()).Of("library_helper").calls, 70);
}

TEST_F(MemoryTest, ClosedModuleKeepsItsCallsAndLines) {
  const std::string program = folder_.Copy(TargetPath("nested.debug"), "app");
  Process tracer(RecordCommand({"-f", "middle"}, {"sh", "-c", "./app; read line; ./app"}),
                 folder_.path());
  ASSERT_TRUE(Eventually(
      [&] { return Exists(TracePath()) && tracer.OutputSoFar() == RunProgram({program}).out; }));
  std::filesystem::rename(folder_.Copy(TargetPath("nested.debug"), "next"), program);
  EXPECT_TRUE(Eventually([&] { return !HasOpen(tracer.pid(), program); }));
  tracer.Type("\n");
  EXPECT_EQ(tracer.Wait().exit_code, 0);
  const TraceContent trace(TracePath());
  EXPECT_EQ(trace.Calls(), (Counts{{"middle", 100}}));
  for (const FunctionInfo& function : trace.profile().functions)
    EXPECT_TRUE(function.unprobed || function.source_file.ends_with("nested.c"));
}

TEST_F(MemoryTest, CommandThatFloodsStandardErrorUnderTrendOrCompare) {
  // A gigabyte with no line break, and then the line that the error should quote.
  const std::string flood =
      absl::StrCat(TargetPath("nested.gcc-O2"),
                   R"(; head -c 1G /dev/zero >&2; printf '\nlast %s\n' words >&2; exit 3)");
  for (const Words& command :
       {Words{"trend", "--vary=n=1,2,3", "-f", "main", "--", "sh", "-c", flood, "{n}"},
        Words{"compare", "-f", "main", "--base", flood, "--target", flood}}) {
    const Outcome outcome = Tracer(command);
    EXPECT_THAT(outcome.err, testing::HasSubstr("last words")) << command[0];
    EXPECT_LT(outcome.peak_memory_bytes, 256 * kMebibyte) << command[0];
  }
}

}  // namespace
}  // namespace tracer::test
