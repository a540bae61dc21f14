#include "code/check_chains.h"

#include <Zydis/Mnemonic.h>

#include <algorithm>
#include <array>
#include <set>
#include <tuple>

#include "code/branchless.h"

namespace tracer {
namespace {

using Stretch = std::vector<const Instruction*>;

bool ClearsResult(const Instruction& instruction) {
  return instruction.mnemonic == ZYDIS_MNEMONIC_XOR && instruction.first == Register::kRax &&
         instruction.second == Register::kRax;
}

bool UsesResult(const Instruction& instruction) {
  const MemoryOperand memory = instruction.memory.value_or(MemoryOperand());
  return (instruction.Reads(Register::kRax) && !ClearsResult(instruction)) ||
         memory.base == Register::kRax || memory.index == Register::kRax;
}

bool TestsResult(const Instruction& instruction) {
  const bool against_zero =
      instruction.mnemonic == ZYDIS_MNEMONIC_TEST
          ? instruction.second == Register::kRax || instruction.immediate == 1
          : instruction.mnemonic == ZYDIS_MNEMONIC_CMP && instruction.immediate == 0;
  return against_zero && instruction.first == Register::kRax;
}

// It neither stores anything nor passes on the result, up to where that is overwritten.
bool LeavesResultAlone(const Stretch& stretch) {
  bool has_result = true;
  for (const Instruction* instruction : stretch) {
    if (instruction->writes_memory || (has_result && UsesResult(*instruction))) return false;
    has_result &= !instruction->Writes(Register::kRax);
  }
  return true;
}

// A counter may live in any register, but unlike an argument it is made from its own old value.
bool OnlySetsArguments(const Stretch& stretch) {
  RegisterSet fresh = 0;
  for (const Instruction* instruction : stretch) {
    // What gives up the frame comes before a tail jump.
    if (instruction->flow != Flow::kNext || instruction->Writes(Register::kRsp)) continue;
    const MemoryOperand memory = instruction->memory.value_or(MemoryOperand());
    const bool copies_itself =
        instruction->first == instruction->second && instruction->first != Register::kNone;
    RegisterSet inputs = copies_itself ? 0 : instruction->reads;
    if (instruction->operation == Operation::kLoadAddress)
      inputs |= Only(memory.base) | Only(memory.index);
    if ((instruction->writes & (~kScratchRegisters | (inputs & ~fresh))) != 0) return false;
    fresh |= instruction->writes;
  }
  return true;
}

bool DoesTheSame(const Instruction* first, const Instruction* second) {
  const auto parts = [](const Instruction& instruction) {
    const MemoryOperand memory = instruction.memory.value_or(MemoryOperand());
    return std::tuple(instruction.mnemonic, instruction.first, instruction.second,
                      instruction.immediate, memory.base, memory.index, memory.scale,
                      instruction.FixedAddress().value_or(memory.displacement));
  };
  return parts(*first) == parts(*second);
}

// The one truth value for which `condition` is true of the code's use of it.
template <typename Predicate>
std::optional<bool> OnlyTruthFor(const Stretch& code, Predicate condition) {
  const std::optional<UseOfTruth> of_false = FollowTruth(code, false);
  const std::optional<UseOfTruth> of_true = FollowTruth(code, true);
  if (!of_false || !of_true || condition(*of_false) == condition(*of_true)) return std::nullopt;
  return condition(*of_true);
}

class ChainFinder {
 public:
  ChainFinder(const Module& module, const FunctionBody& body) : module_(module), body_(body) {}

  std::vector<CheckChain> Run() const {
    std::vector<CheckChain> chains;
    std::set<uint64_t> later_checks;
    for (const Instruction& call : body_.instructions()) {
      for (const bool stops_on : {false, true}) {
        CheckChain chain = ChainFrom(call, stops_on);
        if (chain.size() < 2) continue;
        for (size_t i = 1; i < chain.size(); ++i) later_checks.insert(chain[i].address);
        chains.push_back(std::move(chain));
      }
    }
    std::erase_if(chains,
                  [&](const CheckChain& chain) { return later_checks.contains(chain[0].address); });
    return chains;
  }

 private:
  struct Branch {
    std::array<uint64_t, 2> targets{};  // For false, and for true.
    uint8_t result_bytes = 0;
    bool does_nothing_else = false;
  };

  // Through jumps within the function, up to and with the first other transfer. Empty if long.
  Stretch StretchFrom(uint64_t address) const {
    constexpr size_t kLongest = 24;
    Stretch stretch;
    for (const Instruction* at = body_.At(address); at != nullptr && stretch.size() < kLongest;) {
      stretch.push_back(at);
      const bool jumps_within = at->flow == Flow::kJump && body_.Contains(at->target);
      if (at->flow != Flow::kNext && !jumps_within) return stretch;
      at = body_.At(jumps_within ? at->target : at->end());
    }
    return {};
  }

  uint64_t PastJumps(uint64_t address) const {
    for (const Instruction* at : StretchFrom(address)) {
      if (at->flow != Flow::kJump && at->operation != Operation::kPadding) return at->address;
    }
    return address;
  }

  // Compilers copy a short block to spare a jump to it.
  bool IsSamePlace(uint64_t first, uint64_t second) const {
    std::array<Stretch, 2> copies = {StretchFrom(first), StretchFrom(second)};
    if (first == second || copies[0].empty() || copies[1].empty()) return first == second;
    const auto ways_on = [this](const Instruction& last) {
      if (last.flow == Flow::kReturn) return std::set<uint64_t>();
      return std::set{PastJumps(last.target), PastJumps(last.end())};
    };
    if (ways_on(*copies[0].back()) != ways_on(*copies[1].back())) return false;
    for (Stretch& copy : copies) {
      std::erase_if(copy, [](const Instruction* at) {
        return at->flow != Flow::kNext || at->operation == Operation::kPadding;
      });
    }
    return std::ranges::equal(copies[0], copies[1], DoesTheSame);
  }

  std::optional<Branch> BranchOnResult(const Instruction& call) const {
    constexpr uint8_t kZero = 4;
    constexpr uint8_t kNotZero = 5;
    Stretch stretch = call.IsCall() ? StretchFrom(call.end()) : Stretch();
    const auto test =
        std::ranges::find_if(stretch, [](const auto* at) { return TestsResult(*at); });
    if (test == stretch.end()) return std::nullopt;
    const Instruction& jump = *stretch.back();
    const auto keeps_flags = [](const Instruction* at) {
      return at->operation == Operation::kMove || at->operation == Operation::kLoadAddress;
    };
    const uint8_t condition = jump.condition.value_or(0);
    if ((condition != kZero && condition != kNotZero) ||
        !std::all_of(test + 1, stretch.end() - 1, keeps_flags) ||
        std::any_of(stretch.begin(), test,
                    [](const auto* at) { return at->Writes(Register::kRax); })) {
      return std::nullopt;
    }
    Branch branch{{PastJumps(jump.target), PastJumps(jump.end())}, (*test)->operand_bytes};
    if (condition == kNotZero) std::swap(branch.targets[0], branch.targets[1]);
    stretch.erase(test);
    branch.does_nothing_else = OnlySetsArguments(stretch);
    return LeavesResultAlone(stretch) ? std::optional(branch) : std::nullopt;
  }

  // What the function returns from `exit`, given its result `so_far`, if it does no more.
  std::optional<bool> ReturnedFrom(uint64_t exit, bool so_far) const {
    const Stretch stretch = StretchFrom(exit);
    if (stretch.empty() || stretch.back()->flow != Flow::kReturn) return std::nullopt;
    const std::optional<UseOfTruth> use = FollowTruth(stretch, so_far);
    if (!use || use->changes_state || use->result.value_or(2) > 1) return std::nullopt;
    return use->result == 1;
  }

  // For a last check that is returned or counted: the result that acts like a jump to `exit`.
  std::optional<bool> StopsOnWithoutBranch(const Instruction& call, uint64_t exit,
                                           bool so_far) const {
    const std::optional<bool> returned = ReturnedFrom(exit, so_far);
    if (!call.IsCall()) return returned;
    Stretch stretch = StretchFrom(call.end());
    if (returned && !stretch.empty() && stretch.back()->flow == Flow::kReturn) {
      return OnlyTruthFor(stretch, [&returned](const UseOfTruth& use) {
        return !use.changes_state && use.result == returned;
      });
    }
    const auto join = std::ranges::find_if(
        stretch, [&](const auto* at) { return IsSamePlace(at->address, exit); });
    if (join == stretch.end()) return std::nullopt;
    stretch.erase(join, stretch.end());
    return OnlyTruthFor(stretch, [](const UseOfTruth& use) { return !use.changes_state; });
  }

  CheckChain ChainFrom(const Instruction& first, bool stops_on) const {
    std::optional<Branch> branch = BranchOnResult(first);
    if (!branch) return {};
    const uint64_t exit = branch->targets[stops_on ? 1 : 0];
    CheckChain chain = {
        {first.address, DestinationOf(module_, first), stops_on, branch->result_bytes}};
    while (branch) {
      const Stretch stretch = StretchFrom(branch->targets[chain.back().stops_on ? 0 : 1]);
      if (stretch.empty() || !LeavesResultAlone(stretch) || !OnlySetsArguments(stretch)) break;
      const Instruction& call = *stretch.back();
      if ((!call.IsCall() && call.flow != Flow::kJump) ||
          std::ranges::count(chain, call.address, &ChainedCheck::address) > 0)
        break;
      branch = BranchOnResult(call);
      std::optional<bool> next_stops_on;
      if (!branch) {
        next_stops_on = StopsOnWithoutBranch(call, exit, chain.back().stops_on);
      } else if (branch->does_nothing_else &&
                 IsSamePlace(branch->targets[0], exit) != IsSamePlace(branch->targets[1], exit)) {
        next_stops_on = IsSamePlace(branch->targets[1], exit);
      }
      if (!next_stops_on) break;
      chain.push_back({call.address, DestinationOf(module_, call), *next_stops_on,
                       branch.value_or(Branch()).result_bytes});
    }
    return chain;
  }

  const Module& module_;
  const FunctionBody& body_;
};

}  // namespace

std::vector<CheckChain> FindCheckChains(const Module& module, const FunctionBody& body) {
  return ChainFinder(module, body).Run();
}

}  // namespace tracer
