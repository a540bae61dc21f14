#include "code/thunks.h"

#include <algorithm>
#include <array>

#include "absl/strings/strip.h"
#include "code/call_graph.h"
#include "code/function_body.h"
#include "code/stack_use.h"

namespace tracer {
namespace {

// The retpoline that begins with this instruction.
std::optional<Thunk> RetpolineFrom(const Module& module, const Instruction& call) {
  constexpr uint64_t kLongestTrapBytes = 32;
  if (call.flow != Flow::kCall || call.target - call.end() > kLongestTrapBytes) return std::nullopt;
  const std::optional<Instruction> fix = InstructionAt(module, call.target);
  const std::optional<Instruction> ret = fix ? InstructionAt(module, fix->end()) : std::nullopt;
  if (!fix || !ret || ret->flow != Flow::kReturn || ret->immediate) return std::nullopt;
  const AddressRange code{call.address, ret->end()};
  if (fix->operation != Operation::kPop && StackGrowth(*fix) == -int64_t{sizeof(uint64_t)})
    return Thunk{.code = code};
  const MemoryOperand slot = fix->memory.value_or(MemoryOperand());
  if (fix->operation != Operation::kMove || fix->second == Register::kNone ||
      slot.base != Register::kRsp || slot.index != Register::kNone || slot.displacement != 0) {
    return std::nullopt;
  }
  return Thunk{fix->second, code};
}

// A program may supply these itself, with any code in them.
std::optional<Thunk> ThunkNamed(absl::string_view name) {
  constexpr auto kRegisterNames =
      std::to_array<absl::string_view>({"rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi",
                                        "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15"});
  if (!absl::ConsumePrefix(&name, "__")) return std::nullopt;
  if (name == "x86_return_thunk") return Thunk();
  for (const absl::string_view prefix :
       {"x86_indirect_thunk_", "llvm_retpoline_", "llvm_external_retpoline_", "llvm_lvi_thunk_"}) {
    if (!absl::ConsumePrefix(&name, prefix)) continue;
    const auto* found = std::ranges::find(kRegisterNames, name);
    if (found == kRegisterNames.end()) break;
    return Thunk{static_cast<Register>(found - kRegisterNames.begin())};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Thunk> ThunkAt(const Module& module, uint64_t address) {
  const absl::string_view name =
      NameOf(module, DestinationOf(module, {.target = address, .flow = Flow::kCall}));
  if (std::optional<Thunk> named = ThunkNamed(name)) return named;

  // Every call in a module comes here, so bytes are compared before anything is decoded.
  constexpr std::array<uint8_t, 4> kEndbr64 = {0xf3, 0x0f, 0x1e, 0xfa};
  constexpr uint8_t kCallOpcode = 0xe8;
  const absl::Span<const uint8_t> bytes = module.file().BytesAt(address);
  const size_t skipped = bytes.subspan(0, kEndbr64.size()) == kEndbr64 ? kEndbr64.size() : 0;
  if (bytes.size() <= skipped || bytes[skipped] != kCallOpcode) return std::nullopt;
  const std::optional<Instruction> call = InstructionAt(module, address + skipped);
  const std::optional<Thunk> thunk = call ? RetpolineFrom(module, *call) : std::nullopt;
  // With retpolines inlined, a function that is empty or only calls its argument has this shape.
  const bool may_be_function =
      thunk && (Only(thunk->target) & (kIntegerArguments | Only(Register::kNone))) != 0;
  return may_be_function && !name.empty() ? std::nullopt : thunk;
}

std::optional<AddressRange> FoldThunk(const Module& module, Instruction& transfer) {
  std::optional<Thunk> thunk = RetpolineFrom(module, transfer);
  if (thunk) {
    thunk->code.start = transfer.end();
    transfer.flow = Flow::kJump;
    transfer.writes = 0;
  } else {
    thunk = ThunkAt(module, transfer.target);
    if (!thunk || (transfer.IsCall() && thunk->target == Register::kNone)) return std::nullopt;
  }
  transfer.through_thunk = true;
  transfer.first = thunk->target;
  if (thunk->target != Register::kNone) transfer.reads |= Only(thunk->target);
  if (transfer.flow == Flow::kCall) transfer.flow = Flow::kIndirectCall;
  if (transfer.flow == Flow::kJump)
    transfer.flow = thunk->target == Register::kNone ? Flow::kReturn : Flow::kIndirectJump;
  return thunk->code;
}

}  // namespace tracer
