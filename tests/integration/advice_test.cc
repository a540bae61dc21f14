#include "absl/strings/str_split.h"
#include "tests/support/tracing.h"

namespace tracer::test {
namespace {

using testing::HasSubstr;

std::string SourceLineOf(const Json& advice) {
  const Words lines = absl::StrSplit(ContentOf(advice["source_file"]), '\n');
  return lines.at(advice["source_line"].get<size_t>() - 1);
}

class AdviceTest : public TracingTest {
 protected:
  Json Advise(const std::string& build, const std::string& mode) const {
    return Json::parse(Output(
        {"advise", "-q", "--format=json", TargetPath("advisable." + build), mode}))["advice"];
  }
};

TEST_F(AdviceTest, CheapCheckThatMostlyDecidesShouldComeFirst) {
  for (const std::string& build : EveryBuild()) {
    const Json advice = Advise(build, "reorder");
    ASSERT_EQ(advice.size(), 1) << build;
    EXPECT_EQ(advice[0]["kind"], "reorder");
    EXPECT_EQ(advice[0]["function"], "filter");
    EXPECT_THAT(SourceLineOf(advice[0]), HasSubstr("is_well_formed(item) && is_wanted(item)"));
    EXPECT_THAT(advice[0]["text"],
                testing::ContainsRegex("order is_wanted, is_well_formed.* decides [4-8]\\..* "
                                       "decides (8|90).*only where the earlier.*meaning"));
  }
}

TEST_F(AdviceTest, TinyFunctionOfALibraryShouldBeInlined) {
  const Json advice = Advise("gcc-O2", "inline");
  ASSERT_EQ(advice.size(), 1);
  EXPECT_EQ(advice[0]["kind"], "inline");
  EXPECT_EQ(advice[0]["function"], "scaled");
  EXPECT_THAT(advice[0]["text"], HasSubstr("add_up (advisable.c:"));
}

TEST_F(AdviceTest, RepeatedArgumentsShouldBeMemoized) {
  EXPECT_THAT(Output({"advise", "-q", TargetPath("advisable.clang-O2"), "memoize"}),
              testing::ContainsRegex("^1. memoize, advisable.c:[0-9]+: saves about .*results of "
                                     "rate_of.*one of 16 sets[^\n]*\n$"));
}

TEST_F(AdviceTest, MendedCodeGetsNone) {
  for (const char* mode : {"reorder", "inline", "memoize"})
    EXPECT_EQ(Advise("fixed", mode), Json::array()) << mode;
}

TEST_F(AdviceTest, NoneWhereTheChangeWouldAlterTheMeaning) {
  for (const char* build : {"gcc-O0", "gcc-O2", "clang-O2"})
    EXPECT_EQ(Advise(build, "decoys"), Json::array()) << build;
}

}  // namespace
}  // namespace tracer::test
