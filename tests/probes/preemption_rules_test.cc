// The rules in bpf/preemption.bpf.h, checked on the compiled programs. Breaking one crashes only
// some kernels, so a run on this machine would not show it.
#include <bpf/libbpf.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <memory>

#include "absl/types/span.h"
#include "bpf/shared.h"
#include "bpf/shared_heap.h"
#include "tracer_bpf.skel.h"

namespace tracer {
namespace {

auto OpenCompiledPrograms() {
  size_t size = 0;
  const void* bytes = tracer_bpf__elf_bytes(&size);
  return std::unique_ptr<bpf_object, decltype(&bpf_object__close)>(
      bpf_object__open_mem(bytes, size, nullptr), bpf_object__close);
}

TEST(PreemptionRulesTest, EveryUprobeProgramRefusesAPrivateStack) {
  const auto object = OpenCompiledPrograms();
  const auto is_tail_call = [](const bpf_insn& instruction) {
    return instruction.code == (BPF_JMP | BPF_CALL) && instruction.src_reg == 0 &&
           instruction.imm == BPF_FUNC_tail_call;
  };
  int checked = 0;
  bpf_program* program = nullptr;
  bpf_object__for_each_program(program, object.get()) {
    if (bpf_program__type(program) != BPF_PROG_TYPE_KPROBE) continue;
    const absl::Span code(bpf_program__insns(program), bpf_program__insn_cnt(program));
    EXPECT_TRUE(std::ranges::any_of(code, is_tail_call)) << bpf_program__name(program);
    ++checked;
  }
  EXPECT_GT(checked, 0);
}

TEST(PreemptionRulesTest, NoMapIsPerCpu) {
  const auto object = OpenCompiledPrograms();
  std::vector<std::string> types;
  bpf_map* map = nullptr;
  bpf_object__for_each_map(map, object.get()) {
    types.emplace_back(libbpf_bpf_map_type_str(bpf_map__type(map)));
  }
  EXPECT_THAT(types, testing::Contains("hash"));
  EXPECT_THAT(types, testing::Each(testing::Not(testing::HasSubstr("percpu"))));
}

}  // namespace
}  // namespace tracer
