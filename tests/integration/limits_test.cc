// Small files that ask for much memory or time are refused, or read, within a cap on both.
#include "base/limits.h"

#include <zstd.h>

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "tests/support/profiles.h"
#include "tests/support/tracing.h"
#include "tracefile/writer.h"

namespace tracer::test {
namespace {

std::string Repeated(absl::string_view text, size_t times) {
  std::string all;
  for (size_t i = 0; i < times; ++i) absl::StrAppend(&all, text);
  return all;
}

class LimitsTest : public TracingTest {
 protected:
  Outcome Capped(const Words& words) const {
    return RunProgram(Words{"prlimit", "--as=700000000", "--cpu=20", TracerPath()} + words,
                      folder_.path());
  }

  void ExpectRefusedReport(const std::string& text, const std::string& limit) const {
    folder_.Write("report.json", text);
    ExpectError(Capped({"diff", "report.json", "report.json"}), 2, {"report.json", limit});
  }

  void ExpectRefusedSession(const std::string& text, const std::string& limit) const {
    ExpectError(Capped({"run", "--dry-run", folder_.Write("job.toml", text)}), 2,
                {"job.toml", limit});
  }

  // A program with one more section, of 20 MB of zeros.
  std::string WithLargeSection(const std::string& section, const Words& compression) const {
    std::filesystem::resize_file(folder_.Write("zeros", ""), 20'000'000);
    RunProgram({"objcopy", "--add-section", section + "=zeros", TargetPath("nested.debug"), "app"},
               folder_.path());
    RunProgram(Words{"objcopy", "app"} + compression, folder_.path());
    return "app";
  }
};

TEST_F(LimitsTest, JsonReports) {
  ExpectRefusedReport(Repeated("[", 1'000'000), "32 levels of nesting");
  ExpectRefusedReport("[" + Repeated("0,", kMostJsonValues) + "0]", "16,000,000 values");
  std::string members = "{";
  for (int i = 0; i < 200'000; ++i) absl::StrAppend(&members, "\"", i, "\":0,");
  ExpectRefusedReport(members + "\"\":0}", "1,000 members");
  std::filesystem::resize_file(folder_ / "report.json", uint64_t{1} << 40);
  ExpectError(Capped({"diff", "report.json", "report.json"}), 2, {"256 MiB"});
  ExpectError(Capped({"diff", "/dev/zero", "/dev/zero"}), 2, {"256 MiB"});
}

TEST_F(LimitsTest, Sessions) {
  const std::string step = "\n[[step]]\nrun = 'a'\n";
  ExpectError(Capped({"run", "--dry-run", "/dev/zero"}), 2, {"256 KiB"});
  ExpectRefusedSession("a = " + Repeated("[", 100'000), "nest");
  ExpectRefusedSession("a = " + Repeated("[", 20) + Repeated("]", 20), "nested deeper");
  ExpectRefusedSession(Repeated("a.", 100'000) + "a = 1", "10,000 dots");
  ExpectRefusedSession(Repeated("a.", kMostSessionDots) + "a = 1", "nested deeper");

  std::string doubling = "[vars]\nv0 = 'ab'\n";
  for (int i = 0; i < 60; ++i)
    absl::StrAppend(&doubling, "v", i + 1, " = '{v", i, "}{v", i, "}'\n");
  ExpectRefusedSession(doubling + step, "128 KiB");

  const auto matrix = [](int axes) {
    std::string text = "[matrix]\n";
    for (int i = 0; i < axes; ++i) absl::StrAppend(&text, "m", i, " = [0,1,2,3,4,5,6,7,8,9]\n");
    return text;
  };
  ExpectRefusedSession(matrix(30) + step, "10000 steps");
  ExpectRefusedSession(matrix(4) + "[vars]\nv = '" + Repeated("x", 100'000) + "'" + step, "64 MiB");
}

TEST_F(LimitsTest, ChunkThatUnpacksToFarMore) {
  const std::vector<char> zeros(200'000'000);
  std::string frame(ZSTD_compressBound(zeros.size()), '\0');
  frame.resize(ZSTD_compress(frame.data(), frame.size(), zeros.data(), zeros.size(), 1));
  const auto size = static_cast<uint32_t>(frame.size());
  const std::array<uint32_t, 3> header = {1, size, ~(1 ^ size)};
  folder_.Write(
      "tracer.trace",
      FileHeader() + std::string(reinterpret_cast<const char*>(&header), sizeof(header)) + frame);
  ExpectError(Capped({"report"}), 2, {"100 times its size"});
}

TEST_F(LimitsTest, VeryRegularTraceOfOurOwnStillOpens) {
  Profile profile = EmptyProfile();
  profile.run.notes = {Repeated("a", 5'000'000)};
  folder_.Write("tracer.trace", EncodeTotals(profile).value());
  EXPECT_EQ(TraceContent(TracePath()).profile().run.notes, profile.run.notes);
}

TEST_F(LimitsTest, CallTreeBeyondTheDepthLimitKeepsItsTotals) {
  constexpr uint64_t kDepth = 3 * kMostContextDepth;
  Profile profile = EmptyProfile();
  ContextId context = kRootContext;
  for (uint64_t below = kDepth; below > 0; --below) {
    context = AddCallee(profile, context, "f", Timed(1, below * kMillisecond, kMillisecond));
  }
  folder_.Write("tracer.trace", EncodeTotals(profile).value());
  EXPECT_EQ(TraceContent(TracePath()).Calls(), (Counts{{"f", kDepth}}));
  for (const std::string format : {"html", "flamegraph", "folded", "pprof", "callgrind"}) {
    const Outcome outcome = Capped({"export", "--format", format, "-o", "/dev/null"});
    EXPECT_EQ(outcome.exit_code, 0) << format << outcome.err;
  }
  for (const std::string format : {"text", "json", "csv"}) {
    const Outcome outcome =
        Capped({"report", "--view=tree", "--format", format, "-o", "/dev/null"});
    EXPECT_EQ(outcome.exit_code, 0) << format << outcome.err;
  }
}

TEST_F(LimitsTest, ElfSectionsThatUnpackToFarMore) {
  for (const std::string format : {"zlib-gabi", "zlib-gnu"}) {
    const Words compression = {"--compress-debug-sections=" + format};
    ExpectError(Capped({"list", WithLargeSection(".debug_macro", compression)}), 2,
                {"100 times its size", "strip"});
    RunProgram(Words{"objcopy", TargetPath("nested.debug"), "usual"} + compression, folder_.path());
    EXPECT_EQ(Capped({"list", "usual"}).exit_code, 0) << format;
  }
}

TEST_F(LimitsTest, MiniDebugInfoThatUnpacksToFarMoreIsPassedOver) {
  const auto names_with = [this](const std::string& symbols) {
    RunProgram({"sh", "-c",
                R"(xz -0 <"$0" >mini && objcopy --add-section .gnu_debugdata=mini "$1" mini-app)",
                symbols, TargetPath("nested.stripped")},
               folder_.path());
    return Capped({"list", "-f", "*", "-m", "mini-app", "mini-app"}).out;
  };
  EXPECT_THAT(names_with(TargetPath("nested.debug")), testing::HasSubstr("middle"));
  const std::string names = names_with(WithLargeSection(".padding", {}));
  EXPECT_THAT(names, testing::HasSubstr("sub_"));
  EXPECT_THAT(names, testing::Not(testing::HasSubstr("middle")));
}

TEST_F(LimitsTest, CodeThatAListedFileBringsIntoTheLoaderCanChangeNothing) {
  const Words list = {TracerPath(), "list", "-f", "getenv", TargetPath("nested.audited")};
  const std::string kept = folder_.Write("kept", "text");
  EXPECT_THAT(RunProgram(list, folder_.path()).out, testing::HasSubstr("libc.so.6"));
  EXPECT_FALSE(Exists(folder_ / "created"));
  EXPECT_EQ(ContentOf(kept), "text");
  EXPECT_THAT(
      RunProgram(Words{"env", "--ignore-signal=ALRM", "AUDITOR_HANGS=1"} + list, folder_.path())
          .err,
      testing::HasSubstr("did not list them within 10 s"));
}

TEST_F(LimitsTest, NameThatDoublesAtEachStepStaysMangled) {
  // f(P<A, A>, P<P<A, A>, P<A, A>>, ...): each parameter names the one before it twice.
  std::string name = "_Z1f1PI1AS0_E";
  for (const char previous : absl::string_view("123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")) {
    const std::string reference = absl::StrCat("S", std::string(1, previous), "_");
    absl::StrAppend(&name, "S_I", reference, reference, "E");
  }
  RunProgram({"objcopy", "--redefine-sym", "leaf=" + name, TargetPath("nested.debug"), "app"},
             folder_.path());
  const Outcome outcome = Capped({"list", "--format=json", "app"});
  EXPECT_EQ(outcome.exit_code, 0) << outcome.err;
  EXPECT_THAT(outcome.out, testing::HasSubstr(R"("name": ")" + name));
}

}  // namespace
}  // namespace tracer::test
