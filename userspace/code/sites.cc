#include "code/sites.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "code/stack_use.h"

namespace tracer {
namespace {

// How far the entry site may move before the time it misses could show.
constexpr size_t kMaxPassedInstructions = 6;

constexpr RegisterSet kArguments = Only(Register::kRdi) | Only(Register::kRsi) |
                                   Only(Register::kRdx) | Only(Register::kRcx) |
                                   Only(Register::kR8) | Only(Register::kR9);

// It takes no time, cannot fault, and leaves the arguments as they were passed.
bool IsNoRealWork(const Instruction& instruction) {
  return (instruction.writes & kArguments) == 0 &&
         (!instruction.memory || instruction.operation == Operation::kLoadAddress) &&
         (instruction.CanBeProbed() || instruction.operation == Operation::kPadding);
}

bool GrowsGoStack(const Module& module, const FunctionBody& body, uint64_t address) {
  const absl::Span<const Instruction> run = body.StraightRun(address);
  if (run.empty() || run.back().flow != Flow::kCall) return false;
  const FunctionSymbol* callee = module.symbols().FunctionAt(run.back().target);
  return callee != nullptr && absl::StartsWith(callee->names[0], "runtime.morestack");
}

// A Go function first checks its stack, and starts over if that had to grow.
uint64_t StartOfWork(const Module& module, const FunctionBody& body) {
  uint64_t start = body.range().start;
  while (module.IsGo()) {
    const absl::Span<const Instruction> check = body.StraightRun(start);
    if (check.empty() || check.back().flow != Flow::kConditionalJump ||
        !GrowsGoStack(module, body, check.back().target)) {
      break;
    }
    start = check.back().end();
  }
  return start;
}

// The lowest address from `start` on that a direct jump leads to.
uint64_t FirstJumpTarget(const FunctionBody& body, uint64_t start) {
  uint64_t first = body.range().end;
  for (const Instruction& instruction : body.instructions()) {
    if (instruction.IsDirectJump() && instruction.target >= start) {
      first = std::min(first, instruction.target);
    }
  }
  return first;
}

// The first site that can be probed, then those after it that would serve as well.
std::vector<EntrySite> EntryCandidates(const FunctionBody& body, uint64_t start) {
  const uint64_t first_target = FirstJumpTarget(body, start);
  const bool has_table =
      std::ranges::count(body.instructions(), Flow::kIndirectJump, &Instruction::flow) > 0;
  std::vector<EntrySite> candidates;
  int64_t stack_offset = 0;
  size_t passed = 0;
  size_t refused = 0;
  bool late = false;
  for (const Instruction& instruction : body.StraightRun(start)) {
    const bool in_loop = instruction.address >= first_target;
    if (in_loop && !candidates.empty() && candidates.front().address < first_target) break;
    // A jump table may lead to any instruction but those that set up the frame.
    const bool may_be_case = has_table && StackGrowth(instruction) <= 0;
    if (instruction.CanBeProbed() && (candidates.empty() || !may_be_case)) {
      candidates.push_back({
          .address = instruction.address,
          .stack_offset = static_cast<uint32_t>(stack_offset),
          // An emulated call bypasses the shadow stack on kernels that have one.
          .emulated = instruction.handling == ProbeHandling::kEmulated && !instruction.IsCall(),
          .repeats = in_loop || may_be_case,
          .late = late,
      });
    }
    late |= instruction.operation == Operation::kSystemCall ||
            instruction.operation == Operation::kRepeatedString ||
            (candidates.empty() && ++refused > kMaxPassedInstructions);
    const std::optional<int64_t> growth = StackGrowth(instruction);
    if (!growth || *growth < 0) break;
    stack_offset += *growth;
    if (!candidates.empty() && (!IsNoRealWork(instruction) || ++passed > kMaxPassedInstructions)) {
      break;
    }
  }
  return candidates;
}

// The first emulated one, or else the first.
std::optional<EntrySite> Cheapest(const std::vector<EntrySite>& candidates) {
  if (candidates.empty()) return std::nullopt;
  const auto emulated = std::ranges::find_if(candidates, &EntrySite::emulated);
  return emulated == candidates.end() ? candidates.front() : *emulated;
}

}  // namespace

JumpRule RuleOf(const Instruction& jump) {
  if (!jump.IsDirectJump() && jump.flow != Flow::kIndirectJump)
    return {.operand = {.base = Register::kRip, .displacement = jump.length}};
  if (jump.IsDirectJump()) {
    return {.operand = {.base = Register::kRip,
                        .displacement = static_cast<int64_t>(jump.target - jump.address)},
            .condition = jump.condition};
  }
  if (!jump.memory) return {.operand = {.base = jump.first}};
  JumpRule rule{.operand = *jump.memory, .in_memory = true};
  if (rule.operand.base == Register::kRip) rule.operand.displacement += jump.length;
  return rule;
}

absl::StatusOr<EntrySites> FindEntrySites(const Module& module, const FunctionBody& body) {
  std::vector<EntrySite> candidates = EntryCandidates(body, StartOfWork(module, body));
  const std::optional<EntrySite> cheapest = Cheapest(candidates);
  if (!cheapest) {
    return absl::FailedPreconditionError("none of its first instructions can be probed safely");
  }
  std::erase_if(candidates, [](const EntrySite& site) { return site.stack_offset != 0; });
  return EntrySites{*cheapest, Cheapest(candidates)};
}

absl::StatusOr<std::vector<ExitSite>> FindExitSites(const Module& module,
                                                    const FunctionBody& body) {
  std::vector<const Instruction*> exits = TailJumps(module, body);
  for (const Instruction& instruction : body.instructions()) {
    if (instruction.flow == Flow::kReturn) exits.push_back(&instruction);
  }
  std::vector<ExitSite> sites;
  for (const Instruction* exit : exits) {
    if (!exit->CanBeProbed()) {
      return absl::FailedPreconditionError(
          absl::StrFormat("its exit at %+d is an instruction that cannot be probed safely",
                          static_cast<int64_t>(exit->address - body.range().start)));
    }
    ExitSite site{exit->address, exit->handling == ProbeHandling::kEmulated};
    if (exit->flow != Flow::kReturn) site.jump = {RuleOf(*exit), DestinationOf(module, *exit)};
    sites.push_back(site);
  }
  return sites;
}

}  // namespace tracer
