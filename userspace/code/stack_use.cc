#include "code/stack_use.h"

#include <algorithm>
#include <vector>

namespace tracer {
namespace {

constexpr int64_t kWord = 8;

// Distances below the return address, before an instruction runs.
struct StackState {
  std::optional<int64_t> sp = 0;
  std::optional<int64_t> frame_pointer;
  bool rbp_is_callers = true;  // It may then lead to the callers' frames.
};

bool SetsFramePointer(const Instruction& instruction) {
  return instruction.operation == Operation::kMove && instruction.first == Register::kRbp &&
         instruction.second == Register::kRsp;
}

bool Overlaps(int64_t offset, int64_t word_offset) {
  return offset >= word_offset && offset < word_offset + kWord;
}

bool LooksBeyondFrame(const Instruction& instruction, const StackState& state) {
  if (instruction.memory && instruction.memory->base == Register::kRbp) {
    const int64_t displacement = instruction.memory->displacement;
    if (state.rbp_is_callers) return true;
    if (state.frame_pointer &&
        (Overlaps(displacement, 0) || Overlaps(displacement, *state.frame_pointer))) {
      return true;
    }
  }
  if (instruction.memory && instruction.memory->base == Register::kRsp && state.sp &&
      Overlaps(instruction.memory->displacement, *state.sp)) {
    return true;
  }
  if (instruction.operation == Operation::kPop) return state.sp == 0;
  if (instruction.operation == Operation::kPush || instruction.first == Register::kRsp)
    return false;
  // Copying a pointer to the return address or to the chain of frames, or using the caller's.
  return (instruction.second == Register::kRsp && state.sp == 0) ||
         (instruction.second == Register::kRbp && instruction.first != Register::kRbp &&
          (state.rbp_is_callers || state.frame_pointer));
}

// Nothing if SP takes a value that need not lie in this frame.
std::optional<StackState> StateAfter(const Instruction& instruction, StackState state) {
  const bool from_rbp = instruction.second == Register::kRbp ||
                        (instruction.memory && instruction.memory->base == Register::kRbp);
  if (const std::optional<int64_t> growth = StackGrowth(instruction)) {
    if (state.sp) *state.sp += *growth;
  } else if (!state.frame_pointer) {
    return std::nullopt;
  } else if (instruction.operation == Operation::kLeave) {
    state.sp = *state.frame_pointer - kWord;
  } else if (instruction.operation == Operation::kLoadAddress && from_rbp) {
    state.sp = *state.frame_pointer - instruction.memory->displacement;
  } else if (instruction.operation == Operation::kMove) {
    if (instruction.second != Register::kRbp) return std::nullopt;
    state.sp = state.frame_pointer;
  } else {
    state.sp = std::nullopt;  // Alignment or alloca.
  }
  if (instruction.Writes(Register::kRbp)) {
    state.frame_pointer = SetsFramePointer(instruction) ? state.sp : std::nullopt;
    state.rbp_is_callers = false;
  }
  return state;
}

class FrameCheck {
 public:
  explicit FrameCheck(const FunctionBody& body)
      : body_(body), states_(body.instructions().size()) {}

  bool Run() {
    if (!Explore(body_.range().start, {})) return false;
    // The rest is reached through jump tables, with the stack as it is at their jumps.
    for (const Instruction& instruction : body_.instructions()) {
      if (StateOf(instruction) || instruction.operation == Operation::kPadding) continue;
      if (!at_table_jump_ || !Explore(instruction.address, *at_table_jump_)) return false;
    }
    return true;
  }

 private:
  std::optional<StackState>& StateOf(const Instruction& instruction) {
    return states_[&instruction - body_.instructions().data()];
  }

  bool Explore(uint64_t start, const StackState& initial) {
    pending_ = {{start, initial}};
    while (!pending_.empty()) {
      const auto [address, state] = pending_.back();
      pending_.pop_back();
      const Instruction* instruction = body_.At(address);
      if (instruction == nullptr || !Visit(*instruction, state)) return false;
    }
    return true;
  }

  bool Visit(const Instruction& instruction, const StackState& state) {
    std::optional<StackState>& known = StateOf(instruction);
    if (known) return known->sp == state.sp && known->frame_pointer == state.frame_pointer;
    known = state;
    if (LooksBeyondFrame(instruction, state)) return false;
    if (instruction.flow == Flow::kReturn) return state.sp == 0 && !instruction.immediate;
    if (instruction.flow == Flow::kIndirectJump && !instruction.FixedAddress()) {
      if (at_table_jump_ && at_table_jump_->sp != state.sp) return false;
      at_table_jump_ = state;
    }
    const std::optional<StackState> after = StateAfter(instruction, state);
    if (!after) return false;
    if (instruction.IsDirectJump()) {
      if (!body_.Contains(instruction.target) && state.sp != 0) return false;
      if (body_.Contains(instruction.target)) pending_.emplace_back(instruction.target, *after);
    }
    // A call at the very end never returns. Anything else there runs on into unknown code.
    if (instruction.FallsThrough() &&
        (!instruction.IsCall() || body_.Contains(instruction.end()))) {
      pending_.emplace_back(instruction.end(), *after);
    }
    return true;
  }

  const FunctionBody& body_;
  std::vector<std::optional<StackState>> states_;
  std::vector<std::pair<uint64_t, StackState>> pending_;
  std::optional<StackState> at_table_jump_;
};

}  // namespace

std::optional<int64_t> StackGrowth(const Instruction& instruction) {
  if (!instruction.Writes(Register::kRsp) || instruction.IsCall()) return 0;
  if (instruction.operation == Operation::kPush) return kWord;
  if (instruction.operation == Operation::kPop && instruction.first != Register::kRsp)
    return -kWord;
  if (instruction.operation == Operation::kSubtract) return instruction.immediate;
  if (instruction.operation == Operation::kAdd && instruction.immediate) {
    return -*instruction.immediate;
  }
  if (instruction.operation == Operation::kLoadAddress && instruction.memory &&
      instruction.memory->base == Register::kRsp && instruction.memory->index == Register::kNone) {
    return -instruction.memory->displacement;
  }
  return std::nullopt;
}

bool KeepsToOwnFrame(const FunctionBody& body) { return FrameCheck(body).Run(); }

}  // namespace tracer
