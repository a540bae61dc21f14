// Programs from other compilers, linkers and C libraries, and from other places than the usual.
#include <filesystem>
#include <set>

#include "absl/strings/match.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

constexpr const char* kGlibcLoader = "/lib64/ld-linux-x86-64.so.2";
constexpr const char* kMuslLoader = "/lib/ld-musl-x86_64.so.1";

const Counts kCallsWithLibrary = {{"main", 1},
                                  {"forward", 7},
                                  {"library_constructor", 1},
                                  {"library_function", 7},
                                  {"library_helper", 7}};

class ToolchainTest : public TracingTest {
 protected:
  void Shell(const std::string& script, const Words& arguments = {}) const {
    const Outcome outcome =
        RunProgram(Words{"sh", "-ec", script, "sh"} + arguments, folder_.path());
    ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  }

  // One member of each function that the command shows.
  std::multiset<std::string> Each(const char* member, const Words& command) const {
    std::multiset<std::string> values;
    const Json output = JsonOutput(command);
    for (const Json& function : output["functions"])
      values.insert(function[member].get<std::string>());
    return values;
  }

  static std::set<std::string> ProbedModules(const TraceContent& trace) {
    std::set<std::string> names;
    for (const FunctionInfo& function : trace.profile().functions) {
      if (!function.unprobed)
        names.insert(
            std::filesystem::path(trace.profile().modules[function.module].path).filename());
    }
    return names;
  }

  static void ExpectArmedInTime(const TraceContent& trace) {
    const ArmingGaps& gaps = trace.profile().gaps;
    EXPECT_EQ(gaps.processes + gaps.execs + gaps.library_changes, 0);
  }
};

// The parameter is a target, which may need one of the compilers from conda-forge.
class ToolchainTargetTest : public ToolchainTest, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    ToolchainTest::SetUp();
    if (Exists(target_)) return;
    ASSERT_EQ(std::getenv("CI"), nullptr) << target_;
    GTEST_SKIP() << "its compiler needs micromamba; scripts/test then installs it";
  }

  const std::string target_ = TargetPath(GetParam());
};

using GoBuildTest = ToolchainTargetTest;

TEST_P(GoBuildTest, GoroutinesKeepTheirOwnFramesAsStacksMove) {
  const TraceContent trace = Trace({"-f", "main.*"}, {target_});
  EXPECT_THAT(trace.Edges(), testing::IsSupersetOf(Counts{{"main.run>main.descend", 80},
                                                          {"main.descend>main.descend", 80 * 99},
                                                          {"main.descend>main.nap", 80},
                                                          {"main.run>main.survive", 80},
                                                          {"main.survive>main.fail", 80}}));
  EXPECT_EQ(trace.Of("main.run").calls, 16);
  EXPECT_GE(trace.InclusiveNs("main.nap"), 80 * 5 * kMillisecond);
  EXPECT_EQ(trace.Calls().contains("main.cold"), absl::StrContains(GetParam(), "cgo"));
}

TEST_P(GoBuildTest, ProbesOnTheCodeThatMovesStacksDoNoHarm) {
  const TraceContent trace =
      Trace({"-f", "main.descend", "-f", "runtime.*stack*", "-f", "runtime.go*", "-f",
             "runtime.mcall*", "-f", "runtime.schedule"},
            {target_, "1"});
  EXPECT_EQ(trace.Of("main.descend").calls, 1600);
  EXPECT_GE(trace.Of("runtime.copystack").calls, 16);
}

INSTANTIATE_TEST_SUITE_P(, GoBuildTest,
                         testing::Values("goroutines.newest", "goroutines.newest-stripped",
                                         "goroutines.cgo-pie", "goroutines.cgo-lld"),
                         TestName);

using RustManglingTest = ToolchainTargetTest;

TEST_P(RustManglingTest, PatternsMatchTheSameFunctions) {
  const std::map<std::string, size_t> matches = {
      {"rust_names::shapes::plain", 1},
      {"rust_names::shapes::widen", 2},
      {"rust_names::shapes::Square::side", 1},
      {"rust_names::shapes::Square::*", 2},
      {"rust_names::shapes::Pair::sum", 1},
      {"rust_names::shapes::Area::doubled", 1},
      {"rust_names::shapes::with_closure::{{closure}}", 1},
      {"rust_names::shapes::*", 9},
      {"rust_names::elsewhere::*", 1},
      {"rust_names::elsewhere::<impl rust_names::shapes::Square>::perimeter", 1},
      {"<rust_names::shapes::Pair as rust_names::shapes::Area>::area", 1},
      {"<* as rust_names::shapes::Area>::area", 3},
      {"<rust_names::shapes::* as rust_names::elsewhere::*", 1}};
  // The unused twin of a closure, and Rust's own start, are left out.
  const Words others = {"-x", "*shim*", "-x", "std::*"};
  Trace(Words{"-f", "*rust_names::*"} + others, {target_});
  for (const auto& [pattern, count] : matches) {
    EXPECT_EQ(Each("name", {"report", "--format=json", "-f", pattern}).size(), count) << pattern;
    EXPECT_EQ(Each("name", Words{"list", "--format=json", "-f", pattern, target_} + others).size(),
              count)
        << pattern;
  }
  uint64_t calls = 0;
  for (const auto& [name, count] : Trace({"-f", "rust_names::shapes::*"}, {target_}).Calls())
    calls += count;
  EXPECT_EQ(calls, 100) << "ten rounds, with the closure twice in each";
}

INSTANTIATE_TEST_SUITE_P(, RustManglingTest, testing::Values("rust_names.legacy", "rust_names.v0"),
                         TestName);

TEST_F(ToolchainTest, ProgramIsRunByItsLoader) {
  const std::string program = folder_.Copy(TargetPath("uses_library.gcc-O2"), "app");
  const std::string musl = TargetPath("uses_library.musl");
  const std::string copy = folder_.Copy(kGlibcLoader, "renamed");
  for (const Words& command : {Words{kGlibcLoader, TargetPath("uses_library.gcc-O2")},
                               {copy, "--library-path", TargetPath(""), "--inhibit-cache", "./app"},
                               {"env", kGlibcLoader, "--library-path", TargetPath(""), program},
                               {kMuslLoader, "--library-path", TargetPath(""), "--", musl}}) {
    SCOPED_TRACE(testing::PrintToString(command));
    const TraceContent trace = Trace({}, command);
    EXPECT_EQ(trace.Calls(), kCallsWithLibrary);
    trace.ExpectExactTimes();
    ExpectArmedInTime(trace);
  }
}

TEST_F(ToolchainTest, LoaderRunsAStaticProgramOrAShellOrNothing) {
  EXPECT_EQ(Trace({"-f", "leaf"}, {kGlibcLoader, TargetPath("nested.static")}).Of("leaf").calls,
            150);
  EXPECT_EQ(ProbedModules(Trace({}, {kGlibcLoader, "/bin/sh", "-c", TargetPath("nested.gcc-O2")})),
            std::set<std::string>{"nested.gcc-O2"});
  const Outcome nothing = Record({}, {kGlibcLoader, "--version"});
  EXPECT_EQ(nothing.exit_code, 125);
  EXPECT_THAT(nothing.err, HasSubstr("the loader ran no program"));
}

TEST_F(ToolchainTest, AttachingToAProgramThatItsLoaderRuns) {
  const auto puppet = StartPuppet({kGlibcLoader, TargetPath("puppet")});
  EXPECT_THAT(Each("name", Words{"list", "--format=json"} + PidOption(puppet->pid())),
              Contains("work"));
  const auto tracer = Attach(PidOption(puppet->pid()));
  Order(*puppet, "work");
  const TraceContent trace = Stop(*tracer);
  EXPECT_EQ(trace.Of("work").calls, 100);
  EXPECT_EQ(ProbedModules(trace), std::set<std::string>{"puppet"});
}

TEST_F(ToolchainTest, ModuleIsNamedByAnyPathToIt) {
  Shell(R"(mkdir build; cp "$1" build/app; ln -s build linked; ln -s build/app alias)",
        {TargetPath("nested.gcc-O2")});
  for (const std::string& path :
       Words{"./build/app", "build/../build//app", "linked/app", "alias", "./linked/a*",
             folder_ / "alias", folder_ / "linked/../build/app"}) {
    SCOPED_TRACE(path);
    EXPECT_EQ(Trace({"-m", path}, {"./build/app"}).Of("leaf").calls, 150);
    EXPECT_THAT(Each("name", {"list", "--format=json", "-m", path, "alias"}), Contains("leaf"));
  }
  ExpectError(Tracer({"list", "-m", "./app", "alias"}), 2, {"'./app' matches no module"});
}

TEST_F(ToolchainTest, ModuleThatTheCommandIsYetToMake) {
  Shell("chmod 777 .");
  const Outcome outcome =
      Record({"-m", "./app"}, {"sh", "-c", R"(cp "$0" app; ./app)", TargetPath("nested.gcc-O2")});
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  EXPECT_EQ(TraceContent(TracePath()).Of("leaf").calls, 150);
}

TEST_F(ToolchainTest, ChildrenUnderMuslAreArmedInTime) {
  for (const char* target : {"spawns.musl", "spawns.musl-static"}) {
    SCOPED_TRACE(target);
    const TraceContent trace = Trace({"-f", "work"}, {TargetPath(target)});
    EXPECT_EQ(trace.Calls(), (Counts{{"work", 60}}));
    ExpectArmedInTime(trace);
  }
}

TEST_F(ToolchainTest, ListFindsLibrariesUnderMusl) {
  const Words list = {"list", "--format=json", "-f", "library_helper", "-f", "getenv"};
  for (const char* target : {"uses_library.musl", "libsample.musl.so"}) {
    EXPECT_THAT(Each("module", list + Words{TargetPath(target)}),
                testing::UnorderedElementsAre(TargetPath("libsample.musl.so"),
                                              std::filesystem::canonical(kMuslLoader).string()));
  }
}

TEST_F(ToolchainTest, StubsOfThePltArePartOfTheCall) {
  const TraceContent trace = Trace({}, {TargetPath("uses_library.mold")});
  EXPECT_EQ(trace.Calls(), kCallsWithLibrary);
  EXPECT_EQ(trace.Edges().at("forward>library_function"), 7);
  trace.ExpectExactTimes();
}

TEST_F(ToolchainTest, TableOfCheckedCallsIsPartOfTheCall) {
  const TraceContent trace = Trace({}, {TargetPath("checked_calls")});
  EXPECT_EQ(trace.Edges(), (Counts{{"main>twice", 7}}));
  trace.ExpectExactTimes();
}

TEST_F(ToolchainTest, BlocksInSectionsOfTheirOwnArePartOfTheirFunction) {
  const TraceContent trace = Trace({"-f", "Outer*", "-f", "Inner*", "-f", "Clean"},
                                   {TargetPath("exceptions.blocks"), "30"});
  EXPECT_EQ(trace.Edges(), (Counts{{"Outer>Inner", 90}, {"Outer>Clean", 90}}));
  EXPECT_EQ(trace.Of("Inner").unwound_calls, 30);
  trace.ExpectExactTimes();
}

TEST_F(ToolchainTest, RuntimeLibrariesAreKnownOutsideTheSystemsFolders) {
  Shell(R"sh(mkdir store; cp $(ldd "$1" | grep -o '/[^ ]*') store)sh",
        {TargetPath("exceptions.gcc-O2")});
  const Words program = {TargetPath("exceptions.gcc-O2"), "3"};
  for (const Words& before : {Words{"env", "LD_LIBRARY_PATH=store"},
                              {"store/ld-linux-x86-64.so.2", "--library-path", "store"}}) {
    EXPECT_EQ(ProbedModules(Trace({}, before + program)),
              std::set<std::string>{"exceptions.gcc-O2"});
  }
  folder_.Copy(kMuslLoader, "musl");
  EXPECT_EQ(Trace({}, {"./musl", TargetPath("uses_library.musl")}).Calls(), kCallsWithLibrary);
}

TEST_F(ToolchainTest, ChrootHasSystemFoldersOfItsOwn) {
  Shell(R"sh(mkdir -p root/usr/lib/cargo/bin/coreutils
             cp --parents $(ldd "$1" | grep -o '/lib[^ ]*/l[di][^ ]*') root
             cp "$1" root/app; cp "$2" root/usr/lib
             cp /usr/bin/env root/usr/lib/cargo/bin/coreutils)sh",
        {TargetPath("uses_library.gcc-O2"), TargetPath("libsample.so")});
  const TraceContent trace =
      Trace({"--as-root"}, {"chroot", "root", "/usr/lib/cargo/bin/coreutils/env", "/app"});
  EXPECT_EQ(trace.Calls(), (Counts{{"main", 1}, {"forward", 7}}));
}

TEST_F(ToolchainTest, WrappersAreKnownWhereverTheyLieButNotByNameAlone) {
  folder_.Copy("/usr/bin/env", "env");
  folder_.Copy("/usr/bin/nice", "gnunice");
  folder_.Copy(TargetPath("nested.gcc-O2"), "timeout");
  EXPECT_EQ(ProbedModules(Trace({}, {"./env", "./gnunice", "./timeout"})),
            std::set<std::string>{"timeout"});
}

class DroppedValuesTest : public ToolchainTargetTest {
 protected:
  Json CallOf(const std::string& name) const { return Json::parse(Output({"dump", "-f", name})); }
};

TEST_P(DroppedValuesTest, AreRightOrUnknown) {
  const auto unknown_or = [](int value) { return testing::AnyOf(Json(), Json(value)); };
  Trace({"--args"}, {target_});
  Json call = CallOf("skips_first");
  EXPECT_THAT(call["args"], testing::ElementsAre(unknown_or(5), 6, 7));
  // The result of one of gcc's clones is never shown.
  if (absl::StrContains(GetParam(), "clang")) {
    EXPECT_EQ(call["result"], 42);
  }
  EXPECT_THAT(call["result"], unknown_or(42));
  EXPECT_EQ(CallOf("result_ignored")["args"], Json::array({5}));
  EXPECT_THAT(CallOf("result_ignored")["result"], unknown_or(15));
  EXPECT_THAT(CallOf("result_constant")["result"], unknown_or(42));
}

INSTANTIATE_TEST_SUITE_P(, DroppedValuesTest,
                         testing::Values("dropped_values.clang", "dropped_values.clang-lto",
                                         "dropped_values.clang-thin", "dropped_values.gcc-lto"),
                         TestName);

}  // namespace
}  // namespace tracer::test
