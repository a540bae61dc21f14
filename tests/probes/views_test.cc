// The views of the kernel's memory, over plain memory.
#include <gtest/gtest.h>

#include "probes/gates.h"
#include "probes/notices.h"
#include "probes/process_table.h"
#include "probes/site_encoding.h"
#include "probes/site_table.h"
#include "tests/support/modules.h"
#include "tests/support/plain_kernel.h"

namespace tracer::test {
namespace {

TEST(AccountsTest, ReplacedCodeMissesReturnsOnlyInItsProcess) {
  PlainKernel kernel;
  kernel.accounts.NoteReplaced(9, 3);
  EXPECT_TRUE(kernel.accounts.MayMissReturns(9, 3));
  EXPECT_FALSE(kernel.accounts.MayMissReturns(8, 3));
  EXPECT_FALSE(kernel.accounts.MayMissReturns(9, 4));
  kernel.accounts.ForgetReplaced(9);
  EXPECT_FALSE(kernel.accounts.MayMissReturns(9, 3));
  kernel.accounts.Throttle(3);
  EXPECT_TRUE(kernel.accounts.MayMissReturns(8, 3));
}

TEST(GatesTest, ThreadThatGaveUpCannotBeClaimed) {
  PlainKernel kernel;
  Gates gates(*kernel.control);
  const GateWait wait{.ticket = 5 * GATE_STATES};
  uint32_t& cell = kernel.control->gate_cells[5];
  cell = wait.ticket + GATE_MISSED;
  EXPECT_FALSE(gates.Claim(wait));
  gates.OpenHeld(wait);
  EXPECT_EQ(cell, wait.ticket + GATE_MISSED);
  cell = wait.ticket + GATE_WAITING;
  EXPECT_TRUE(gates.Claim(wait));
  gates.OpenHeld(wait);
  EXPECT_EQ(cell, wait.ticket + GATE_HELD);
}

TEST(GatesTest, LateAnswerLeavesALaterWaitInTheSameCellAlone) {
  PlainKernel kernel;
  const uint32_t later = uint32_t{GATE_CELLS} * GATE_STATES;
  kernel.control->gate_cells[0] = later + GATE_WAITING;
  Gates(*kernel.control).OpenUnheld({.ticket = 0});
  EXPECT_EQ(kernel.control->gate_cells[0], later + GATE_WAITING);
}

TEST(ProcessTableTest, KernelGetsFewerRangesThatCoverAllCode) {
  PlainKernel kernel;
  PlainMap<pid_t, traced_process> processes;
  PlainMap<pid_t, code_ranges> code;
  ProcessTable table(processes, code, *kernel.control);
  std::vector<AddressRange> ranges;
  for (uint64_t i = 1; i <= 100; ++i) ranges.push_back({i * i * 100, i * i * 100 + 10});
  table.SetCodeRanges(7, ranges);
  const code_ranges joined = code.Find(7).value();
  for (const AddressRange& range : ranges) {
    EXPECT_TRUE(std::ranges::any_of(joined.ranges, [&range](const auto& wide) {
      return wide.start <= range.start && range.end <= wide.end;
    }));
  }
  EXPECT_TRUE(table.MayHaveCodeWithin(7, {100, 101}));
  EXPECT_FALSE(table.MayHaveCodeWithin(7, {200, 300}));
  table.SetCodeRanges(7, {});
  EXPECT_TRUE(code.empty());
}

TEST(SiteTableTest, SameSiteIsStoredOnceAndAFullTableRefusesOthers) {
  const auto module = OpenTarget("many_functions");
  const CodeAddress place{module.get(), module->symbols().FindFunction("f0")->range.start};
  std::vector<probe_site> memory(1);
  SiteTable table(absl::MakeSpan(memory));
  const SiteList twice =
      table.Define({{place, {.kind = SITE_PIN}}, {place, {.kind = SITE_PIN}}}).value();
  EXPECT_EQ(twice[0].index, twice[1].index);
  EXPECT_TRUE(table.IsGate(twice[0]));
  EXPECT_TRUE(absl::IsResourceExhausted(table.Define({{place, {.kind = SITE_LAND}}}).status()));
}

TEST(NoticeTest, RemapHasItsRangeAndALimitItsFunction) {
  const remap_notice remap{{.kind = NOTICE_AT_REMAP, .pid = 7, .tid = 8, .ticket = 12}, 100, 200};
  const auto wait = std::get<GateWait>(DecodeNotice(&remap));
  EXPECT_EQ(std::tie(wait.pid, wait.tid, wait.ticket, wait.range.end), std::tuple(7, 8, 12U, 200U));
  const notice limit{.kind = NOTICE_LIMIT, .function = 5};
  EXPECT_EQ(std::get<LimitReached>(DecodeNotice(&limit)).function, 5);
}

}  // namespace
}  // namespace tracer::test
