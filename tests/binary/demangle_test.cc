#include "binary/demangle.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace tracer {
namespace {

TEST(DemangleTest, KnowsCppAndBothRustSchemes) {
  EXPECT_EQ(Demangle("main"), "main");
  EXPECT_EQ(Demangle("i"), "i") << "a C name that would demangle as a type";
  EXPECT_EQ(Demangle("_ZNK2ns5Table4findEPKc"), "ns::Table::find(char const*) const");
  EXPECT_EQ(Demangle("_Z3maxIiET_S0_S0_"), "max<int>(int, int)");
  EXPECT_EQ(Demangle("_Z1fv@@V2"), "f()@@V2");
  EXPECT_EQ(Demangle("_ZN3app5parse17h0123456789abcdefE"), "app::parse");
  EXPECT_EQ(Demangle("_RNvCs1234_3app5parse"), "app::parse");
  EXPECT_EQ(Demangle("_Znonsense"), "_Znonsense");
}

TEST(DemangleTest, DropsOnlyTheFunctionsOwnParameters) {
  EXPECT_EQ(WithoutParameters("f(void (*)(int)) const"), "f");
  EXPECT_EQ(WithoutParameters("S::operator()(int)"), "S::operator()");
  EXPECT_EQ(WithoutParameters("operator()"), "operator()") << "DWARF's name for an inlined lambda";
  EXPECT_EQ(WithoutParameters("f(int)::{lambda()#1}::operator()() const"),
            "f(int)::{lambda()#1}::operator()");
  EXPECT_EQ(WithoutParameters("f(int) [clone .isra.0]"), "f [clone .isra.0]");
  EXPECT_EQ(WithoutParameters("(anonymous namespace)::f"), "(anonymous namespace)::f");
}

TEST(DemangleTest, TellsTemplateBracketsFromOperators) {
  EXPECT_EQ(ReplaceTemplateArguments("a<b<c> >::f<int>", "<>"), "a<>::f<>");
  EXPECT_EQ(ReplaceTemplateArguments("a<int>::operator<<", "<>"), "a<>::operator<<");
  EXPECT_EQ(ReplaceTemplateArguments("operator< <int>", "<>"), "operator< <>");
  EXPECT_EQ(ReplaceTemplateArguments("<T as Trait>::method", "<>"), "<T as Trait>::method");
}

TEST(DemangleTest, PatternsMayUseAnySpelling) {
  EXPECT_THAT(Spellings("_Z3maxIiET_S0_S0_"),
              testing::ElementsAre("_Z3maxIiET_S0_S0_", "max<int>(int, int)", "max<int>", "max"));
  EXPECT_THAT(Spellings("f.constprop.0.isra.0"), testing::Contains("f"));
  EXPECT_THAT(Spellings("f@V1"), testing::ElementsAre("f@V1", "f"));
}

// The expected names are those that rustc's legacy mangling gives to the same source.
TEST(DemangleTest, RustV0IsAlsoSpelledTheLegacyWay) {
  for (const auto& [symbol, legacy] : std::vector<std::pair<std::string, std::string>>{
           {"_RINvNtCs1_3app6shapes5widenhEB4_", "app::shapes::widen"},
           {"_RINvNtCs1_3app6shapes5widenFEuEB4_.llvm.123", "app::shapes::widen"},
           {"_RNCNvCs1_3app3run0B3_", "app::run::{{closure}}"},
           {"_RNvMNtCs1_3app6shapesNtB2_6Square4side", "app::shapes::Square::side"},
           {"_RNvYNtCs1_3app6SquareNtB4_4Area7doubled", "app::Area::doubled"},
           {"_RNvXs2_Cs1_3appyNtB5_4Area4area", "<u64 as app::Area>::area"},
           {"_RNvMNtCs1_3app5otherNtB4_6Square4edge", "app::other::<impl app::Square>::edge"},
           {"_RNvXNtCs1_3app5otherNtB4_6SquareNtB4_4Area4area",
            "app::other::<impl app::Area for app::Square>::area"}}) {
    EXPECT_THAT(Spellings(symbol), testing::Contains(legacy));
  }
}

}  // namespace
}  // namespace tracer
