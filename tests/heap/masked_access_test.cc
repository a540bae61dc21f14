#include "heap/masked_access.h"

#include <gtest/gtest.h>

namespace tracer::test {
namespace {

// Each follows a `ret`. The bytes are the GNU assembler's.
constexpr absl::string_view kMaskedStore("\xc3\x62\xe1\x7f\x49\x7f\x00",
                                         7);  // vmovdqu8 %zmm16,(%rax){%k1}
constexpr absl::string_view kWholeStore("\xc3\x62\xe1\x7f\x48\x7f\x00",
                                        7);  // The same with no mask.
constexpr absl::string_view kOlderMaskedStore(
    "\xc3\xc4\xe2\x75\x8e\x07");  // vpmaskmovd %ymm0,%ymm1,(%rdi)

TEST(MaskedAccessTest, OnlyMemsetShowsWhichBytesItsMaskHad) {
  DwarfRegisters registers{};
  registers[kDwarfResult] = 1000;
  registers[kDwarfThirdArgument] = 10;
  EXPECT_FALSE(MayBeMaskedOut(kMaskedStore, 1009, registers, true));
  EXPECT_TRUE(MayBeMaskedOut(kMaskedStore, 1010, registers, true));
  EXPECT_TRUE(MayBeMaskedOut(kMaskedStore, 1009, registers, false));
  EXPECT_TRUE(MayBeMaskedOut(kOlderMaskedStore, 1009, registers, true));
  EXPECT_FALSE(MayBeMaskedOut(kWholeStore, 1010, registers, true));
  EXPECT_FALSE(MayBeMaskedOut("", 1010, registers, true));
}

}  // namespace
}  // namespace tracer::test
