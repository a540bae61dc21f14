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

}  // namespace
}  // namespace tracer::test
