#include "code/branchless.h"

#include <Zydis/Mnemonic.h>

#include <map>

namespace tracer {
namespace {

// Truth values are small, so the widths of operands make no difference.
class TruthMachine {
 public:
  explicit TruthMachine(bool truth) : known_{{Register::kRax, truth ? 1 : 0}} {}

  // False if the instruction is not understood.
  bool Run(const Instruction& instruction) {
    if (instruction.flow != Flow::kNext || instruction.operation == Operation::kPadding)
      return true;
    if (instruction.Writes(Register::kRsp)) {
      known_.erase(instruction.first);
      return true;
    }
    const Number left = ValueOf(instruction.first);
    const Number right =
        instruction.immediate ? instruction.immediate : ValueOf(instruction.second);
    switch (instruction.mnemonic) {
      case ZYDIS_MNEMONIC_MOV:
      case ZYDIS_MNEMONIC_MOVZX:
        return Assign(instruction, right);
      case ZYDIS_MNEMONIC_SETZ:
      case ZYDIS_MNEMONIC_SETNZ:
        return flags_ &&
               Assign(instruction,
                      flags_->zero == (instruction.mnemonic == ZYDIS_MNEMONIC_SETZ) ? 1 : 0);
      case ZYDIS_MNEMONIC_ADD:
      case ZYDIS_MNEMONIC_SUB:
        return Count(right);
      case ZYDIS_MNEMONIC_ADC:
      case ZYDIS_MNEMONIC_SBB:
        return flags_ && right && Count(*right + (flags_->carry ? 1 : 0));
      case ZYDIS_MNEMONIC_XOR:
        if (instruction.first == instruction.second) return Compute(instruction, 0);
        return left && right && Compute(instruction, *left ^ *right);
      case ZYDIS_MNEMONIC_AND:
        return left && right && Compute(instruction, *left & *right);
      case ZYDIS_MNEMONIC_TEST:
        return left && right && Compare(*left & *right, 0);
      case ZYDIS_MNEMONIC_CMP:
        return left && right && Compare(*left, *right);
      default:
        return false;
    }
  }

  UseOfTruth Use() const { return {ValueOf(Register::kRax), changes_state_}; }

 private:
  using Number = std::optional<int64_t>;

  struct Flags {
    bool zero = false;
    bool carry = false;
  };

  Number ValueOf(Register reg) const {
    const auto found = known_.find(reg);
    return found == known_.end() ? Number() : found->second;
  }

  bool Assign(const Instruction& instruction, Number value) {
    if (!value || instruction.writes_memory || (instruction.writes & ~kScratchRegisters) != 0)
      return false;
    known_[instruction.first] = *value;
    return true;
  }

  bool Compare(uint64_t left, uint64_t right) {
    flags_ = {left == right, left < right};
    return true;
  }

  bool Compute(const Instruction& instruction, int64_t value) {
    return Compare(value, 0) && Assign(instruction, value);
  }

  // What is added to is taken for a counter, so nothing may follow that needs a value.
  bool Count(Number step) {
    changes_state_ |= step != 0;
    known_.clear();
    flags_.reset();
    return step.has_value();
  }

  std::map<Register, int64_t> known_;
  std::optional<Flags> flags_;
  bool changes_state_ = false;
};

}  // namespace

std::optional<UseOfTruth> FollowTruth(absl::Span<const Instruction* const> code, bool truth) {
  TruthMachine machine(truth);
  for (const Instruction* instruction : code) {
    if (!machine.Run(*instruction)) return std::nullopt;
  }
  return machine.Use();
}

}  // namespace tracer
