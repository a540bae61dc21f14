// Code that misleads a tracer about where a function begins and ends, or what it is called.
#include <set>

#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::Key;
using testing::Not;
using testing::UnorderedElementsAre;

using TailCallTest = EveryBuildTest;

TEST_P(TailCallTest, CalleeIsUnderItsCaller) {
  const TraceContent trace = Trace({}, {Target("tail_calls")});
  EXPECT_EQ(trace.Edges(), (Counts{{"main>direct", 100},
                                   {"direct>callee", 100},
                                   {"main>indirect", 100},
                                   {"indirect>callee", 100},
                                   {"main>conditional", 100},
                                   {"conditional>callee", 50},
                                   {"main>by_table", 100},
                                   {"main>into_library", 3},
                                   {"main>by_pointer_into_library", 10},
                                   {"main>other", 10},
                                   {"main>is_even", 1},
                                   {"is_even>is_odd", 500},
                                   {"is_odd>is_even", 499}}));
  for (const char* name : {"direct", "indirect", "conditional", "by_table", "is_even", "is_odd"}) {
    EXPECT_EQ(trace.Of(name).inclusive.quality, Quality::kExact) << name;
    EXPECT_EQ(trace.Of(name).timed_calls, trace.Of(name).calls) << name;
  }
}

TEST_P(TailCallTest, TimeInUntracedCalleeIsKeptOrAdmittedlyMissing) {
  const TraceContent trace = Trace({"--returns", "ret", "-x", "callee"}, {Target("tail_calls")});
  EXPECT_GE(trace.InclusiveNs("into_library"), 30 * kMillisecond);
  for (const char* name : {"into_library", "direct", "indirect", "conditional"}) {
    EXPECT_EQ(trace.Of(name).inclusive.quality, Quality::kExact) << name;
  }
  EXPECT_EQ(trace.Edges().at("main>other"), 10);
  EXPECT_EQ(trace.Of("by_pointer_into_library").inclusive.quality,
            Optimised() ? Quality::kLowerBound : Quality::kExact);
}

TEST_P(TailCallTest, UretprobesOfAnotherTracerChangeNothing) {
  const std::string app = folder_.Copy(Target("tail_calls"), "app");
  const Words jumpers = {"-f", "*direct", "-f", "conditional", "-f", "into_library"};
  const auto other =
      Attach(jumpers + Words{"-a", "-m", app, "--returns=uretprobe", "-o", folder_ / "other"});
  const TraceContent trace =
      Trace(jumpers + Words{"--returns=ret", "-f", "callee", "-f", "main"}, {app});
  EXPECT_EQ(trace.Edges(), (Counts{{"main>direct", 100},
                                   {"direct>callee", 100},
                                   {"main>indirect", 100},
                                   {"indirect>callee", 100},
                                   {"main>conditional", 100},
                                   {"conditional>callee", 50},
                                   {"main>into_library", 3}}));
  trace.ExpectExactTimes();
}

INSTANTIATE_TEST_SUITE_P(, TailCallTest, testing::ValuesIn(EveryBuild({"no-pie", "no-plt"})),
                         TestName);

using AbsentPageTest = TracingTest;

TEST_F(AbsentPageTest, TailCallsKeepTheirCallees) {
  const TraceContent trace = Trace({"-x", "untraced"}, {TargetPath("absent_pages")});
  EXPECT_EQ(trace.Edges(), (Counts{{"run>jumps_to_untraced", 100},
                                   {"run>jumps_through_table", 100},
                                   {"jumps_to_untraced>leaf", 100},
                                   {"jumps_through_table>leaf", 100}}));
  trace.ExpectExactTimes();
}

using BuildTest = EveryBuildTest;

TEST_P(BuildTest, ReadersOfReturnAddressesNoticeNothing) {
  const TraceContent trace = Trace({}, {Target("stack_readers")});
  EXPECT_EQ(trace.Edges().size(), 5);
  trace.ExpectExactTimes();
}

TEST_P(BuildTest, FunctionsAreKnownByTheirPlaceAndCanBeToldApart) {
  const TraceContent trace =
      Trace({"--sample-rate=0", "-x", "std::*", "-x", "__gnu_cxx::*"}, {Target("names")});
  std::multimap<std::string, uint64_t> calls;
  for (FunctionId id = 0; id < trace.profile().functions.size(); ++id) {
    calls.emplace(trace.profile().functions[id].name, trace.figures().functions[id].calls);
  }
  using testing::Pair;
  EXPECT_THAT(calls, IsSupersetOf({Pair("alias", 2), Pair("twin_one", 2),
                                   Pair("shapes::Add(int)", 1), Pair("shapes::Add(double)", 4)}));
  EXPECT_THAT(calls, Not(Contains(Key("twin_two"))));
  const std::string report = RunProgram({TracerPath(), "report", TracePath()}).out;
  EXPECT_THAT(report, testing::ContainsRegex(" 2 [^\n]* worker \\(names.cc\\)\n"));
  EXPECT_THAT(report, testing::ContainsRegex(" 3 [^\n]* worker \\(names_other.cc\\)\n"));
  EXPECT_THAT(report, HasSubstr(" shapes::Add(double)\n"));
  EXPECT_THAT(report, HasSubstr(" shapes::Store<…>\n"));
}

INSTANTIATE_TEST_SUITE_P(, BuildTest, testing::ValuesIn(EveryBuild()), TestName);

class OddCodeTest : public TracingTest, public testing::WithParamInterface<std::string> {};

TEST_P(OddCodeTest, IsProbedWhereThatIsSafeAndOtherwiseListed) {
  const TraceContent trace = Trace({GetParam()}, {TargetPath("odd_code")});
  for (const char* name :
       {"loops_to_start", "starts_with_lock", "starts_with_int3", "starts_with_avx",
        "starts_with_xchg", "starts_with_rep", "only_returns", "only_jumps", "has_no_size",
        "starts_with_endbr", "holds_data", "reads_return_address"}) {
    EXPECT_EQ(trace.Of(name).calls, 100) << name;
  }
  EXPECT_EQ(trace.Edges().at("only_jumps>has_no_size"), 100);
  // A stub, unlike a kernel probe, can go before an AVX instruction.
  trace.ExpectExactTimes(has_kernel_probes_ ? Words{"starts_with_rep", "is_all_avx"}
                                            : Words{"starts_with_rep"});
  Words skipped;
  for (const SkippedFunction& function : trace.profile().skipped) skipped.push_back(function.name);
  EXPECT_THAT(skipped, UnorderedElementsAre("holds_data_and_jumps", "jumps_into_instruction",
                                            "has_no_safe_site"));
  EXPECT_THAT(traced_.err, HasSubstr("Skipped has_no_safe_site: none of its first instructions"));
}

INSTANTIATE_TEST_SUITE_P(, OddCodeTest,
                         testing::Values("--returns=auto", "--returns=ret", "--links=perf"),
                         TestName);

using HandlerTest = TracingTest;

TEST_F(HandlerTest, HandlersThatWalkOrUnwindTheStackNoticeNothing) {
  for (const char* target : {"handlers.walks", "handlers.throws"}) {
    EXPECT_EQ(Trace({}, {TargetPath(target)}).Of("Faults").calls, 1);
    EXPECT_EQ(traced_.exit_code, 0) << target;
  }
}

using CloneTest = TracingTest;

TEST_F(CloneTest, ColdPartsBelongToTheirFunctionAndOtherClonesStandAlone) {
  ASSERT_THAT(ContentOf(TargetPath("clones")), HasSubstr("rare.cold"));
  const TraceContent trace = Trace({"--returns", "ret", "-f", "rare*", "-f", "complain", "-f",
                                    "fields", "-f", "scaled", "-f", "guarded"},
                                   {TargetPath("clones")});
  EXPECT_EQ(trace.Calls(), (Counts{{"rare", 100},
                                   {"complain", 10},
                                   {"fields.isra.0", 100},
                                   {"scaled.constprop.0", 100},
                                   {"guarded.part.0", 75}}));
  EXPECT_EQ(trace.Edges(), (Counts{{"rare>complain", 10}}));
  trace.ExpectExactTimes();
}

}  // namespace
}  // namespace tracer::test
