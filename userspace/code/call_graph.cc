#include "code/call_graph.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "code/jump_tables.h"
#include "code/stack_use.h"

namespace tracer {
namespace {

// The kernel keeps 64 pending uretprobes a thread. This leaves room for nested signal handlers.
constexpr int kMaxCallDepth = 16;
constexpr size_t kMaxClosureSize = 256;

}  // namespace

absl::string_view ImportBehindStub(const Module& module, uint64_t address) {
  const auto plt = std::ranges::find_if(module.file().sections(), [&](const ElfSection& section) {
    return section.range().Contains(address) && absl::StartsWith(section.name, ".plt");
  });
  if (plt == module.file().sections().end()) return "";
  if (const uint64_t size = plt->header.sh_entsize; size > 0)
    address -= (address - plt->range().start) % size;
  // An `endbr64` and the load of an index may come before the jump.
  constexpr int kMostInstructions = 3;
  for (int i = 0; i < kMostInstructions; ++i) {
    const std::optional<Instruction> next = InstructionAt(module, address);
    if (!next) break;
    // With lld's `-z retpolineplt`, an entry loads the address and goes to a retpoline.
    const bool loads = next->operation == Operation::kMove && next->memory;
    if (loads || next->flow == Flow::kIndirectJump)
      return module.symbols().SymbolInSlot(next->FixedAddress().value_or(0));
    if (next->flow != Flow::kNext || next->operation == Operation::kPush) break;
    address = next->end();
  }
  return "";
}

Destination DestinationOf(const Module& module, const Instruction& transfer) {
  if (transfer.through_thunk) return {};
  if (transfer.flow == Flow::kIndirectCall || transfer.flow == Flow::kIndirectJump) {
    return {.import = module.symbols().SymbolInSlot(transfer.FixedAddress().value_or(0))};
  }
  if (module.symbols().FunctionAt(transfer.target) == nullptr) {
    const absl::string_view import = ImportBehindStub(module, transfer.target);
    if (!import.empty()) return {.import = import};
  }
  return {.address = transfer.target};
}

absl::string_view NameOf(const Module& module, const Destination& destination) {
  const FunctionSymbol* symbol = module.symbols().FunctionAt(destination.address.value_or(0));
  return WithoutVersion(symbol != nullptr ? symbol->names[0] : destination.import);
}

std::vector<const Instruction*> TailJumps(const Module& module, const FunctionBody& body) {
  // After a retpoline within a function, gcc's unwind table shows a frame that is not there.
  const bool knows_frames = std::ranges::none_of(body.instructions(), [&](const auto& transfer) {
    return transfer.through_thunk && body.Contains(transfer.target);
  });
  std::vector<const Instruction*> jumps;
  for (const Instruction& instruction : body.instructions()) {
    if ((instruction.IsDirectJump() && !body.Contains(instruction.target)) ||
        (instruction.flow == Flow::kIndirectJump && !IsJumpTable(module, body, instruction) &&
         !(knows_frames && module.unwind_table().FrameIsSetUp(instruction.address)))) {
      jumps.push_back(&instruction);
    }
  }
  return jumps;
}

const CallClosure* CallGraph::ClosureAt(uint64_t start, int nesting) {
  if (const auto known = closures_.find(start); known != closures_.end()) {
    return known->second ? &*known->second : nullptr;
  }
  if (nesting >= kMaxCallDepth) return nullptr;
  const absl::StatusOr<FunctionBody> body = FunctionBody::Decode(module_, start);
  if (body.ok()) return Analyse(*body, nesting);
  closures_[start] = std::nullopt;
  return nullptr;
}

const CallClosure* CallGraph::Analyse(const FunctionBody& body, int nesting) {
  // The entry stays empty meanwhile, which is the right answer for recursion.
  const auto [entry, is_new] = closures_.try_emplace(body.range().start);
  std::optional<CallClosure>& result = entry->second;
  if (!is_new) return result ? &*result : nullptr;

  std::vector<const Instruction*> transfers = TailJumps(module_, body);
  for (const Instruction& instruction : body.instructions()) {
    if (instruction.operation == Operation::kSystemCall) return nullptr;
    if (instruction.IsCall()) transfers.push_back(&instruction);
  }
  CallClosure closure;
  for (const Instruction* transfer : transfers) {
    const Destination destination = DestinationOf(module_, *transfer);
    if (!destination.import.empty()) {
      closure.imports.insert(destination.import);
      continue;
    }
    const CallClosure* callee =
        destination.address ? ClosureAt(*destination.address, nesting + 1) : nullptr;
    if (callee == nullptr) return nullptr;
    closure.functions.insert(*destination.address);
    closure.functions.insert(callee->functions.begin(), callee->functions.end());
    closure.imports.insert(callee->imports.begin(), callee->imports.end());
    closure.depth = std::max(closure.depth, callee->depth + 1);
  }
  if (closure.depth > kMaxCallDepth || closure.functions.size() > kMaxClosureSize ||
      !KeepsToOwnFrame(body)) {
    return nullptr;
  }
  result = std::move(closure);
  return &*result;
}

}  // namespace tracer
