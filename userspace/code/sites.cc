#include "code/sites.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "code/split_stack.h"
#include "code/stack_use.h"

namespace tracer {
namespace {

// How far the entry site may move before the time it misses could show.
constexpr size_t kMaxPassedInstructions = 6;

// It takes no time, cannot fault, and leaves the arguments as they were passed.
bool IsNoRealWork(const Instruction& instruction) {
  return (instruction.writes & kIntegerArguments) == 0 &&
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

// The lowest address from `start` on that a direct jump other than `ignored` leads to.
uint64_t FirstJumpTarget(const FunctionBody& body, uint64_t start,
                         absl::Span<const uint64_t> ignored) {
  uint64_t first = body.range().end;
  for (const Instruction& instruction : body.instructions()) {
    if (instruction.IsDirectJump() && instruction.target >= start &&
        std::ranges::count(ignored, instruction.address) == 0) {
      first = std::min(first, instruction.target);
    }
  }
  return first;
}

// The first site that can be probed, then those after it that would serve as well. `ways_in` are
// jumps that a call takes only on its way to `start`.
std::vector<EntrySite> EntryCandidates(const FunctionBody& body, uint64_t start,
                                       absl::Span<const uint64_t> ways_in = {}) {
  const uint64_t first_target = FirstJumpTarget(body, start, ways_in);
  const bool has_table =
      std::ranges::count(body.instructions(), Flow::kIndirectJump, &Instruction::flow) > 0;
  std::vector<EntrySite> candidates;
  int64_t stack_offset = 0;
  size_t passed = 0;
  size_t refused = 0;
  bool late = false;
  bool has_floats = true;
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
          .has_floats = has_floats,
      });
    }
    has_floats &= !instruction.writes_vectors;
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

// Compilers may give a call that moved to a new segment its own copy of the first instructions.
std::optional<EntrySites> EntriesAfter(const StackCheck& check, const FunctionBody& body) {
  const Instruction& resumed = *body.At(check.resumed);
  const bool jumps_back = resumed.flow == Flow::kJump && resumed.target == check.fits;
  std::vector<uint64_t> ways_in = {check.branch};
  if (jumps_back) ways_in.push_back(check.resumed);
  const std::optional<EntrySite> entry = Cheapest(EntryCandidates(body, check.fits, ways_in));
  if (!entry) return std::nullopt;
  if (jumps_back || check.resumed == check.fits) return EntrySites{*entry};
  const std::optional<EntrySite> other = Cheapest(EntryCandidates(body, check.resumed));
  if (!other) return std::nullopt;
  return EntrySites{.cheapest = *entry, .in_new_segment = other};
}

}  // namespace

JumpRule RuleOf(const Instruction& jump) {
  if (jump.ReturnsIfTaken())
    return {.operand = {.base = Register::kRsp}, .in_memory = true, .condition = jump.condition};
  if (jump.through_thunk && jump.flow == Flow::kConditionalJump)
    return {.operand = {.base = jump.first}, .condition = jump.condition};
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
  constexpr absl::string_view kNoSite = "none of its first instructions can be probed safely";
  if (const std::optional<StackCheck> check = FindStackCheck(body)) {
    const std::optional<EntrySites> sites = EntriesAfter(*check, body);
    if (!sites) return absl::FailedPreconditionError(kNoSite);
    return *sites;
  }
  std::vector<EntrySite> candidates = EntryCandidates(body, StartOfWork(module, body));
  const std::optional<EntrySite> cheapest = Cheapest(candidates);
  if (!cheapest) return absl::FailedPreconditionError(kNoSite);
  const EntrySite earliest = candidates[0];
  std::erase_if(candidates, [](const EntrySite& site) { return site.stack_offset != 0; });
  return EntrySites{
      .cheapest = *cheapest, .for_uretprobe = Cheapest(candidates), .earliest = earliest};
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
    if (exit->flow != Flow::kReturn)
      site.jump = {RuleOf(*exit), DestinationOf(module, *exit), exit->ReturnsIfTaken()};
    sites.push_back(site);
  }
  return sites;
}

}  // namespace tracer
