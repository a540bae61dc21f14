#include "code/check_chains.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/modules.h"

namespace tracer::test {
namespace {

// As the end of a name in chains.c.
std::string ChainsIn(const Module& module, const FunctionSymbol& symbol) {
  std::string found;
  for (const CheckChain& chain :
       FindCheckChains(module, FunctionBody::Decode(module, symbol.range.start).value())) {
    for (const ChainedCheck& check : chain) found += check.stops_on ? "_true" : "_false";
  }
  return found;
}

TEST(CheckChainsTest, OneIsFoundOnlyWhereItsChecksMayChangePlaces) {
  std::map<std::string, int> builds_with_chain;
  for (const std::string build : {"gcc-O0", "gcc-O2", "clang-O0", "clang-O2"}) {
    const auto module = OpenTarget("chains." + build);
    for (const std::string name : {"counts_false_false", "counts_false_true", "counts_true_false",
                                   "counts_unless_one_false_true", "counts_between_none",
                                   "returns_false_false", "returns_true_true", "returns_false_true",
                                   "tallies_none", "explains_none", "tallies_and_returns_none"}) {
      const std::string found = ChainsIn(*module, *module->symbols().FindFunction(name));
      EXPECT_THAT(name, testing::EndsWith(found)) << build;
      builds_with_chain[name] += found.empty() ? 0 : 1;
    }
  }
  for (const auto& [name, builds] : builds_with_chain)
    EXPECT_EQ(builds > 0, !name.ends_with("_none")) << name;
}

}  // namespace
}  // namespace tracer::test
