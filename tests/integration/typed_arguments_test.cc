// --arg, with and without debug information.
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

Words ArgOptions(const Words& rules) {
  Words options;
  for (const std::string& rule : rules) options.push_back("--arg=" + rule);
  return options;
}

class TypedArgumentsTest : public EveryBuildTest {
 protected:
  std::vector<Json> CallsOf(const std::string& name) const {
    std::vector<Json> calls;
    for (const absl::string_view line :
         absl::StrSplit(Output({"dump", "-f", name}), '\n', absl::SkipEmpty()))
      calls.push_back(Json::parse(line));
    return calls;
  }

  void ExpectAllAreRead(const Words& options) {
    Trace(options + ArgOptions({"integers:1=int", "integers:2=int", "integers:3=uint",
                                "integers:4=hex", "integers:result=long", "scale:1=int",
                                "scale:2=double", "scale:3=float", "scale:4=double",
                                "scale:result=double", "eight:7=int", "eight:8=str", "text:1=str"}),
          {Target("typed_arguments")});
    EXPECT_EQ(CallsOf("integers").at(0)["args"], Json({-5, 5000000000, 4000000000, "0xbeef"}));
    EXPECT_EQ(CallsOf("integers").at(0)["result"], -5000000000);
    EXPECT_EQ(CallsOf("scale").at(0)["args"], Json({3, 1.5, 0.5, -0.25}));
    EXPECT_EQ(CallsOf("scale").at(0)["result"], 4.25);
    EXPECT_EQ(CallsOf("eight").at(0)["args"],
              Json({nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, -7, "eighth"}));
    Words texts;
    for (const Json& call : CallsOf("text")) texts.push_back(call["args"][0]);
    EXPECT_EQ(texts, Words({std::string(1024, 'x'), std::string(1024, 'x') + "…", "cold", "0x0"}));
    EXPECT_FALSE(CallsOf("main").at(0).contains("args"));
  }
};

TEST_P(TypedArgumentsTest, PatchesReadThem) { ExpectAllAreRead({}); }
TEST_P(TypedArgumentsTest, KernelProbesReadThem) { ExpectAllAreRead({"--probes=kernel"}); }

INSTANTIATE_TEST_SUITE_P(, TypedArgumentsTest, testing::ValuesIn(EveryBuild({"dwarf"})), TestName);

class ArgOptionTest : public TracingTest {
 protected:
  Outcome With(const std::string& rule) const { return Record({"--arg", rule}, {app_}); }

  const std::string app_ = TargetPath("typed_arguments.dwarf");
};

TEST_F(ArgOptionTest, NamedFunctionJoinsTheSelectionAndDwarfPlacesItsArguments) {
  const TraceContent trace = Trace({"-f", "main", "--arg", "scale:4=double"}, {app_});
  EXPECT_EQ(trace.Calls(), Counts({{"main", 1}, {"scale", 1}}));
  EXPECT_THAT(Output({"report", "--view=slowest", "-f", "scale"}),
              testing::HasSubstr("scale(offset=-0.25)\n"));
}

TEST_F(ArgOptionTest, RealTimeThreadIsNotKeptWaitingForFloats) {
  const Outcome outcome = Record({"--as-root", "--arg=scale:2=double"}, {"chrt", "-f", "10", app_});
  if (absl::StrContains(outcome.err, "chrt: failed"))
    GTEST_SKIP() << "real-time priority is refused here";
  EXPECT_THAT(outcome.err, testing::HasSubstr("Floating-point values are missing"));
}

TEST_F(ArgOptionTest, WhatDoesNotExistIsAnError) {
  ExpectError(With("text"), 125, {"GLOB:N=TYPE"});
  ExpectError(With("text:0=str"), 125, {"no argument '0'", "from 1 to 12"});
  ExpectError(With("text:13=str"), 125, {"no argument '13'"});
  ExpectError(With("text:1=strr"), 125, {"no type 'strr'", "did you mean str?"});
  ExpectError(With("text:2=str"), 125, {"text has only 1 argument"});
  ExpectError(With("scale:2=int"), 125, {"a floating-point number as its argument 2"});
  EXPECT_FALSE(Exists(TracePath()));
  ExpectError(Record({"--strict", "--arg=scalee:1=int"}, {app_}), 125, {"did you mean scale"});
  EXPECT_EQ(With("scalee:1=int").exit_code, 125);
}

}  // namespace
}  // namespace tracer::test
