#include "patch/stub_image.h"

#include <algorithm>
#include <array>

#include "code/instruction.h"
#include "patch/heap_stubs.h"
#include "patch/machine_code.h"
#include "x86/opcodes.h"
#include "x86/platform.h"

namespace tracer {
namespace {

// All jumps that differ only in their low two bytes lie within this distance of each other.
constexpr uint64_t kLeastBetweenHops = 1 << 16;

uint64_t WholePages(uint64_t bytes) { return (bytes + kPageBytes - 1) / kPageBytes * kPageBytes; }

std::string JumpFrom(uint64_t address, uint64_t target, uint8_t opcode) {
  MachineCode jump(address);
  jump.PutRelative({opcode}, target);
  return jump.bytes();
}

// When any tool removes a uprobe from the file, the kernel restores the file's byte at that place
// in every process where the byte is 0xcc, a breakpoint. So no byte of a jump may be 0xcc. If the
// direct jump would have one, it goes to a *hop* instead: a second jump, placed at a harmless
// distance.
std::optional<std::string> SafeJump(uint64_t address, uint64_t target, uint8_t opcode,
                                    std::array<MachineCode, 2>& hops) {
  const auto try_jump = [&](uint64_t to) {
    const std::string jump = JumpFrom(address, to, opcode);
    return jump.find(kBreakpointOpcode) == std::string::npos ? std::optional(jump) : std::nullopt;
  };
  if (std::optional<std::string> jump = try_jump(target)) return jump;
  constexpr uint64_t kMostSkipped = 260;
  for (MachineCode& area : hops) {
    for (uint64_t skipped = 0; skipped < kMostSkipped; ++skipped) {
      std::optional<std::string> jump = try_jump(area.here() + skipped);
      if (!jump) continue;
      area.Put(std::string(skipped, kNopOpcode));
      area.PutJump(target);
      return jump;
    }
  }
  return std::nullopt;
}

}  // namespace

// Writes the stubs in two streams: `usual_` is what an untimed call runs, and `rare_` is the way to
// the routines. Their sizes depend on no address, so a dry run can measure them.
class StubImage::Writer {
 public:
  Writer(const StubImage& image, const Placement& placement)
      : image_(image),
        bias_(placement.bias),
        data_{placement.image, placement.image + image.cells_offset(), placement.marks},
        start_(placement.image + image.counters_bytes()),
        routines_(start_ + image.HopBytes()),
        usual_(routines_),
        rare_(routines_ + image.usual_bytes_) {
    usual_.Put(StubRoutines(data_));
    for (const Patch& patch : image.patches_) {
      stubs_.push_back(patch.heap ? PutHeapHook(patch, *patch.heap) : usual_.here());
      PutStub(patch);
    }
  }

  const MachineCode& usual() const { return usual_; }
  const MachineCode& rare() const { return rare_; }

  absl::StatusOr<BuiltStubs> Finish() {
    const uint64_t hop_bytes = image_.HopBytes();
    std::array hops = {MachineCode(start_), MachineCode(start_ + image_.code_bytes() - hop_bytes)};
    for (size_t i = 0; i < stubs_.size(); ++i) {
      if (!AddChanges(image_.patches_[i], stubs_[i], hops)) return TooFar();
    }
    if (!usual_.reaches() || !rare_.reaches() || hops[0].bytes().size() > hop_bytes ||
        hops[1].bytes().size() > hop_bytes) {
      return TooFar();
    }
    std::ranges::sort(built_.changes, {}, &CodeChange::address);
    built_.trap_offset = hop_bytes + OffsetOfTrap();
    built_.code = hops[0].bytes();
    built_.code.resize(hop_bytes);
    built_.code += usual_.bytes();
    built_.code += rare_.bytes();
    built_.code.resize(image_.code_bytes() - hop_bytes);
    built_.code += hops[1].bytes();
    return std::move(built_);
  }

 private:
  static absl::Status TooFar() {
    return absl::OutOfRangeError("its code and the stubs cannot reach each other");
  }

  std::string OriginalAt(uint64_t address, size_t bytes) const {
    const auto next = std::ranges::upper_bound(image_.patches_, address, {}, &Patch::address);
    return next[-1].code.substr(address - next[-1].address, bytes);
  }

  bool AddChanges(const Patch& patch, uint64_t stub, std::array<MachineCode, 2>& hops) {
    const bool is_short = patch.form == Patch::Form::kShortJump;
    const uint64_t at = is_short ? patch.relay : patch.address;
    // A call must return to the same address, so a longer one gets a prefix that means nothing.
    const bool is_call = patch.form == Patch::Form::kCall;
    const std::string prefix(is_call ? patch.code.size() - kJumpBytes : 0, '\x67');
    const std::optional<std::string> jump =
        SafeJump(at + prefix.size() + bias_, stub, is_call ? 0xe8 : 0xe9, hops);
    if (!jump) return false;
    built_.changes.push_back(
        {at + bias_, OriginalAt(at, prefix.size() + kJumpBytes), prefix + *jump});
    if (is_short) {
      const auto distance = static_cast<char>(patch.relay - patch.address - kShortJumpBytes);
      built_.changes.push_back(
          {patch.address + bias_, OriginalAt(patch.address, kShortJumpBytes), {'\xeb', distance}});
    }
    // A patch that hosts a relay is never removed: a signal may have interrupted a thread there.
    if (patch.hosts_relay) return true;
    for (const Hook& hook : patch.hooks) built_.changes.back().functions.push_back(hook.function);
    return true;
  }

  static Instruction DecodeAt(absl::string_view code, uint64_t start, uint64_t offset) {
    const absl::Span<const uint8_t> bytes(reinterpret_cast<const uint8_t*>(code.data()),
                                          code.size());
    return Decode(bytes.subspan(offset), start + offset).value();
  }

  // Writes the heap routine, and then code that redoes the prologue which the routine undoes.
  // Returns where the patch must jump to.
  uint64_t PutHeapHook(const Patch& patch, const HeapHook& hook) {
    const uint64_t twin = hook.function.nothrow_twin.value_or(-bias_) + bias_;
    const HeapRoutine routine = MakeHeapRoutine(
        patch,
        {data_.marks, data_.periods + image_.slots_.at(kHeapPeriod) * sizeof(StubPeriod), twin});
    const uint64_t stub = usual_.here() + routine.entry;
    const uint64_t offset = usual_.here() - start_;
    if (routine.trap_before)
      built_.heap_traps.push_back({offset + *routine.trap_before, hook.function, false});
    if (routine.trap_after)
      built_.heap_traps.push_back({offset + *routine.trap_after, hook.function, true});
    usual_.Put(routine.code);
    for (uint64_t at = 0; at < hook.prologue.size();) {
      const Instruction instruction =
          DecodeAt(hook.prologue, patch.address - hook.prologue.size(), at);
      PutMoved(instruction, absl::string_view(hook.prologue).substr(at, instruction.length),
               nullptr);
      at += instruction.length;
    }
    if (patch.form != Patch::Form::kCall) return stub;
    const uint64_t return_address = patch.range().end + bias_;
    usual_.Put32({0x68}, return_address);                          // push
    usual_.Put32({0xc7, 0x44, 0x24, 0x04}, return_address >> 32);  // mov [rsp + 4]
    return stub;
  }

  void PutStub(const Patch& patch) {
    for (uint64_t offset = 0; offset < patch.code.size();) {
      const Instruction instruction = DecodeAt(patch.code, patch.address, offset);
      const Hook* if_taken = nullptr;
      for (const Hook& hook : patch.hooks) {
        if (hook.address != instruction.address || patch.heap) continue;
        if (hook.kind == Hook::Kind::kTailJump && instruction.condition) {
          if_taken = &hook;
        } else {
          PutHook(hook);
        }
      }
      PutMoved(instruction, absl::string_view(patch.code).substr(offset, instruction.length),
               if_taken);
      if (!instruction.FallsThrough() || instruction.IsCall()) return;
      built_.origins.emplace_back(usual_.here() - start_, instruction.end() - 1);
      offset += instruction.length;
    }
    usual_.PutJump(patch.range().end + bias_);
  }

  void PutMoved(const Instruction& instruction, absl::string_view bytes, const Hook* if_taken) {
    const uint64_t target = instruction.target + bias_;
    const uint8_t condition = instruction.condition.value_or(0);
    if (if_taken != nullptr) {
      const size_t not_taken = usual_.PutShortJump(0x70 | (condition ^ 1));
      PutHook(*if_taken);
      usual_.PutJump(target);
      usual_.Land(not_taken);
    } else if (instruction.condition) {
      usual_.PutRelative({0x0f, static_cast<uint8_t>(0x80 | condition)}, target);
    } else if (instruction.flow == Flow::kJump || instruction.flow == Flow::kCall) {
      // The call has been made already, to this stub.
      usual_.PutJump(target);
    } else if (instruction.flow == Flow::kIndirectCall) {
      usual_.PutRelative({0xff, 0x25},
                         instruction.FixedAddress().value_or(0) + bias_);  // jmp [...]
    } else if (const size_t offset = instruction.distance_offset; offset > 0) {
      usual_.Put(bytes.substr(0, offset));
      usual_.PutDistance(instruction.FixedAddress().value_or(0) + bias_,
                         bytes.substr(offset + sizeof(int32_t)));
    } else {
      usual_.Put(bytes);
    }
  }

  void PutHook(const Hook& hook) {
    const uint32_t slot = image_.slots_.at(hook.function);
    // After a call, SP is one word above the slot that held the return address.
    const auto stack_offset = static_cast<int32_t>(
        hook.stack_offset - (hook.kind == Hook::Kind::kAfterCall ? sizeof(uint64_t) : 0));
    if (hook.kind == Hook::Kind::kEntry) {
      PutCounting(hook, slot);
    } else {
      PutLookForMark(hook, stack_offset);
    }
    // Either way, the rare path now has all registers as they were, and SP below the red zone.
    rare_.Put32({0x68}, stack_offset);  // push
    rare_.Put32({0x68}, slot);
    rare_.Put32({0x68}, hook.site);
    // mov [rsp + 4], distance
    rare_.Put32({0xc7, 0x44, 0x24, 0x04},
                hook.address - hook.lateness + bias_ - (routines_ + OffsetOfTrap()));
    rare_.PutRelative({0xe8}, routines_ + OffsetOfRoutine(hook.kind));  // call
    rare_.MoveStackPointer(kHookFrameBytes);
    rare_.PutJump(usual_.here());
  }

  void PutCounting(const Hook& hook, uint32_t slot) {
    using namespace std::string_literals;
    const uint64_t cell = data_.cells + slot * sizeof(StubCell);
    if (hook.keeps_flags) {
      // Far quicker than pushf and popf.
      usual_.MoveStackPointer(-kRedZoneBytes);
      usual_.Put({0x50, 0x9f, 0x0f, 0x90, 0xc0});  // push rax; lahf; seto al
    }
    usual_.PutRelative({0x83, 0x3d}, data_.periods + slot * sizeof(StubPeriod), "\0"s);  // cmp 0
    const size_t is_off = usual_.PutShortJump(0x74);                                     // je
    // Threads may race here, which only changes which calls are timed.
    usual_.PutRelative({0x83, 0x2d}, cell + offsetof(StubCell, countdown), "\1");  // sub 1
    usual_.PutRelative({0x0f, 0x8e}, rare_.here());                                // jle
    usual_.PutRelative({0xf0, 0x48, 0xff, 0x05}, cell);                            // lock inc
    usual_.Land(is_off);
    if (!hook.keeps_flags) return rare_.MoveStackPointer(-kRedZoneBytes);
    for (MachineCode* path : {&usual_, &rare_})
      path->Put({0x04, 0x7f, 0x9e, 0x58});  // add al, 0x7f; sahf; pop rax
    usual_.MoveStackPointer(kRedZoneBytes);
  }

  // None of these instructions changes a flag.
  void PutLookForMark(const Hook& hook, int32_t stack_offset) {
    // A function that returns has no more use for its red zone.
    const int32_t skipped = hook.kind == Hook::Kind::kReturn ? 0 : kRedZoneBytes;
    if (skipped > 0) usual_.MoveStackPointer(-skipped);
    usual_.Put({0x51, 0x50});  // push rcx; push rax
    usual_.Put32({0x8d, 0x8c, 0x24},
                 skipped + 2 * sizeof(uint64_t) + stack_offset);  // lea ecx, [rsp + ...]
    usual_.Put({0x0f, 0xb7, 0xc9});                               // movzx ecx, cx
    usual_.Put64({0x48, 0xb8}, data_.marks);                      // mov rax, filter
    usual_.Put({0x8b, 0x0c, 0x08, 0x58});                         // mov ecx, [rax + rcx]; pop rax
    const size_t is_unmarked = usual_.PutShortJump(0xe3);         // jrcxz
    usual_.PutJump(rare_.here());
    usual_.Land(is_unmarked);
    for (MachineCode* path : {&usual_, &rare_}) path->Put({0x59});  // pop rcx
    if (skipped > 0) return usual_.MoveStackPointer(skipped);
    rare_.MoveStackPointer(-kRedZoneBytes);
  }

  const StubImage& image_;
  const uint64_t bias_;
  const StubData data_;
  const uint64_t start_;
  const uint64_t routines_;
  MachineCode usual_;
  MachineCode rare_;
  std::vector<uint64_t> stubs_;  // Of each patch.
  BuiltStubs built_;
};

StubImage::StubImage(std::vector<Patch> patches) : patches_(std::move(patches)) {
  for (const Patch& patch : patches_) {
    for (const Hook& hook : patch.hooks) {
      if (slots_.try_emplace(hook.function, functions_.size()).second)
        functions_.push_back(hook.function);
    }
  }
  const Writer anywhere(*this, {});
  usual_bytes_ = anywhere.usual().bytes().size();
  rare_bytes_ = anywhere.rare().bytes().size();
}

uint64_t StubImage::cells_offset() const {
  return WholePages(functions_.size() * sizeof(StubPeriod));
}

uint64_t StubImage::counters_bytes() const {
  return cells_offset() + WholePages(functions_.size() * sizeof(StubCell));
}

uint64_t StubImage::marks_bytes() const {
  const auto is_for_heap = [](const Patch& patch) { return patch.heap.has_value(); };
  return std::ranges::any_of(patches_, is_for_heap) ? kHeapStubMemoryBytes : kMarksBytes;
}

// Each of the two areas has room for a hop of every patch.
uint64_t StubImage::HopBytes() const { return WholePages(kPageBytes + 8 * patches_.size()); }

uint64_t StubImage::code_bytes() const {
  return 2 * HopBytes() + WholePages(std::max(usual_bytes_ + rare_bytes_, kLeastBetweenHops));
}

absl::StatusOr<BuiltStubs> StubImage::Build(const Placement& placement) const {
  return Writer(*this, placement).Finish();
}

}  // namespace tracer
