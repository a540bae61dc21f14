#include "code/split_stack.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "code/call_graph.h"

namespace tracer {
namespace {

// In the thread's control block, which %fs points to.
constexpr uint64_t kSegmentEndOffset = 0x70;

// The `ret` after a call to __morestack, if the code at `address` is such a call. It is known by
// its arguments, which no other function takes in these registers.
const Instruction* LoneReturnAfter(const FunctionBody& body, uint64_t address) {
  constexpr RegisterSet kSizes = Only(Register::kR10) | Only(Register::kR11);
  const absl::Span<const Instruction> run = body.StraightRun(address);
  if (run.empty() || !run.back().IsCall()) return nullptr;
  RegisterSet written = 0;
  for (const Instruction& instruction : run.first(run.size() - 1)) written |= instruction.writes;
  // A nested function moves its static chain from r10 to rax.
  if ((written & ~Only(Register::kRax)) != kSizes) return nullptr;
  const Instruction* next = body.At(run.back().end());
  return next != nullptr && next->flow == Flow::kReturn ? next : nullptr;
}

// Of the code that sets a segment's end, only __morestack calls through a register.
std::optional<SegmentManager> ReadMorestack(const absl::StatusOr<FunctionBody>& body) {
  if (!body.ok()) return std::nullopt;
  SegmentManager manager;
  for (const Instruction& call : body->instructions()) {
    if (call.flow == Flow::kCall) manager.helpers.insert(call.target);
    if (call.flow != Flow::kIndirectCall || call.memory) continue;
    const Instruction* next = body->At(call.end());
    if (next != nullptr && next->CanBeProbed()) manager.return_address = next->address;
  }
  if (manager.return_address == 0) return std::nullopt;
  return manager;
}

}  // namespace

std::optional<StackCheck> FindStackCheck(const FunctionBody& body) {
  // Linkers may replace the comparison, so only the branch and what follows it are certain.
  const absl::Span<const Instruction> run = body.StraightRun(body.range().start);
  if (run.empty() || run.back().flow != Flow::kConditionalJump) return std::nullopt;
  const Instruction& branch = run.back();
  for (const auto& [fits, grows] :
       {std::pair(branch.end(), branch.target), std::pair(branch.target, branch.end())}) {
    const Instruction* ret = LoneReturnAfter(body, grows);
    if (ret != nullptr && body.At(ret->end()) != nullptr && body.At(fits) != nullptr)
      return StackCheck{branch.address, fits, ret->address, ret->end()};
  }
  return std::nullopt;
}

std::optional<SegmentManager> FindSegmentManager(const Module& module) {
  if (const FunctionSymbol* symbol = module.symbols().FindFunction("__morestack"))
    return ReadMorestack(FunctionBody::Decode(module, symbol->range.start));
  const ElfSection* section = module.file().FindSection(".text");
  if (!module.symbols().stripped() || module.IsSystemLibrary() || section == nullptr)
    return std::nullopt;
  constexpr absl::string_view kSetsSegmentEnd("\x64\x48\x89\x04\x25\x70\0\0\0", 9);
  const absl::string_view text = module.file().SectionBytes(".text");
  for (size_t at = text.find(kSetsSegmentEnd); at != absl::string_view::npos;
       at = text.find(kSetsSegmentEnd, at + 1)) {
    const auto body = FunctionBody::DecodeAround(module, section->range().start + at);
    if (std::optional<SegmentManager> found = ReadMorestack(body)) return found;
  }
  return std::nullopt;
}

bool SegmentManager::Includes(const Module& module, const FunctionBody& body) const {
  if (FindStackCheck(body)) return false;
  const absl::string_view name = NameOf(module, {body.range().start});
  if (name.empty()) {
    return helpers.contains(body.range().start) ||
           std::ranges::count(body.instructions(), kSegmentEndOffset, &Instruction::FixedAddress) >
               0;
  }
  // libgcc also wraps pthread_create, to give each thread its segments and to free them.
  constexpr auto kForThreads = std::to_array<absl::string_view>(
      {"__wrap_pthread_create", "stack_split_initialize_thread", "create_key", "free_segments"});
  return std::ranges::count(kForThreads, name) > 0 ||
         StartsWithAny(name, {"__morestack", "__generic_morestack", "__generic_releasestack",
                              "__generic_findstack", "__stack_split_initialize"});
}

}  // namespace tracer
