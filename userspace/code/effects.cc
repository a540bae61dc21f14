#include "code/effects.h"

#include <algorithm>

#include "code/flow_graph.h"

namespace tracer {

Effects EffectsOf(const Module& module, const FunctionBody& body) {
  const bool has_frame_pointer =
      std::ranges::any_of(body.instructions(), [](const Instruction& move) {
        return move.operation == Operation::kMove && move.first == Register::kRbp &&
               move.second == Register::kRsp;
      });
  Effects effects{.has_loop = FlowGraph(module, body, body.range().start).HasLoop()};
  for (const Instruction& instruction : body.instructions()) {
    effects.calls_kernel |= instruction.operation == Operation::kSystemCall;
    if (instruction.IsCall()) effects.callees.push_back(DestinationOf(module, instruction));
    const Register base = instruction.memory.value_or(MemoryOperand()).base;
    if (base == Register::kRsp || (base == Register::kRbp && has_frame_pointer)) continue;
    effects.writes_shared_memory |= instruction.writes_memory;
    effects.reads_shared_memory |=
        instruction.memory && instruction.flow == Flow::kNext &&
        instruction.operation != Operation::kLoadAddress &&
        module.file().ConstantsAt(instruction.FixedAddress().value_or(UINT64_MAX)).empty();
  }
  for (const Instruction* jump : TailJumps(module, body))
    effects.callees.push_back(DestinationOf(module, *jump));
  return effects;
}

}  // namespace tracer
