#include "code/instruction.h"

#include <gtest/gtest.h>

namespace tracer {
namespace {

std::optional<Instruction> DecodeHex(absl::string_view hex) {
  std::vector<uint8_t> bytes;
  for (size_t i = 0; i < hex.size(); i += 2)
    bytes.push_back(std::stoi(std::string(hex.substr(i, 2)), nullptr, 16));
  return Decode(bytes, 0x1000);
}

void ExpectHandling(ProbeHandling handling,
                    const std::vector<std::pair<const char*, const char*>>& cases) {
  for (const auto& [text, hex] : cases)
    EXPECT_EQ(DecodeHex(hex).value().handling, handling) << text;
}

TEST(InstructionTest, KnowsWhatTheKernelEmulates) {
  ExpectHandling(ProbeHandling::kEmulated, {{"push rbp", "55"},
                                            {"push r15", "4157"},
                                            {"nop", "90"},
                                            {"jmp", "eb10"},
                                            {"jne", "0f8510000000"},
                                            {"call", "e810000000"}});
  ExpectHandling(ProbeHandling::kSingleStepped, {{"endbr64", "f30f1efa"},
                                                 {"mov rbp, rsp", "4889e5"},
                                                 {"push [rax]", "ff30"},
                                                 {"jmp rax", "ffe0"},
                                                 {"ret", "c3"},
                                                 {"rep ret", "f3c3"}});
}

TEST(InstructionTest, RefusesWhatSomeKernelRefusesOrGetsWrong) {
  ExpectHandling(ProbeHandling::kRefused, {{"lock inc", "f0ff06"},
                                           {"int3", "cc"},
                                           {"hlt", "f4"},
                                           {"ud2", "0f0b"},
                                           {"notrack jmp", "3effe0"},
                                           {"vpor", "c5f9ebc8"},
                                           {"vpcmpeqb", "c5f174c1"},
                                           {"vmovdqu64", "62f1fe486f06"},
                                           {"xchg r8, rax", "4990"},
                                           {"rep movsb", "f3a4"},
                                           {"pushf", "9c"},
                                           {"syscall", "0f05"},
                                           {"five-byte nop", "0f1f440000"}});
}

TEST(InstructionTest, FindsTargetsAndOperands) {
  const Instruction branch = DecodeHex("75fe").value();
  EXPECT_EQ(branch.target, 0x1000);
  EXPECT_EQ(branch.condition, 5);
  EXPECT_EQ(DecodeHex("ff2510000000").value().FixedAddress(), 0x1016);
  EXPECT_TRUE(DecodeHex("89f7").value().Writes(Register::kRdi));
  EXPECT_FALSE(DecodeHex("e810").has_value()) << "cut short";
}

}  // namespace
}  // namespace tracer
