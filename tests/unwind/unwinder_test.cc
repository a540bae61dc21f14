#include "unwind/unwinder.h"

#include <dwarf.h>
#include <gmock/gmock.h>

#include <map>

namespace tracer::test {
namespace {

using testing::ElementsAre;

class UnwinderTest : public testing::Test {
 protected:
  static constexpr uint64_t kBottom = 0x7000;

  // Code at 0x100 has the rule with the key 1, and so on.
  std::vector<uint64_t> AddressesFrom(uint64_t instruction, const std::vector<uint64_t>& words) {
    StackCopy stack{
        .start = kBottom,
        .bytes = {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint64_t)}};
    stack.registers[kDwarfInstructionPointer] = instruction;
    stack.registers[kDwarfStackPointer] = stack.registers[kDwarfFramePointer] = kBottom;
    const NativeStack found = Unwind(stack, [this](uint64_t address) {
      return rules_.contains(address >> 8) ? &rules_[address >> 8] : nullptr;
    });
    is_whole_ = found.is_whole;
    std::vector<uint64_t> addresses;
    for (const NativeFrame& frame : found.frames) addresses.push_back(frame.address);
    return addresses;
  }

  std::map<uint64_t, FrameRule> rules_ = {{1, FrameRule::AtEntry()},
                                          {9, {.kind = FrameRule::Kind::kOutermost}}};
  bool is_whole_ = false;
};

TEST_F(UnwinderTest, CallersAreAtTheirCalls) {
  EXPECT_THAT(AddressesFrom(0x100, {0x200, 0x905}), ElementsAre(0x100, 0x1ff, 0x904));
  EXPECT_TRUE(is_whole_);
}

TEST_F(UnwinderTest, CodeWithoutRulesIsWalkedByFramePointers) {
  EXPECT_THAT(AddressesFrom(0x500, {kBottom + 24, 0x605, 7, 0, 0x905}),
              ElementsAre(0x500, 0x604, 0x904));
  EXPECT_TRUE(is_whole_);
}

TEST_F(UnwinderTest, StackEndsWhereTheCopyDoes) {
  EXPECT_THAT(AddressesFrom(0x100, {0x105}), ElementsAre(0x100, 0x104));
  EXPECT_FALSE(is_whole_);
}

TEST_F(UnwinderTest, FramePointersThatLoopEndIt) {
  EXPECT_THAT(AddressesFrom(0x500, {kBottom, 0x505}), ElementsAre(0x500, 0x504));
  EXPECT_FALSE(is_whole_);
}

TEST_F(UnwinderTest, RulesThatMakeNoSenseEndIt) {
  for (const FrameRule::Expression& frame_end :
       std::vector<FrameRule::Expression>{{},
                                          {{.atom = DW_OP_plus}},
                                          {{.atom = DW_OP_bregx, .number = 99}},
                                          {{.atom = DW_OP_lit0}, {.atom = DW_OP_deref}}}) {
    rules_[1].frame_end = frame_end;
    EXPECT_THAT(AddressesFrom(0x100, {0x905}), ElementsAre(0x100));
    EXPECT_FALSE(is_whole_);
  }
}

}  // namespace
}  // namespace tracer::test
