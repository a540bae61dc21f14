#include "patch/patch_chooser.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "code/call_graph.h"
#include "code/jump_tables.h"
#include "code/stack_use.h"
#include "x86/opcodes.h"
#include "x86/platform.h"

namespace tracer {
namespace {

constexpr uint64_t kShortReach = 128;

bool IsOnOnePage(uint64_t start, uint64_t end) {
  return start / kPageBytes == (end - 1) / kPageBytes;
}

bool IsPlainCall(const Instruction& instruction) {
  return instruction.flow == Flow::kCall && instruction.length == kJumpBytes &&
         !instruction.through_thunk;
}

// Also one through the GOT, or what a linker has made of that: both have one byte more.
bool CanBeRedirected(const Instruction& call) {
  if (call.length != kJumpBytes + 1 || call.through_thunk) return IsPlainCall(call);
  return call.flow == Flow::kCall || (call.flow == Flow::kIndirectCall && call.distance_offset > 0);
}

// Other tools put uprobes on a function's first instruction. The kernel then runs that from the
// file, and in the end writes the file's first byte back. These three bear that even if patched.
bool SurvivesUprobe(const Instruction& instruction) {
  return IsPlainCall(instruction) ||
         (instruction.flow == Flow::kJump && instruction.length == kJumpBytes) ||
         (instruction.flow == Flow::kReturn && instruction.length == 1);
}

bool MovesStack(const Instruction& instruction) {
  return instruction.flow == Flow::kNext && instruction.Writes(Register::kRsp);
}

// True where that is not known.
bool MayStartInstruction(const Module& module, uint64_t address) {
  uint64_t at = StartOfCodeAround(module, address).value_or(address);
  while (at < address) {
    const std::optional<Instruction> instruction = InstructionAt(module, at);
    if (!instruction) return true;
    // A jump may have a prefix.
    if (instruction->IsDirectJump() && instruction->end() == address + kShortJumpBytes) return true;
    at = instruction->end();
  }
  return at == address;
}

}  // namespace

PatchChooser::PatchChooser(const PatchRules& rules, const FunctionBody& body,
                           std::vector<Patch> patches)
    : rules_(rules),
      body_(body),
      patches_(std::move(patches)),
      has_static_probes_(rules.module.file().FindSection(".note.stapsdt") != nullptr) {
  FindOwnTargets();
  const absl::Span<const Instruction> prologue = body.StraightRun(body.range().start);
  has_frame_pointer_ = std::ranges::any_of(prologue.subspan(0, 3), [](const Instruction& move) {
    return move.operation == Operation::kMove && move.first == Register::kRbp &&
           move.second == Register::kRsp;
  });
}

void PatchChooser::FindOwnTargets() {
  const Module& module = rules_.module;
  const auto is_label = [this](uint64_t address) {
    return address != body_.range().start && body_.At(address) != nullptr;
  };
  bool jumps_indirectly = false;
  bool computes_labels = false;
  for (const Instruction& instruction : body_.instructions()) {
    if (instruction.IsDirectJump() && body_.Contains(instruction.target))
      own_targets_.insert(instruction.target);
    std::optional<uint64_t> taken;
    if (instruction.operation == Operation::kLoadAddress) taken = instruction.FixedAddress();
    if (instruction.immediate && module.file().HasFixedAddresses()) taken = instruction.immediate;
    if (taken && is_label(*taken)) {
      own_targets_.insert(*taken);
      computes_labels = true;
    }
    has_labels_ |= instruction.address != body_.range().start &&
                   rules_.entrances.IsPointedAt(instruction.address);
    if (instruction.flow != Flow::kIndirectJump) continue;
    jumps_indirectly = true;
    const std::set<uint64_t> cases = TargetsOfJumpTable(module, body_, instruction);
    has_unknown_targets_ |= cases.empty() && IsJumpTable(module, body_, instruction);
    own_targets_.insert(cases.begin(), cases.end());
  }
  has_labels_ |= computes_labels;
  // A table may then hold distances from such a label.
  has_unknown_targets_ |= jumps_indirectly && computes_labels;
  for (const AddressRange& part : body_.parts()) {
    if (part.start != body_.range().start) own_targets_.insert(part.start);
    for (const auto& pad : module.unwind_table().LandingPadsAround(module.file(), part.start))
      own_targets_.insert(pad.address);
  }
}

bool PatchChooser::IsEntered(uint64_t address) const {
  return own_targets_.contains(address) || rules_.entrances.Contains(address) ||
         rules_.module.symbols().FunctionAt(address) != nullptr || MayBeJumpedToFromNearby(address);
}

// From code that is not this function's, as functions written in assembly may have it.
bool PatchChooser::MayBeJumpedToFromNearby(uint64_t address) const {
  if (!rules_.entrances.MayBeTargetOfShortJump(address)) return false;
  const ElfFile& file = rules_.module.file();
  uint64_t from = address - kShortReach - 1;
  while (from != address && file.BytesAt(from).size() <= address - from) ++from;
  const absl::Span<const uint8_t> bytes =
      file.BytesAt(from).subspan(0, address - from + kShortReach);
  for (size_t i = 0; i + kShortJumpBytes <= bytes.size(); ++i) {
    const uint64_t at = from + i;
    if (at + kShortJumpBytes + static_cast<int8_t>(bytes[i + 1]) != address ||
        !IsShortJumpOpcode(bytes[i])) {
      continue;
    }
    const auto next = std::ranges::upper_bound(body_.instructions(), at, {}, &Instruction::address);
    const bool is_own = next != body_.instructions().begin() && next[-1].end() > at;
    if (!is_own && MayStartInstruction(rules_.module, at)) return true;
  }
  return false;
}

bool PatchChooser::MayFault(const Instruction& instruction) const {
  if (instruction.may_trap) return true;
  if (!instruction.memory || instruction.operation == Operation::kLoadAddress) return false;
  const auto& [base, index, scale, displacement] = *instruction.memory;
  if (index != Register::kNone) return true;
  return !(base == Register::kRsp || (base == Register::kRbp && has_frame_pointer_) ||
           (base == Register::kRip && instruction.flow == Flow::kIndirectJump) ||
           (base == Register::kNone && instruction.is_thread_local));
}

bool PatchChooser::IsMovable(const Instruction& instruction) const {
  const auto within = own_targets_.upper_bound(instruction.address);
  if (instruction.is_tied_to_address || instruction.IsCall() || instruction.through_thunk ||
      rules_.probed.contains(instruction.address) ||
      (within != own_targets_.end() && *within < instruction.end()) ||
      (instruction.address == body_.range().start && !SurvivesUprobe(instruction)) ||
      (instruction.operation == Operation::kPadding && has_static_probes_)) {
    return false;
  }
  // A handler may know a fault by its address.
  return !MayFault(instruction) ||
         (rules_.may_displace_faults && !rules_.entrances.IsPointedAt(instruction.address));
}

bool PatchChooser::CanJoinNext(const Instruction* instruction) const {
  if (instruction == &body_.instructions().back()) return false;
  const Instruction& next = instruction[1];
  // An indirect jump finds the frame whole, so it cannot land halfway through its making or end.
  if (has_unknown_targets_ && !(MovesStack(*instruction) && MovesStack(next))) return false;
  return instruction->FallsThrough() && instruction->end() == next.address &&
         IsMovable(*instruction) && IsMovable(next) && !IsEntered(next.address);
}

bool PatchChooser::AreFlagsLiveAt(const Instruction& instruction) const {
  for (const Instruction& later : body_.StraightRun(instruction.address)) {
    if (later.reads_flags) return true;
    if (later.replaces_flags || later.IsCall()) return false;
  }
  // Compilers keep no flags across a call, but assembly might.
  return true;
}

// The nops that nothing runs, after a return or a jump.
uint64_t PatchChooser::PaddingAfter(const Instruction& instruction) const {
  if (instruction.FallsThrough()) return 0;
  const Module& module = rules_.module;
  uint64_t end = instruction.end();
  while (end < instruction.address + kJumpBytes) {
    // The cheap tests come before decoding, since most functions have no padding within.
    if (own_targets_.contains(end) || rules_.probed.contains(end) ||
        (!body_.Contains(end) && StartOfCodeAround(module, end))) {
      break;
    }
    const std::optional<Instruction> next = InstructionAt(module, end);
    if (!next || next->operation != Operation::kPadding || IsEntered(end)) break;
    end = next->end();
  }
  return end - instruction.end();
}

uint64_t PatchChooser::RoomIn(const Stretch& stretch) const {
  return stretch.last->end() + PaddingAfter(*stretch.last) - stretch.first->address;
}

// Until it has that much room, or can grow no more.
PatchChooser::Stretch PatchChooser::Grow(const Instruction& seed, uint64_t bytes,
                                         bool backwards_too) const {
  Stretch stretch{&seed, &seed};
  while (RoomIn(stretch) < bytes) {
    if (CanJoinNext(stretch.last) && !IsTaken(stretch.last[1])) {
      ++stretch.last;
    } else if (backwards_too && stretch.first != body_.instructions().data() &&
               CanJoinNext(stretch.first - 1) && !IsTaken(stretch.first[-1])) {
      --stretch.first;
    } else {
      break;
    }
  }
  return stretch;
}

Patch* PatchChooser::PatchAround(uint64_t address) {
  const auto found = std::ranges::find_if(
      patches_, [address](const Patch& patch) { return patch.range().Contains(address); });
  return found == patches_.end() ? nullptr : &*found;
}

bool PatchChooser::IsTaken(const Instruction& instruction) const {
  return std::ranges::any_of(
      patches_, [&](const Patch& patch) { return patch.range().Contains(instruction.address); });
}

Patch PatchChooser::PatchOver(uint64_t start, uint64_t end) const {
  const absl::Span<const uint8_t> code = rules_.module.file().BytesAt(start).first(end - start);
  return {.address = start, .code = {code.begin(), code.end()}};
}

// Makes the patch that ends where the stretch begins, or begins where it ends, take it in.
Patch* PatchChooser::JoinNeighbour(const Stretch& stretch) {
  const uint64_t start = stretch.first->address;
  const uint64_t end = stretch.last->end();
  Patch* before = PatchAround(start - 1);
  if (before != nullptr && before->form == Patch::Form::kJump &&
      stretch.first != body_.instructions().data() && CanJoinNext(stretch.first - 1)) {
    before->code += PatchOver(start, end).code;
    return before;
  }
  Patch* after = PatchAround(end);
  if (after != nullptr && after->form == Patch::Form::kJump && CanJoinNext(stretch.last) &&
      IsOnOnePage(start, end + kJumpBytes)) {
    after->code.insert(0, PatchOver(start, end).code);
    after->address = start;
    return after;
  }
  return nullptr;
}

// Displaces ten bytes nearby. They need only five for their own jump.
std::optional<uint64_t> PatchChooser::MakeRelay(const AddressRange& short_jump) {
  const std::vector<Instruction>& all = body_.instructions();
  const uint64_t origin = short_jump.start + kShortJumpBytes;
  const auto beyond =
      std::ranges::lower_bound(all, origin + kShortReach - kJumpBytes, {}, &Instruction::address);
  for (auto seed = std::make_reverse_iterator(beyond); seed != all.rend(); ++seed) {
    const uint64_t relay = seed->address + kJumpBytes;
    if (relay + kShortReach < origin) break;
    if (!IsMovable(*seed) || IsTaken(*seed) || seed->operation == Operation::kPadding ||
        static_cast<char>(relay - origin) == kBreakpointOpcode ||
        !IsOnOnePage(std::min(seed->address, short_jump.start),
                     std::max(relay + kJumpBytes, origin))) {
      continue;
    }
    const AddressRange host{seed->address,
                            seed->address + RoomIn(Grow(*seed, 2 * kJumpBytes, false))};
    if (host.size() < 2 * kJumpBytes || host.Overlaps(short_jump)) continue;
    patches_.emplace_back(PatchOver(host.start, host.end)).hosts_relay = true;
    return relay;
  }
  return std::nullopt;
}

bool PatchChooser::Cover(const Instruction& instruction, const Hook& hook, bool may_use_relay) {
  Patch* patch = PatchAround(instruction.address);
  if (patch == nullptr) {
    if (!IsMovable(instruction)) return false;
    const Stretch stretch = Grow(instruction, kJumpBytes, true);
    const AddressRange room{stretch.first->address, stretch.first->address + RoomIn(stretch)};
    if (room.size() >= kJumpBytes && IsOnOnePage(room.start, room.start + kJumpBytes)) {
      patch = &patches_.emplace_back(PatchOver(room.start, room.end));
    } else if (patch = JoinNeighbour(stretch); patch == nullptr) {
      const std::optional<uint64_t> relay =
          may_use_relay && room.size() >= kShortJumpBytes ? MakeRelay(room) : std::nullopt;
      if (!relay) return false;
      patch = &patches_.emplace_back(PatchOver(room.start, room.end));
      patch->form = Patch::Form::kShortJump;
      patch->relay = *relay;
    }
  }
  // What follows a call comes before anything else that the next instruction means.
  Hook& added = *patch->hooks.insert(
      hook.kind == Hook::Kind::kAfterCall ? patch->hooks.begin() : patch->hooks.end(), hook);
  if (patch->form == Patch::Form::kCall) added.stack_offset += sizeof(uint64_t);
  return true;
}

bool PatchChooser::RedirectCall(const Instruction& call, Hook& hook) {
  if (!(call.address == body_.range().start ? IsPlainCall(call) : CanBeRedirected(call)) ||
      IsTaken(call) || rules_.probed.contains(call.address) ||
      !IsOnOnePage(call.address, call.end()))
    return false;
  hook.address = call.address;
  hook.stack_offset += sizeof(uint64_t);
  Patch& patch = patches_.emplace_back(PatchOver(call.address, call.end()));
  patch.form = Patch::Form::kCall;
  patch.hooks.push_back(hook);
  return true;
}

absl::StatusOr<Hook> PatchChooser::AddEntry(bool needs_arguments) {
  // How far the entry may move before the time that it misses could show.
  constexpr size_t kMostPassed = 6;
  const uint64_t start = body_.range().start;
  const auto run = body_.StraightRun(start).subspan(0, kMostPassed + 1);
  if (run.empty() || run[0].operation == Operation::kPadding)
    return absl::FailedPreconditionError(
        "it begins with a nop, which the program may patch itself");
  for (const bool may_use_relay : {false, true}) {
    uint32_t stack_offset = 0;
    for (const Instruction& instruction : run) {
      if (instruction.address == start ? own_targets_.contains(start)
                                       : IsEntered(instruction.address))
        break;
      Hook hook{.keeps_flags = AreFlagsLiveAt(instruction),
                .address = instruction.address,
                .stack_offset = stack_offset};
      if (RedirectCall(instruction, hook)) return hook;
      if (Cover(instruction, hook, may_use_relay && instruction.address != start)) return hook;
      const std::optional<int64_t> growth = StackGrowth(instruction);
      if (!growth || *growth < 0 || instruction.operation == Operation::kSystemCall ||
          instruction.operation == Operation::kRepeatedString ||
          (needs_arguments &&
           ((instruction.writes & kIntegerArguments) != 0 || instruction.writes_vectors))) {
        break;
      }
      stack_offset += *growth;
    }
  }
  const auto loop = own_targets_.lower_bound(start);
  return absl::FailedPreconditionError(loop != own_targets_.end() && *loop <= run[0].end()
                                           ? "a loop leads back to its start"
                                           : "there is no room for a jump at its start");
}

absl::Status PatchChooser::AddExit(const ExitSite& exit) {
  const Instruction& instruction = *body_.At(exit.address);
  const auto refusal = [](absl::string_view why) {
    return absl::FailedPreconditionError(absl::StrCat("one of its exits ", why));
  };
  if (instruction.flow == Flow::kIndirectJump && has_labels_ && !instruction.FixedAddress())
    return refusal("may be a computed goto");
  if (instruction.through_thunk) return refusal("is a retpoline");
  const Hook hook{.kind = exit.jump ? Hook::Kind::kTailJump : Hook::Kind::kReturn,
                  .address = exit.address};
  if (Cover(instruction, hook, true)) return absl::OkStatus();
  return refusal(MayFault(instruction) && !rules_.may_displace_faults
                     ? "may fault, and a signal handler might then unwind"
                     : "has no room for a jump");
}

bool PatchChooser::AddAfterCall(Hook hook) {
  const uint64_t start = hook.address;
  for (const Instruction& instruction : body_.StraightRun(start)) {
    hook.lateness = instruction.address - start;
    hook.address = instruction.address;
    if (hook.lateness > kJumpBytes || (hook.lateness > 0 && IsEntered(hook.address))) break;
    if (Cover(instruction, hook, false) || RedirectCall(instruction, hook)) return true;
    // The hook needs the callee's result, and the stack as that left it.
    if (instruction.Writes(Register::kRax) || instruction.Writes(Register::kRsp) ||
        (hook.needs_floats && instruction.writes_vectors))
      break;
  }
  return false;
}

}  // namespace tracer
