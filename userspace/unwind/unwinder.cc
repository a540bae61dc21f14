#include "unwind/unwinder.h"

#include <dwarf.h>

#include "binary/bytes.h"

namespace tracer {
namespace {

// Code that begins a thread has hardly any frame, and in musl and the loader no rules either.
constexpr uint64_t kMostBytesOfStartUp = 192;

std::optional<uint64_t> WordAt(const StackCopy& stack, uint64_t address) {
  return ValueAt<uint64_t>(stack.bytes, address - stack.start);
}

std::optional<uint64_t> Operate(uint8_t operation, uint64_t left, uint64_t right) {
  constexpr uint64_t kBits = 64;
  switch (operation) {
    case DW_OP_plus:
      return left + right;
    case DW_OP_minus:
      return left - right;
    case DW_OP_mul:
      return left * right;
    case DW_OP_and:
      return left & right;
    case DW_OP_shl:
      return right < kBits ? left << right : 0;
    case DW_OP_ge:
      return static_cast<int64_t>(left) >= static_cast<int64_t>(right) ? 1 : 0;
    default:
      return std::nullopt;
  }
}

// It knows the operations that compilers, linkers, glibc and OpenSSL put into unwind tables.
class Evaluator {
 public:
  Evaluator(const StackCopy& stack, const DwarfRegisters& registers, uint64_t frame_end)
      : stack_(stack), registers_(registers), frame_end_(frame_end) {}

  std::optional<uint64_t> Evaluate(absl::Span<const Dwarf_Op> steps) {
    values_.clear();
    for (const Dwarf_Op& step : steps) {
      if (step.atom == DW_OP_drop && Pop()) continue;
      const std::optional<uint64_t> value = ResultOf(step);
      if (!value) return std::nullopt;
      values_.push_back(*value);
    }
    return Pop();
  }

  // An expression says where a register was saved, unless it ends by saying otherwise.
  std::optional<uint64_t> SavedValue(absl::Span<const Dwarf_Op> steps) {
    if (steps.back().atom == DW_OP_regx) return Register(steps.back().number, 0);
    if (steps.back().atom == DW_OP_stack_value) return Evaluate(steps.first(steps.size() - 1));
    const std::optional<uint64_t> address = Evaluate(steps);
    return address ? WordAt(stack_, *address) : std::nullopt;
  }

 private:
  std::optional<uint64_t> Pop() {
    if (values_.empty()) return std::nullopt;
    const uint64_t value = values_.back();
    values_.pop_back();
    return value;
  }

  std::optional<uint64_t> Register(uint64_t number, uint64_t offset) const {
    return number < registers_.size() ? std::optional(registers_[number] + offset) : std::nullopt;
  }

  std::optional<uint64_t> ResultOf(const Dwarf_Op& step) {
    if (step.atom == DW_OP_bregx) return Register(step.number, step.number2);
    if (step.atom >= DW_OP_breg0 && step.atom <= DW_OP_breg31)
      return Register(step.atom - DW_OP_breg0, step.number);
    if (step.atom >= DW_OP_lit0 && step.atom <= DW_OP_lit31) return step.atom - DW_OP_lit0;
    if (step.atom >= DW_OP_const1u && step.atom <= DW_OP_consts) return step.number;
    if (step.atom == DW_OP_call_frame_cfa) return frame_end_;
    const std::optional<uint64_t> last = Pop();
    if (!last) return std::nullopt;
    if (step.atom == DW_OP_deref) return WordAt(stack_, *last);
    if (step.atom == DW_OP_plus_uconst) return *last + step.number;
    const std::optional<uint64_t> before = Pop();
    return before ? Operate(step.atom, *before, *last) : std::nullopt;
  }

  const StackCopy& stack_;
  const DwarfRegisters& registers_;
  const uint64_t frame_end_;
  absl::InlinedVector<uint64_t, 4> values_;
};

std::optional<DwarfRegisters> RegistersOfCaller(const StackCopy& stack, const FrameRule& rule,
                                                const DwarfRegisters& own) {
  const std::optional<uint64_t> end = Evaluator(stack, own, 0).Evaluate(rule.frame_end);
  if (!end) return std::nullopt;
  DwarfRegisters caller = own;
  caller[kDwarfStackPointer] = *end;
  caller[kDwarfInstructionPointer] = 0;
  // One that has been popped may lie below the copy, and then has its value already.
  for (const auto& [number, offset] : rule.saved)
    caller[number] = WordAt(stack, *end + offset).value_or(caller[number]);
  for (const auto& [number, steps] : rule.computed)
    caller[number] = Evaluator(stack, own, *end).SavedValue(steps).value_or(caller[number]);
  // A signal handler may have a stack of its own.
  const bool goes_outward = rule.kind == FrameRule::Kind::kSignal ||
                            caller[kDwarfStackPointer] >= own[kDwarfStackPointer];
  if (!goes_outward || caller[kDwarfInstructionPointer] == 0 || caller == own) return std::nullopt;
  return caller;
}

void AddOuterReturns(const StackCopy& stack, absl::FunctionRef<const FrameRule*(uint64_t)> rule_at,
                     NativeStack& result) {
  for (const uint64_t address : stack.outer_returns) {
    const FrameRule* rule = rule_at(address - 1);
    if (rule == nullptr || result.is_whole || result.frames.size() == kMostStackDepth) return;
    result.frames.push_back({address - 1});
    result.is_whole = rule->kind == FrameRule::Kind::kOutermost;
  }
}

}  // namespace

NativeStack Unwind(const StackCopy& stack, absl::FunctionRef<const FrameRule*(uint64_t)> rule_at) {
  NativeStack result;
  DwarfRegisters registers = stack.registers;
  bool was_interrupted = true;
  for (size_t step = 0; step < kMostStackDepth; ++step) {
    // A return address may already be in the next function, if the callee never returns.
    const uint64_t address = registers[kDwarfInstructionPointer] - (was_interrupted ? 0 : 1);
    const FrameRule* known = rule_at(address);
    const FrameRule& rule = known == nullptr ? FrameRule::ByFramePointer() : *known;
    was_interrupted = rule.kind == FrameRule::Kind::kSignal;
    // Nobody called the code that a handler returns to.
    if (!was_interrupted || step == 0) result.frames.push_back({address});
    result.is_whole = rule.kind == FrameRule::Kind::kOutermost;
    if (rule.kind == FrameRule::Kind::kForGoroutine) AddOuterReturns(stack, rule_at, result);
    if (rule.kind != FrameRule::Kind::kCall && !was_interrupted) break;
    const std::optional<DwarfRegisters> caller = RegistersOfCaller(stack, rule, registers);
    if (!caller) {
      result.is_whole =
          known == nullptr && stack.top - registers[kDwarfStackPointer] <= kMostBytesOfStartUp;
      break;
    }
    registers = *caller;
    if (!was_interrupted) result.frames.back().end = registers[kDwarfStackPointer];
  }
  return result;
}

}  // namespace tracer
