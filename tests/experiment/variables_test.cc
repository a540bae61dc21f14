#include "experiment/variables.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"
#include "tests/support/process.h"

namespace tracer::test {
namespace {

TEST(VariablesTest, OnlyNamesInSingleBracesAreFilledIn) {
  EXPECT_EQ(Substitute("{n} {{n}} ${n} {print $1} {a,b} {", {{"n", "7"}}).value(),
            "7 {n} ${n} {print $1} {a,b} {");
  EXPECT_THAT(std::string(Substitute("{prot}", {{"port", "1"}}).status().message()),
              testing::HasSubstr("did you mean port?"));
}

TEST(VariablesTest, TheShellGetsAValueAsOneWordWhereverItStands) {
  for (const std::string value : {"a b", "$(echo x); `echo y` * \\ ' \" {v}\né", ""}) {
    const std::string script =
        SubstituteInScript(R"(printf '<%s>' {v} "-{v}-" '+{v}+' \"{v})", {{"v", value}}).value();
    EXPECT_EQ(RunProgram({"sh", "-c", script}).out,
              absl::StrCat("<", value, "><-", value, "-><+", value, "+><\"", value, ">"));
  }
}

TEST(VariablesTest, SubstitutionsAndCommentsOfTheShellAreFollowed) {
  const Variables variables = {{"v", "a  *'"}};
  const auto output = [&](const std::string& script) {
    return RunProgram({"sh", "-c", SubstituteInScript(script, variables).value()}).out;
  };
  EXPECT_EQ(output(R"sh(echo "$(printf '<%s>' {v} '{v}') {v}")sh"), "<a  *'><a  *'> a  *'\n");
  EXPECT_EQ(output("# it's (\nprintf '<%s>' a#'{v}' {v}"), "<a#a  *'><a  *'>");
  EXPECT_EQ(output("v={v}; cat <<E\n$v\nE"), "a  *'\n");
  for (const char* script : {"cat <<E\n{v}\nE", "echo `echo {v}`"}) {
    EXPECT_THAT(std::string(SubstituteInScript(script, variables).status().message()),
                testing::HasSubstr("v={v};"));
  }
}

}  // namespace
}  // namespace tracer::test
