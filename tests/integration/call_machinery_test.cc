// Code that carries a call to its function, and is no function itself.
#include "absl/strings/str_cat.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::IsSupersetOf;
using testing::Key;
using testing::Not;
using testing::StartsWith;

const Words kReturnModes = {"--returns=auto", "--returns=ret", "--returns=uretprobe"};

Words SkippedIn(const TraceContent& trace) {
  Words names;
  for (const SkippedFunction& function : trace.profile().skipped) names.push_back(function.name);
  return names;
}

uint64_t ExclusiveNs(const TraceContent& trace, const std::string& name) {
  return trace.Of(name).exclusive.ns.value_or(0);
}

Counts RootsOf(const TraceContent& trace) {
  Counts roots;
  for (const Call& call : trace.calls()) {
    if (call.depth == 1) ++roots[trace.NameOf(call)];
  }
  return roots;
}

using LazyBindingTest = EveryBuildTest;

TEST_P(LazyBindingTest, TrampolinesAreNoFunctions) {
  const Words functions = {"-m", "*",           "-f", "main",      "-f", "nap*",
                           "-f", "usleep",      "-f", "sleep",     "-f", "_dl_runtime_*",
                           "-f", "bind_symbol", "-f", "trampoline"};
  for (const std::string& mode : kReturnModes) {
    SCOPED_TRACE(mode);
    const TraceContent trace = Trace(functions + Words{mode}, {Target("lazy_binding")});
    EXPECT_EQ(trace.Edges(), (Counts{{"main>nap", 2},
                                     {"nap>usleep", 2},
                                     {"main>nap_by_jump", 1},
                                     {"nap_by_jump>sleep", 1},
                                     {"main>bind_symbol", 1}}));
    trace.ExpectExactTimes();
    EXPECT_THAT(SkippedIn(trace), Contains("trampoline"));
    EXPECT_THAT(SkippedIn(trace), Contains(StartsWith("_dl_runtime_resolve")))
        << "libc6-dbg has the loader's symbols";
  }
}

INSTANTIATE_TEST_SUITE_P(, LazyBindingTest, testing::ValuesIn(EveryBuild()), TestName);

using LoaderTest = TracingTest;

TEST_F(LoaderTest, SleepCountsOnceWithEveryModuleTraced) {
  const TraceContent trace = Trace({"-m", "*"}, {TargetPath("lazy_binding.gcc-O2")});
  EXPECT_THAT(trace.Edges(), IsSupersetOf(Counts{{"nap>usleep", 2}, {"nap>_dl_fixup", 1}}));
  EXPECT_THAT(trace.Calls(), Not(Contains(Key(StartsWith("_dl_runtime_")))));
  EXPECT_GE(trace.InclusiveNs("clock_nanosleep"), 39 * kMillisecond);
  EXPECT_LE(ExclusiveNs(trace, "nap") + trace.InclusiveNs("usleep"), trace.InclusiveNs("nap"));
}

class RetpolineTest : public EveryBuildTest {
 protected:
  // A stripped program's startup code has no names to be left out by.
  static Counts NamedEdges(const TraceContent& trace) {
    Counts edges = trace.Edges();
    std::erase_if(edges, [](const auto& edge) { return edge.first.starts_with("sub_"); });
    return edges;
  }
};

TEST_P(RetpolineTest, CalleeIsUnderItsCallerAndThunksAreNoFunctions) {
  for (const std::string& mode : kReturnModes) {
    SCOPED_TRACE(mode);
    const TraceContent trace = Trace({mode}, {Target("retpolines")});
    EXPECT_EQ(NamedEdges(trace), (Counts{{"main>jumps", 200},
                                         {"jumps>callee", 100},
                                         {"main>calls", 100},
                                         {"calls>callee", 100},
                                         {"main>picks", 100},
                                         {"picks>callee", 75},
                                         {"main>only_jumps", 100},
                                         {"only_jumps>empty", 100},
                                         {"main>computed_goto", 100},
                                         {"main>jumps_if_odd", 100},
                                         {"jumps_if_odd>callee", 50},
                                         {"jumps>returns_if_odd", 100},
                                         {"returns_if_odd>callee", 50},
                                         {"main>into_library", 3}}));
    trace.ExpectExactTimes();
    EXPECT_GE(trace.InclusiveNs("into_library"), 14 * kMillisecond);
    EXPECT_THAT(SkippedIn(trace), IsEmpty());
  }
}

TEST_P(RetpolineTest, PathsAreWhole) {
  const TraceContent trace =
      Trace({"--paths", "-f", "picks", "-f", "*_if_odd"}, {Target("retpolines")});
  Counts paths;
  for (const FunctionPaths& function : trace.profile().paths) {
    paths[trace.NameOf(function.function)] = function.paths.size();
    EXPECT_EQ(function.lost_branches + function.cut_short, 0);
  }
  EXPECT_EQ(paths, (Counts{{"picks", 3}, {"jumps_if_odd", 2}, {"returns_if_odd", 2}}));
}

INSTANTIATE_TEST_SUITE_P(, RetpolineTest,
                         testing::Values("gcc-thunk-O0", "gcc-thunk-O2", "gcc-thunk-inline-O0",
                                         "gcc-thunk-inline-O2", "gcc-thunk-extern-O0",
                                         "gcc-thunk-extern-O2", "clang-O0", "clang-O2",
                                         "clang-extern", "stripped"),
                         TestName);

using ThunkTest = TracingTest;

TEST_F(ThunkTest, AskingForOneGivesTheReason) {
  ExpectError(Record({"-f", "__x86_*_thunk*"}, {TargetPath("retpolines.gcc-thunk-O2")}), 125,
              {"it is no function"});
}

class SplitStackTest : public EveryBuildTest {
 protected:
  static Counts Edges() {
    return {{"main>works", 1},     {"works>jumps_to_huge", 2}, {"jumps_to_huge>huge", 2},
            {"huge>leaf", 2},      {"huge>naps", 2},           {"works>sums", 20},
            {"works>descends", 2}, {"descends>descends", 80},  {"descends>leaf", 80}};
  }
};

TEST_P(SplitStackTest, CallsInAllSegmentsFormOneTree) {
  for (const std::string& mode : kReturnModes) {
    SCOPED_TRACE(mode);
    const TraceContent trace = Trace({mode}, {Target("split_stack")});
    EXPECT_THAT(traced_.out, HasSubstr("moved up"));
    EXPECT_EQ(trace.Edges(), Edges());
    EXPECT_EQ(RootsOf(trace), (Counts{{"main", 1}, {"works", 1}})) << "one for each thread";
    trace.ExpectExactTimes();
    EXPECT_GE(trace.InclusiveNs("naps"), 3 * kMillisecond);
    EXPECT_THAT(SkippedIn(trace), IsEmpty());
  }
}

TEST_P(SplitStackTest, PathsAreWhole) {
  const TraceContent trace = Trace({"--paths", "-f", "descends"}, {Target("split_stack")});
  ASSERT_EQ(trace.profile().paths.size(), 1);
  const FunctionPaths& descends = trace.profile().paths[0];
  EXPECT_EQ(descends.lost_branches + descends.cut_short, 0);
  ASSERT_EQ(descends.paths.size(), 2);
  EXPECT_EQ(descends.paths[0].count, 80);
  EXPECT_EQ(descends.paths[1].count, 2);
}

Words SplitStackBuilds() {
  Words builds;
  for (const char* linker : {"gold.", "lld."}) {
    for (const std::string& build : EveryBuild()) builds.push_back(absl::StrCat(linker, build));
  }
  return builds;
}

INSTANTIATE_TEST_SUITE_P(, SplitStackTest, testing::ValuesIn(SplitStackBuilds()), TestName);

using OneSplitStackTest = SplitStackTest;

TEST_F(OneSplitStackTest, UntracedFunctionsMayMoveBetweenTracedOnes) {
  // This `leaf` needs no stack, and so has no check of its own.
  const TraceContent trace =
      Trace({"-f", "works", "-f", "leaf"}, {TargetPath("split_stack.lld.clang-O2")});
  EXPECT_EQ(trace.Edges(), (Counts{{"works>leaf", 82}}));
  trace.ExpectExactTimes();
}

TEST_F(OneSplitStackTest, StrippedProgramIsKnownByItsCode) {
  const TraceContent trace = Trace({}, {TargetPath("split_stack.stripped")});
  EXPECT_THAT(trace.Edges(), IsSupersetOf(Edges()));
}

}  // namespace
}  // namespace tracer::test
