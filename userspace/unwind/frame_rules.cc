#include "unwind/frame_rules.h"

#include <dwarf.h>

#include <algorithm>
#include <cstdlib>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "x86/dwarf_registers.h"

namespace tracer {
namespace {

// With the return address as the last word of the frame.
FrameRule RuleForFrameEnd(uint8_t base, uint64_t offset) {
  return {.frame_end = {Dwarf_Op{.atom = DW_OP_bregx, .number = base, .number2 = offset}},
          .saved = {{kDwarfInstructionPointer, -kStackWordBytes}}};
}

bool IsOffsetFromFrameEnd(absl::Span<const Dwarf_Op> steps) {
  return steps.size() == 2 && steps[0].atom == DW_OP_call_frame_cfa &&
         steps[1].atom == DW_OP_plus_uconst;
}

}  // namespace

const FrameRule& FrameRule::AtEntry() {
  static const FrameRule kRule = RuleForFrameEnd(kDwarfStackPointer, kStackWordBytes);
  return kRule;
}

const FrameRule& FrameRule::ByFramePointer() {
  static const FrameRule kRule = [] {
    constexpr int32_t kTwoWords = 2 * kStackWordBytes;
    FrameRule rule = RuleForFrameEnd(kDwarfFramePointer, kTwoWords);
    rule.saved.emplace_back(kDwarfFramePointer, -kTwoWords);
    return rule;
  }();
  return kRule;
}

FrameRules::FrameRules(ElfFile file)
    : file_(std::move(file)),
      table_(dwarf_getcfi_elf(file_.elf()), dwarf_cfi_end),
      go_functions_(HasGoCode(file_) ? ReadGoFunctions(file_) : std::vector<GoFunction>()) {}

const FrameRule* FrameRules::At(uint64_t address) {
  // Return addresses are few, but a sample may fall on any instruction.
  constexpr size_t kMostKnown = 100'000;
  if (const auto found = known_.find(address); found != known_.end()) return found->second.get();
  if (known_.size() == kMostKnown) known_.clear();
  std::optional<FrameRule> rule = FromGoTable(address);
  if (!rule) rule = FromUnwindTable(address);
  if (!rule && IsInLinkageTable(address)) rule = FrameRule::AtEntry();
  return (known_[address] = rule ? std::make_unique<FrameRule>(*std::move(rule)) : nullptr).get();
}

std::optional<FrameRule> FrameRules::FromUnwindTable(uint64_t address) const {
  Dwarf_Frame* frame = nullptr;
  if (table_ == nullptr || dwarf_cfi_addrframe(table_.get(), address, &frame) != 0)
    return std::nullopt;
  const absl::Cleanup free_frame = [frame] { std::free(frame); };
  bool is_signal = false;
  Dwarf_Op* steps = nullptr;
  size_t count = 0;
  if (dwarf_frame_info(frame, nullptr, nullptr, &is_signal) != kDwarfInstructionPointer ||
      dwarf_frame_cfa(frame, &steps, &count) != 0) {
    return FrameRule{.kind = FrameRule::Kind::kDeadEnd};
  }
  FrameRule rule{.kind = is_signal ? FrameRule::Kind::kSignal : FrameRule::Kind::kCall,
                 .frame_end = {steps, steps + count}};
  for (uint8_t number = 0; number <= kDwarfInstructionPointer; ++number) {
    std::array<Dwarf_Op, 3> room{};
    if (dwarf_frame_register(frame, number, room.data(), &steps, &count) != 0)
      return FrameRule{.kind = FrameRule::Kind::kDeadEnd};
    if (count == 0 && number == kDwarfInstructionPointer) rule.kind = FrameRule::Kind::kOutermost;
    // libdw says that of the stack pointer unless the table has more to say.
    const bool is_frame_end =
        count == 2 && steps[0].atom == DW_OP_call_frame_cfa && steps[1].atom == DW_OP_stack_value;
    if (count == 0 || (number == kDwarfStackPointer && is_frame_end)) continue;
    if (IsOffsetFromFrameEnd({steps, count})) {
      rule.saved.emplace_back(number, static_cast<int32_t>(steps[1].number));
    } else {
      rule.computed.emplace_back(number, FrameRule::Expression(steps, steps + count));
    }
  }
  return rule;
}

// Go has no .eh_frame. Its frame pointers would skip the caller of a function that needs no frame.
std::optional<FrameRule> FrameRules::FromGoTable(uint64_t address) const {
  const auto after = std::ranges::upper_bound(
      go_functions_, address, {}, [](const GoFunction& function) { return function.range.start; });
  if (after == go_functions_.begin() || !std::prev(after)->range.Contains(address))
    return std::nullopt;
  const GoFunction& function = *std::prev(after);
  // The scheduler begins afresh in these two.
  if (function.is_outermost || function.name == "runtime.mcall" ||
      function.name == "runtime.morestack")
    return FrameRule{.kind = FrameRule::Kind::kOutermost};
  if (function.name == "runtime.systemstack")
    return FrameRule{.kind = FrameRule::Kind::kForGoroutine};
  if (function.switches_stacks) return FrameRule{.kind = FrameRule::Kind::kDeadEnd};
  const std::optional<uint32_t> bytes = function.FrameBytesAt(address);
  if (!bytes) return std::nullopt;
  return RuleForFrameEnd(kDwarfStackPointer, uint64_t{*bytes} + kStackWordBytes);
}

// Only GNU ld describes these stubs.
bool FrameRules::IsInLinkageTable(uint64_t address) const {
  return std::ranges::any_of(file_.sections(), [address](const ElfSection& section) {
    return (absl::StartsWith(section.name, ".plt") || section.name == ".iplt") &&
           section.range().Contains(address);
  });
}

}  // namespace tracer
