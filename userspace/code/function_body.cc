#include "code/function_body.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "base/status.h"
#include "code/thunks.h"

namespace tracer {
namespace {

constexpr uint8_t kLockPrefix = 0xf0;

enum class ByteUse : uint8_t { kUnknown, kStartsInstruction, kWithinInstruction };

struct Part {
  AddressRange range;
  bool exact_end = false;  // Otherwise it only ends somewhere before the next symbol.
  std::vector<ByteUse> bytes;
};

// Follows the control flow first. What only jump tables and exceptions reach lies in the holes
// that leaves, and a hole is accepted only if nothing suggests that it contains data.
class BodyDecoder {
 public:
  explicit BodyDecoder(const Module& module) : module_(module) {}

  absl::StatusOr<FunctionBody> Run(uint64_t start) {
    start_ = start;
    if (!AddPartContaining(start) || parts_[0].range.start != start) {
      return absl::FailedPreconditionError("its extent is unknown");
    }
    pending_.push_back(start);
    RETURN_IF_ERROR(FollowFlow());
    if (const FunctionSymbol* symbol = module_.symbols().FunctionAt(start)) {
      for (const FunctionSymbol* cold : module_.symbols().ColdParts(*symbol)) {
        if (PartOf(cold->range.start) == nullptr) AddPartContaining(cold->range.start);
      }
    }
    RETURN_IF_ERROR(FillHoles());

    for (const AddressRange& thunk : folded_) {
      std::erase_if(instructions_,
                    [&thunk](const Instruction& within) { return thunk.Contains(within.address); });
    }
    std::ranges::sort(instructions_, {}, &Instruction::address);
    instructions_.shrink_to_fit();
    std::vector<AddressRange> ranges;
    ranges.reserve(parts_.size());
    for (const Part& part : parts_) ranges.push_back(part.range);
    return FunctionBody(std::move(ranges), std::move(instructions_));
  }

 private:
  absl::Status Doubt(absl::string_view what, uint64_t address) const {
    return absl::FailedPreconditionError(absl::StrFormat(
        "it cannot be decoded safely: %s at %+d", what, static_cast<int64_t>(address - start_)));
  }

  Part* PartOf(uint64_t address) {
    for (Part& part : parts_) {
      if (part.range.Contains(address)) return &part;
    }
    return nullptr;
  }

  bool AddPartContaining(uint64_t address) {
    const FunctionSymbol* symbol = module_.symbols().FunctionContaining(address);
    Part part;
    if (symbol != nullptr) part = {symbol->range, symbol->sized};
    if (!part.exact_end) {
      const std::optional<AddressRange> entry = module_.unwind_table().RangeContaining(address);
      if (entry && (symbol == nullptr || entry->start >= symbol->range.start))
        part = {*entry, true};
    }
    if (part.range.size() == 0) return false;
    part.bytes.resize(part.range.size());
    parts_.push_back(std::move(part));
    return true;
  }

  // A jump out of the known parts either leads to another part or leaves the function.
  void NoteJump(const Instruction& jump) {
    if (PartOf(jump.target) == nullptr) {
      const FunctionSymbol* symbol = module_.symbols().FunctionContaining(jump.target);
      const UnwindTable& unwinding = module_.unwind_table();
      const bool is_part = symbol != nullptr ? symbol->cold_part
                                             : unwinding.FrameIsSetUp(jump.address) &&
                                                   unwinding.FrameIsSetUp(jump.target);
      if (!is_part || !AddPartContaining(jump.target)) return;
    }
    pending_.push_back(jump.target);
  }

  std::optional<Instruction> DecodeIn(const Part& part, uint64_t address) {
    std::optional<Instruction> decoded =
        Decode(module_.file().BytesAt(address).subspan(0, part.range.end - address), address);
    if (decoded && (decoded->flow == Flow::kCall ||
                    (decoded->IsDirectJump() && PartOf(decoded->target) == nullptr))) {
      const std::optional<AddressRange> thunk = FoldThunk(module_, *decoded);
      if (thunk && PartOf(thunk->start) != nullptr) folded_.push_back(*thunk);
    }
    return decoded;
  }

  // Fails if it overlaps an instruction that is known already.
  bool Add(Part& part, const Instruction& instruction) {
    const auto bytes = absl::MakeSpan(part.bytes)
                           .subspan(instruction.address - part.range.start, instruction.length);
    if (std::ranges::any_of(bytes, [](ByteUse use) { return use != ByteUse::kUnknown; })) {
      return false;
    }
    std::ranges::fill(bytes, ByteUse::kWithinInstruction);
    bytes[0] = ByteUse::kStartsInstruction;
    instructions_.push_back(instruction);
    has_indirect_jump_ |= instruction.flow == Flow::kIndirectJump;
    has_call_ |= instruction.IsCall();
    if (instruction.IsDirectJump() && !instruction.through_thunk) NoteJump(instruction);
    return true;
  }

  absl::Status FollowFlow() {
    while (!pending_.empty()) {
      const uint64_t address = pending_.back();
      pending_.pop_back();
      Part* part = PartOf(address);
      if (part == nullptr) continue;
      const ByteUse use = part->bytes[address - part->range.start];
      if (use == ByteUse::kStartsInstruction) continue;
      if (use == ByteUse::kWithinInstruction) {
        // Single-threaded code jumps over a lock prefix. Neither form gets a probe.
        if (module_.file().BytesAt(address - 1)[0] == kLockPrefix) continue;
        return Doubt("a jump into an instruction", address);
      }
      const std::optional<Instruction> instruction = DecodeIn(*part, address);
      if (!instruction) return Doubt("an unknown instruction", address);
      const bool goes_on = instruction->FallsThrough() && part->range.Contains(instruction->end());
      if (!Add(*part, *instruction)) return Doubt("overlapping instructions", address);
      if (goes_on) pending_.push_back(instruction->end());
    }
    return absl::OkStatus();
  }

  // Whether the code reads its own bytes: directly, or through an address it has just taken.
  bool ReadsOwnBytes() {
    constexpr size_t kLookAhead = 8;
    for (size_t i = 0; i < instructions_.size(); ++i) {
      const Instruction& instruction = instructions_[i];
      if (!instruction.memory) continue;
      const uint64_t address = instruction.FixedAddress().value_or(
          instruction.memory->base == Register::kNone ? instruction.memory->displacement : 0);
      if (address == start_ || PartOf(address) == nullptr) continue;
      if (instruction.operation != Operation::kLoadAddress) return true;
      for (const Instruction& later : absl::MakeSpan(instructions_).subspan(i + 1, kLookAhead)) {
        if (later.memory && later.memory->base == instruction.first) return true;
        if (later.Writes(instruction.first)) break;
      }
    }
    return false;
  }

  // The instructions of a hole, if it is code from start to end.
  std::optional<std::vector<Instruction>> Sweep(const Part& part, AddressRange hole) {
    std::vector<Instruction> swept;
    for (uint64_t address = hole.start; address < hole.end; address = swept.back().end()) {
      const std::optional<Instruction> instruction = DecodeIn(part, address);
      if (!instruction || instruction->unlikely || instruction->end() > hole.end)
        return std::nullopt;
      swept.push_back(*instruction);
    }
    return swept;
  }

  absl::Status FillHoles() {
    // With neither, no jump table or exception can lead into a hole.
    if (!has_indirect_jump_ && !has_call_) return absl::OkStatus();
    const bool contains_data = ReadsOwnBytes();
    // NOLINTNEXTLINE(modernize-loop-convert): adding instructions may add parts.
    for (size_t index = 0; index < parts_.size(); ++index) {
      const AddressRange range = parts_[index].range;
      for (uint64_t address = range.start; address < range.end;) {
        const auto unknown = [&](uint64_t at) {
          return parts_[index].bytes[at - range.start] == ByteUse::kUnknown;
        };
        AddressRange hole{address, address};
        while (hole.end < range.end && unknown(hole.end)) ++hole.end;
        address = hole.end + 1;
        if (hole.size() == 0 || (hole.end == range.end && !parts_[index].exact_end)) continue;
        const auto swept = contains_data ? std::nullopt : Sweep(parts_[index], hole);
        if (!swept && has_indirect_jump_) return Doubt("data among the code", hole.start);
        if (!swept) continue;
        for (const Instruction& instruction : *swept) Add(parts_[index], instruction);
      }
    }
    // Every jump that the holes added must land on an instruction too.
    return FollowFlow();
  }

  const Module& module_;
  uint64_t start_ = 0;
  std::vector<Part> parts_;
  std::vector<Instruction> instructions_;
  std::vector<uint64_t> pending_;
  std::vector<AddressRange> folded_;  // Retpolines within the parts.
  bool has_indirect_jump_ = false;
  bool has_call_ = false;
};

}  // namespace

absl::StatusOr<FunctionBody> FunctionBody::Decode(const Module& module, uint64_t start) {
  return BodyDecoder(module).Run(start);
}

std::optional<Instruction> InstructionAt(const Module& module, uint64_t address) {
  return Decode(module.file().BytesAt(address), address);
}

std::optional<uint64_t> StartOfCodeAround(const Module& module, uint64_t address) {
  const FunctionSymbol* symbol = module.symbols().FunctionContaining(address);
  if (symbol != nullptr && symbol->sized) return symbol->range.start;
  const std::optional<AddressRange> range = module.unwind_table().RangeContaining(address);
  return range ? std::optional(range->start) : std::nullopt;
}

absl::StatusOr<FunctionBody> FunctionBody::DecodeAround(const Module& module, uint64_t address) {
  return Decode(module, StartOfCodeAround(module, address).value_or(0));
}

bool FunctionBody::Contains(uint64_t address) const {
  return std::ranges::any_of(
      parts_, [address](const AddressRange& part) { return part.Contains(address); });
}

const Instruction* FunctionBody::At(uint64_t address) const {
  const auto found = std::ranges::lower_bound(instructions_, address, {}, &Instruction::address);
  return found != instructions_.end() && found->address == address ? &*found : nullptr;
}

absl::Span<const Instruction> FunctionBody::StraightRun(uint64_t address) const {
  const Instruction* first = At(address);
  if (first == nullptr) return {};
  const Instruction* last = first;
  while (last->flow == Flow::kNext && last != &instructions_.back() &&
         last[1].address == last->end()) {
    ++last;
  }
  return {first, static_cast<size_t>(last - first) + 1};
}

}  // namespace tracer
