#include "base/text.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace tracer {
namespace {

class TextTest : public testing::Test {
 protected:
  TextTest() { UseUtf8(); }
};

TEST_F(TextTest, PrintableEscapesWhatCouldDriveATerminal) {
  EXPECT_EQ(Printable("größe 関数"), "größe 関数");
  EXPECT_EQ(Printable("a\033[2Jb\n"), "a\\x1b[2Jb\\x0a");
  EXPECT_EQ(Printable("\xc2\x9b"), "\\xc2\\x9b") << "CSI as one character";
  EXPECT_EQ(Printable("\xff\xe9"), "\\xff\\xe9");
  EXPECT_EQ(Printable({"a\0b", 3}), "a\\x00b");
}

TEST_F(TextTest, ElideNeverPassesTheWidth) {
  EXPECT_EQ(Elide("namespace::function", 10), "nam…nction");
  for (const char* text : {"short", "namespace::Class::function", "関数::関数::関数::a"}) {
    for (int width = 1; width < 30; ++width) {
      const std::string elided = Elide(text, width);
      EXPECT_LE(DisplayWidth(elided), width) << elided;
      EXPECT_EQ(Printable(elided), elided) << "a character was split";
    }
  }
}

TEST_F(TextTest, WrapBreaksAtSpaces) {
  EXPECT_EQ(Wrap("one two three four", 9), "one two\n  three\n  four");
}

TEST_F(TextTest, PatternsMatchAsGlobsOrLiterally) {
  EXPECT_TRUE(MatchesAny("Py*_New", {"PyDict_New"}));
  EXPECT_TRUE(MatchesAny("v::operator[]", {"other", "v::operator[]"}));
  EXPECT_FALSE(MatchesAny("Dict", {"PyDict_New"}));
}

TEST_F(TextTest, NearNamesComeNearestFirst) {
  const std::vector<std::string> names = {"parse_header", "parse", "sparse", "render"};
  EXPECT_THAT(NearNames("Parse", names), testing::ElementsAre("parse", "sparse", "parse_header"));
  EXPECT_THAT(NearNames("unrelated", names), testing::IsEmpty());
}

}  // namespace
}  // namespace tracer
