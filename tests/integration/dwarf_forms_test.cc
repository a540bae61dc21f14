// DWARF that is split, shared or compressed.
#include "absl/strings/str_cat.h"
#include "tests/support/server.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using testing::HasSubstr;

class DwarfFormTest : public TracingTest {
 protected:
  // The script leaves `app`. Its $SOURCES are two units, and the one of interest comes second.
  void Build(const std::string& script) const {
    const Outcome outcome = RunProgram(
        {"sh", "-ec",
         R"(cp "$0"/library.c "$0"/arguments.c "$0"/target.h .; SOURCES="library.c arguments.c"; )" +
             script,
         SOURCE_FOLDER "/tests/targets"},
        folder_.path());
    ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  }

  std::string RecordValues(const Words& before = {}) const {
    const Outcome outcome =
        RunProgram(before + RecordCommand({"--args", "-f", "numbers", "-f", "look_up"}, {"./app"}),
                   folder_.path());
    EXPECT_EQ(outcome.exit_code, 0) << outcome.err;
    return outcome.err;
  }

  void ExpectValuesAndLines(const Words& before = {}) const {
    EXPECT_THAT(RecordValues(before), testing::Not(HasSubstr("DWARF")));
    Json call = Json::parse(Output({"dump", "-f", "numbers"}));
    EXPECT_EQ(call["args"], Json({-3, 65535, -70000, uint64_t{1} << 63, true, "kRed"}));
    EXPECT_EQ(call["result"], -140000);
    const TraceContent trace(TracePath());
    for (const FunctionInfo& function : trace.profile().functions) {
      if (function.name != "numbers") continue;
      EXPECT_THAT(function.source_file, testing::EndsWith("arguments.c"));
      EXPECT_EQ(function.source_line, 15);
    }
  }
};

class SplitDwarfTest : public DwarfFormTest, public testing::WithParamInterface<std::string> {
 protected:
  // The parameter is a compiler and a version, as in "gcc-5". `numbers` becomes static, so that
  // only its lists of locations tell where its arguments are.
  void BuildSplit(const std::string& then) const {
    const std::string compiler = GetParam().substr(0, GetParam().find('-'));
    Build(absl::StrCat("sed -i 's/^KEPT long numbers/static &/' arguments.c; ", compiler,
                       " -O2 -ffunction-sections -gsplit-dwarf -gdwarf-",
                       GetParam().substr(compiler.size() + 1), " -c $SOURCES; cc -o app *.o; ",
                       then));
  }
};

TEST_P(SplitDwarfTest, FilesWhereTheyWereBuilt) {
  BuildSplit("mkdir elsewhere; mv app elsewhere; ln -s elsewhere/app");
  ExpectValuesAndLines();
}

TEST_P(SplitDwarfTest, Package) {
  // binutils packs only DWARF 4.
  BuildSplit(absl::StrCat(GetParam().ends_with("4") ? "dwp" : "llvm-dwp",
                          " -o app.dwp library.dwo arguments.dwo; rm *.dwo"));
  ExpectValuesAndLines();
}

INSTANTIATE_TEST_SUITE_P(, SplitDwarfTest, testing::Values("gcc-4", "gcc-5", "clang-4", "clang-5"),
                         TestName);

TEST_F(DwarfFormTest, SplitFilesBesideAProgramThatWasBuiltElsewhere) {
  Build(R"(gcc -O2 -g -gsplit-dwarf -fdebug-prefix-map="$PWD"=/gone -o app $SOURCES)");
  ExpectValuesAndLines();
}

TEST_F(DwarfFormTest, SplitFileThatIsMissingOrStaleIsNamedAsTheCause) {
  for (const char* change : {"rm arguments.dwo", "cp library.dwo arguments.dwo"}) {
    Build(absl::StrCat("gcc -O2 -g -gsplit-dwarf -c $SOURCES; cc -o app *.o; ", change));
    EXPECT_THAT(RecordValues(), HasSubstr(".dwo files"));
  }
}

TEST_F(DwarfFormTest, CompressedWithZstd) {
  const std::string compress = "objcopy --compress-debug-sections=zstd ";
  for (const std::string& script :
       {"gcc -O2 -g -o app $SOURCES; " + compress + "app",
        "gcc -O2 -g -o app $SOURCES; " + compress +
            "--only-keep-debug app app.debug; objcopy -S --add-gnu-debuglink=app.debug app",
        "gcc -O2 -g -gsplit-dwarf -o app $SOURCES; for f in app *.dwo; do " + compress +
            "$f; done"}) {
    SCOPED_TRACE(script);
    Build(script);
    ExpectValuesAndLines();
  }
}

TEST_F(DwarfFormTest, CommonFileThatCannotBeReadIsNamedAsTheCause) {
  const std::string twins = "gcc -O2 -g -o app $SOURCES; cp app twin; ";
  Build(twins + "dwz -m common app twin; rm common");
  EXPECT_THAT(RecordValues(), HasSubstr("DWARF in common, which is missing"));
  Build(twins + "dwz --dwarf-5 -m common app twin");
  EXPECT_THAT(RecordValues(), HasSubstr("run dwz without --dwarf-5"));
}

TEST_F(DwarfFormTest, CommonFileFromDebuginfod) {
  Build(R"sh(gcc -O2 -g -o app $SOURCES; cp app twin; dwz -m common -M /gone/common app twin
             objcopy --only-keep-debug app app.debug; strip app
             for file in app.debug common; do
               folder=served/buildid/$(readelf -n $file | sed -n 's/.*Build ID: //p')
               mkdir -p $folder; mv $file $folder/debuginfo
             done)sh");
  const std::string port = FreePort();
  const Process server(
      {"busybox", "httpd", "-f", "-p", "127.0.0.1:" + port, "-h", folder_ / "served"});
  ASSERT_TRUE(StartsListening(port));
  ExpectValuesAndLines({"env", "no_proxy=127.0.0.1", "DEBUGINFOD_URLS=http://127.0.0.1:" + port,
                        "DEBUGINFOD_CACHE_PATH=" + folder_ / "cache"});
}

}  // namespace
}  // namespace tracer::test
