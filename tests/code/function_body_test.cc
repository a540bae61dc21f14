#include "code/function_body.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "code/sites.h"
#include "tests/support/modules.h"

namespace tracer::test {
namespace {

absl::StatusOr<FunctionBody> BodyOf(const Module& module, absl::string_view name) {
  return FunctionBody::Decode(module, module.symbols().FindFunction(name)->range.start);
}

// A static program holds much of the C and C++ libraries, hand-written assembly included.
TEST(FunctionBodyTest, EveryInstructionIsOneThatObjdumpSees) {
  const std::string listing =
      RunProgram({"objdump", "-d", "--no-show-raw-insn", TargetPath("exceptions.static")}).out;
  absl::flat_hash_set<uint64_t> starts;
  for (const absl::string_view line : absl::StrSplit(listing, '\n')) {
    uint64_t address = 0;
    if (absl::SimpleHexAtoi(line.substr(0, line.find(":\t")), &address)) starts.insert(address);
  }
  const auto module = OpenTarget("exceptions.static");
  size_t decoded = 0;
  for (const FunctionSymbol& symbol : module->symbols().functions()) {
    const absl::StatusOr<FunctionBody> body = FunctionBody::Decode(*module, symbol.range.start);
    if (!body.ok()) continue;
    ++decoded;
    for (const Instruction& instruction : body->instructions()) {
      ASSERT_TRUE(starts.contains(instruction.address)) << symbol.names[0];
    }
  }
  EXPECT_GT(decoded, module->symbols().functions().size() * 99 / 100);
}

TEST(FunctionBodyTest, LeavesOutDataAndRefusesDoubt) {
  using testing::HasSubstr;
  const auto module = OpenTarget("odd_code");
  EXPECT_EQ(BodyOf(*module, "holds_data")->instructions().size(), 3);
  EXPECT_THAT(BodyOf(*module, "holds_data_and_jumps").status().ToString(), HasSubstr("data"));
  EXPECT_THAT(BodyOf(*module, "jumps_into_instruction").status().ToString(),
              HasSubstr("cannot be decoded safely"));
}

TEST(SitesTest, EntryMovesToACheapOrSafeInstruction) {
  const auto module = OpenTarget("odd_code");
  const auto entry_of = [&](absl::string_view name) {
    const FunctionBody body = BodyOf(*module, name).value();
    EntrySite site = FindEntrySites(*module, body)->cheapest;
    site.address -= body.range().start;
    return site;
  };
  EXPECT_EQ(entry_of("starts_with_endbr").address, 4);
  EXPECT_TRUE(entry_of("starts_with_endbr").emulated);
  EXPECT_EQ(entry_of("starts_with_lock").address, 3);
  EXPECT_EQ(entry_of("starts_with_avx").address, 12);
  EXPECT_FALSE(entry_of("starts_with_avx").late);
  EXPECT_TRUE(entry_of("starts_with_rep").late);
  EXPECT_TRUE(entry_of("loops_to_start").repeats);
}

}  // namespace
}  // namespace tracer::test
