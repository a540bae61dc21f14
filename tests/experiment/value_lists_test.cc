#include "experiment/value_lists.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_join.h"

namespace tracer::test {
namespace {

TEST(ValueListsTest, PlainListsAreSplitWithNoRemark) {
  for (const char* text :
       {"100,200,400", "50,100,200", "1,10,100,1000", "400,200,100", "100,200", "16,256,64",
        "400,100,200", "1,2", "001,002,003", "1000,050", "0.5,100", "gcc12,000", "7", "a, b"}) {
    const absl::StatusOr<ValueList> list = SplitValues(text);
    ASSERT_TRUE(list.ok()) << list.status();
    EXPECT_EQ(absl::StrJoin(list->values, ","), text);
    EXPECT_EQ(list->doubt, "");
  }
}

TEST(ValueListsTest, ThousandsAreRefusedWithAWayToWriteEachMeaning) {
  for (const auto& [text, thousands, separate] :
       {std::tuple{"1,000", "1000", "1, 000"},
        {"1,500,2,500", "1500,2500", "1, 500, 2, 500"},
        {"2,500,1,500", "2500,1500", "2, 500, 1, 500"},
        {"500,1,500", "500,1500", "500, 1, 500"},
        {"1,500,000", "1500000", "1, 500, 000"},
        {"10,000,100,000", "10000,100000", "10, 000, 100, 000"},
        {"1,000ms", "1000ms", "1, 000ms"},
        {"1,000..64,000:x2", "1000..64000:x2", "1, 000..64, 000:x2"}}) {
    EXPECT_THAT(std::string(SplitValues(text).status().message()),
                testing::AllOf(testing::HasSubstr("ambiguous"),
                               testing::HasSubstr(std::string(" ") + thousands + " for thousands"),
                               testing::HasSubstr(separate)));
    EXPECT_EQ(SplitValues(thousands).value().doubt, "");
    EXPECT_EQ(absl::StrJoin(SplitValues(separate).value().values, ","), text);
  }
}

TEST(ValueListsTest, APairThatMayBeOneNumberGetsAWarning) {
  const ValueList list = SplitValues("1,500").value();
  EXPECT_THAT(list.values, testing::ElementsAre("1", "500"));
  EXPECT_THAT(list.doubt, testing::HasSubstr("write 1500"));
  EXPECT_EQ(SplitValues("1, 500").value().doubt, "");
}

}  // namespace
}  // namespace tracer::test
