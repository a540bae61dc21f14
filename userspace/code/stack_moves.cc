#include "code/stack_moves.h"

#include <algorithm>
#include <array>

#include "absl/container/flat_hash_set.h"

namespace tracer {
namespace {

struct RuntimeEntry {
  const char* name;
  int search_depth;  // How many calls away the load may be.
  bool switches;
};

constexpr auto kRuntimeEntries = std::to_array<RuntimeEntry>({
    {"_Unwind_RaiseException", 0, false},
    {"_Unwind_Resume", 0, false},
    {"_Unwind_Resume_or_Rethrow", 0, false},
    {"_Unwind_ForcedUnwind", 0, false},
    {"__libunwind_Registers_x86_64_jumpto", 0, false},
    {"longjmp", 1, false},
    {"siglongjmp", 1, false},
    {"__longjmp_chk", 1, false},
    {"setcontext", 0, false},
    {"swapcontext", 0, true},
    {"jump_fcontext", 0, true},
    {"ontop_fcontext", 0, true},
});

// Sets SP to something other than an offset from the frame pointer.
bool LoadsStackPointer(const Instruction& instruction) {
  return instruction.operation == Operation::kMove && instruction.first == Register::kRsp &&
         instruction.second != Register::kRbp;
}

// The registers into which the function copies SP. kNone stands for memory.
RegisterSet CopiesOfStackPointer(const FunctionBody& body) {
  RegisterSet copies = 0;
  for (const Instruction& instruction : body.instructions()) {
    const bool moves =
        instruction.operation == Operation::kMove && instruction.second == Register::kRsp;
    const bool takes_address = instruction.operation == Operation::kLoadAddress &&
                               instruction.memory && instruction.memory->base == Register::kRsp;
    if (moves || takes_address) copies |= Only(instruction.first);
  }
  return copies & ~Only(Register::kRsp);
}

std::optional<StackMove> MoveAt(const FunctionBody& body, const Instruction& load, bool switches) {
  const absl::Span<const Instruction> after = body.StraightRun(load.end());
  if (after.empty() || !after[0].CanBeProbed() || (switches && !load.CanBeProbed())) {
    return std::nullopt;
  }
  StackMove move{.land_address = load.end()};
  if (switches) move.leave_address = load.address;
  for (const Instruction& instruction : after) {
    if (switches || instruction.operation != Operation::kPop) break;
    move.land_stack_offset += sizeof(uint64_t);
  }
  return move;
}

class RuntimeSearch {
 public:
  explicit RuntimeSearch(const Module& module) : module_(module) {}

  std::vector<StackMove> Run() {
    for (const RuntimeEntry& entry : kRuntimeEntries) {
      if (const FunctionSymbol* symbol = module_.symbols().FindFunction(entry.name)) {
        in_longjmp_ = entry.name == absl::string_view("longjmp");
        Search(symbol->range.start, entry.search_depth, entry.switches);
      }
    }
    for (const absl::string_view ending : std::exchange(longjmp_endings_, {})) SearchCopies(ending);
    return std::move(moves_);
  }

 private:
  absl::string_view Bytes(AddressRange range) const {
    const auto bytes = module_.file().BytesAt(range.start).subspan(0, range.size());
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }

  // glibc ends a cancelled thread's frames with a copy of longjmp that no symbol leads to.
  void SearchCopies(absl::string_view code) {
    const ElfSection* section = module_.file().FindSection(".text");
    if (section == nullptr) return;
    const absl::string_view text = module_.file().SectionBytes(".text");
    for (size_t at = text.find(code); at != absl::string_view::npos; at = text.find(code, at + 1)) {
      const uint64_t load = section->range().start + at;
      const std::optional<AddressRange> copy = module_.unwind_table().RangeContaining(load);
      if (!copy) continue;
      Search(copy->start, 0, false);
      // In glibc 2.41 the checking copy has padding that is no code, and cannot be decoded. As its
      // very last bytes, these are the same instructions all the same.
      if (copy->end == load + code.size() && !FunctionBody::Decode(module_, copy->start).ok()) {
        if (const std::optional<Instruction> first = Decode(module_.file().BytesAt(load), load))
          moves_.push_back({.land_address = first->end()});
      }
    }
  }

  void Search(uint64_t start, int depth, bool switches) {
    if (!seen_.insert(start).second) return;
    const absl::StatusOr<FunctionBody> body = FunctionBody::Decode(module_, start);
    if (!body.ok()) return;
    for (const Instruction& instruction : body->instructions()) {
      if (LoadsStackPointer(instruction)) {
        if (const auto move = MoveAt(*body, instruction, switches)) moves_.push_back(*move);
        const Instruction& last = body->StraightRun(instruction.address).back();
        if (last.flow == Flow::kIndirectJump && in_longjmp_) {
          longjmp_endings_.push_back(Bytes({instruction.address, last.end()}));
        }
      } else if (instruction.flow == Flow::kCall && depth > 0) {
        Search(instruction.target, depth - 1, switches);
      } else if (instruction.flow == Flow::kJump && !body->Contains(instruction.target)) {
        Search(instruction.target, depth, switches);
      }
    }
  }

  const Module& module_;
  absl::flat_hash_set<uint64_t> seen_;
  std::vector<StackMove> moves_;
  bool in_longjmp_ = false;
  std::vector<absl::string_view> longjmp_endings_;
};

}  // namespace

std::vector<StackMove> FindStackMoves(const FunctionBody& body) {
  std::vector<StackMove> moves;
  if (std::ranges::none_of(body.instructions(), LoadsStackPointer)) return moves;
  const RegisterSet copies = CopiesOfStackPointer(body);
  const bool has_frame_pointer = (copies & Only(Register::kRbp)) != 0;
  for (const Instruction& load : body.instructions()) {
    if (!LoadsStackPointer(load)) continue;
    const absl::Span<const Instruction> run = body.StraightRun(load.address);
    // Compilers load SP to free a variable-length array; they then need a frame pointer, and take
    // the frame down before any tail jump.
    const bool jumps_at_once =
        run.back().flow == Flow::kIndirectJump && std::ranges::none_of(run, [](const auto& next) {
          return next.operation == Operation::kPop || next.operation == Operation::kLeave;
        });
    const bool restores_copy = load.second != Register::kNone && (copies & Only(load.second)) != 0;
    if (restores_copy || (has_frame_pointer && !jumps_at_once)) continue;
    if (const auto move = MoveAt(body, load, copies != 0 && !has_frame_pointer)) {
      moves.push_back(*move);
    }
  }
  return moves;
}

std::vector<StackMove> FindRuntimeStackMoves(const Module& module) {
  return RuntimeSearch(module).Run();
}

}  // namespace tracer
