#include "unwind/python_objects.h"

#include <gtest/gtest.h>

#include "absl/strings/escaping.h"
#include "base/json.h"
#include "base/text.h"
#include "tests/support/process.h"
#include "tests/support/python_objects.h"

namespace tracer::test {
namespace {

constexpr PythonTextHeaders kHeadersOf312 = {40, 56};

TEST(PythonObjectsTest, TextOfEveryWidthBecomesUtf8) {
  UseUtf8();
  EXPECT_EQ(ReadPythonText(PythonText(std::string("gr\xf6n")), kHeadersOf312), "grön");
  EXPECT_EQ(ReadPythonText(PythonText(std::u16string(u"函数")), kHeadersOf312), "函数");
  EXPECT_EQ(ReadPythonText(PythonText(std::u32string(U"a𝑥")), kHeadersOf312), "a𝑥");
}

TEST(PythonObjectsTest, TextThatIsCutShortSaysSo) {
  EXPECT_EQ(ReadPythonText(PythonText(std::string("abcdef")).substr(0, 59), kHeadersOf312), "abc…");
  EXPECT_EQ(ReadPythonText("", kHeadersOf312), std::nullopt);
  EXPECT_EQ(ReadPythonText(std::string(100, '\xff'), kHeadersOf312), std::nullopt);
}

TEST(PythonObjectsTest, LinesEqualThoseThatPythonGives) {
  const Json functions = Json::parse(RunProgram({"/usr/bin/python3", "-c", R"(
import argparse, json
codes = [f.__code__ for f in vars(argparse.ArgumentParser).values() if hasattr(f, "__code__")]
print(json.dumps([[c.co_linetable.hex(), c.co_firstlineno, list(c.co_lines())] for c in codes]))
)"})
                                         .out);
  ASSERT_GT(functions.size(), 20);
  for (const Json& function : functions) {
    const std::string table = absl::HexStringToBytes(function[0].get<std::string>());
    for (const Json& range : function[2]) {
      for (const uint32_t offset : {range[0].get<uint32_t>(), range[1].get<uint32_t>() - 2})
        ASSERT_EQ(PythonLineAt(table, function[1], offset),
                  range[2].is_null() ? Json(0) : range[2]);
    }
  }
}

}  // namespace
}  // namespace tracer::test
