// Runs random functions with and without patches, in this process, and compares all they leave
// behind.
#include "patch/stub_image.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <array>
#include <csignal>
#include <cstring>
#include <random>

#include "patch/machine_code.h"
#include "x86/opcodes.h"

// Calls the function with the registers and flags in the array, and leaves there what it returns.
// The order is that of the encoding, with the flags in the place of rsp.
extern "C" void tracer_run_with_registers(uint64_t* registers, uint64_t function);
asm(R"(
  .pushsection .text
tracer_run_with_registers:
  .irp register, rbx, rbp, r12, r13, r14, r15, rdi, rsi
  push %\register
  .endr
  push 32(%rdi)
  popfq
  .set offset, 0
  .irp register, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
  .if offset != 32 && offset != 56
  mov offset(%rdi), %\register
  .endif
  .set offset, offset + 8
  .endr
  mov 56(%rdi), %rdi
  call *(%rsp)
  xchg %rdi, 8(%rsp)
  .set offset, 0
  .irp register, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
  .if offset != 32 && offset != 56
  mov %\register, offset(%rdi)
  .endif
  .set offset, offset + 8
  .endr
  pushfq
  pop 32(%rdi)
  pop %rax
  pop 56(%rdi)
  .irp register, r15, r14, r13, r12, rbp, rbx
  pop %\register
  .endr
  ret
  .popsection
)");

namespace tracer {
namespace {

using Registers = std::array<uint64_t, 16>;
constexpr size_t kFlagsIndex = 4;
constexpr uint64_t kArithmeticFlags = 0x8d5;

// One mapping holds the marks, the stubs, the code and its data. The distance between stubs and
// code varies, so that all bytes of a jump come to look like a breakpoint in some round.
constexpr uint64_t kArenaBytes = 18 << 20;
constexpr uint64_t kDataBytes = 256;

struct SeenTrap {
  uint32_t site = 0;
  uint64_t hook = 0;
  uint64_t stack_pointer = 0;
};
std::array<SeenTrap, 16> seen_traps;
volatile size_t trap_count = 0;

// Does what the BPF program does.
void NoteTrap(int /*signal*/, siginfo_t* /*info*/, void* context) {
  const greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const uint64_t word = reinterpret_cast<const uint64_t*>(registers[REG_RSP])[1];
  seen_traps[trap_count % seen_traps.size()] = {
      static_cast<uint32_t>(word),
      static_cast<uint64_t>(registers[REG_RIP] - 1 + static_cast<int32_t>(word >> 32)),
      registers[REG_RSP] + kHookFrameBytes + sizeof(uint64_t)};
  trap_count = trap_count + 1;
}

class RandomFunction {
 public:
  enum Site : uint32_t { kEntry = 1, kReturn, kTailJump, kAfterCall };

  RandomFunction(uint64_t start, uint64_t data, std::mt19937_64& random)
      : random_(random), data_(data), code_(start) {
    // What it calls and jumps to.
    PutAny();
    code_.Put({0xc3});
    const uint64_t callee = start;
    entry_ = code_.here();
    const bool calls = Below(4) == 0;
    may_use_red_zone_ = !calls;
    PutAny();
    if (calls) {
      Begin(Patch::Form::kCall);
      AddHook(Hook::Kind::kEntry, kEntry).stack_offset = sizeof(uint64_t);
      code_.PutRelative({0xe8}, callee);
      End();
      Begin(Patch::Form::kJump);
      AddHook(Hook::Kind::kAfterCall, kAfterCall);
    } else {
      Begin(Patch::Form::kJump);
      AddHook(Hook::Kind::kEntry, kEntry);
    }
    const uint64_t host = patches_.back().address;
    while (code_.here() < host + 2 * kJumpBytes || Below(3) != 0) {
      if (Below(5) > 0) {
        PutAny();
        continue;
      }
      AddHook(Hook::Kind::kTailJump, kTailJump);
      code_.PutRelative({0x0f, static_cast<uint8_t>(0x80 + Below(16))}, callee);
    }
    End();
    PutAny();
    PutExit(callee, host + kJumpBytes);
  }

  const std::string& bytes() const { return code_.bytes(); }
  uint64_t entry() const { return entry_; }
  const std::vector<Patch>& patches() const { return patches_; }

 private:
  uint8_t Below(int limit) { return random_() % limit; }
  uint8_t AnyButStackPointer() { return std::array<uint8_t, 7>{0, 1, 2, 3, 5, 6, 7}[Below(7)]; }

  void PutAny() {
    const uint8_t to = AnyButStackPointer();
    const auto registers = static_cast<uint8_t>(0xc0 | AnyButStackPointer() << 3 | to);
    const auto rex = static_cast<uint8_t>(0x40 | Below(16));
    const auto arithmetic = static_cast<uint8_t>(Below(8) << 3);  // From add to cmp.
    const auto relative = static_cast<uint8_t>(to << 3 | 5);
    const uint64_t word = data_ + Below(kDataBytes - sizeof(uint64_t));
    switch (Below(8)) {
      case 0:
        return code_.Put({rex, static_cast<uint8_t>(arithmetic + 1), registers});
      case 1:
        return code_.Put({rex, 0x0f, static_cast<uint8_t>(0x40 + Below(16)), registers});  // cmov
      case 2:
        return code_.PutRelative(
            {rex, static_cast<uint8_t>(arithmetic + 1 + 2 * Below(2)), relative}, word);
      case 3:  // With an immediate after the distance.
        return code_.PutRelative({rex, 0x83, static_cast<uint8_t>(arithmetic | 5)}, word, "\x05");
      case 4:
        return code_.PutRelative({0x48, 0x8d, relative}, word);  // lea
      case 5:
        return code_.Put({0xf5});  // cmc
      default:
        if (!may_use_red_zone_) return code_.Put({0xf9});  // stc
        // The red zone: a word is read only once it has been written.
        const uint8_t index = 1 + Below(16);
        const uint8_t opcode = std::exchange(is_in_red_zone_[index], true) ? 0x33 : 0x89;
        return code_.Put({0x48, opcode, static_cast<uint8_t>(0x44 | to << 3), 0x24,
                          static_cast<uint8_t>(-8 * index)});
    }
  }

  void PutExit(uint64_t callee, uint64_t relay) {
    const bool has_relay = Below(3) == 0 && code_.here() < relay + 50;
    Begin(has_relay ? Patch::Form::kShortJump : Patch::Form::kJump);
    if (has_relay) {
      patches_.back().relay = relay;
      patches_.end()[-2].hosts_relay = true;
      if (static_cast<char>(relay - code_.here() - kShortJumpBytes) == kBreakpointOpcode)
        patches_.back().form = Patch::Form::kJump;
    }
    PutAny();
    const bool jumps = Below(2) == 0;
    AddHook(jumps ? Hook::Kind::kTailJump : Hook::Kind::kReturn, jumps ? kTailJump : kReturn);
    jumps ? code_.PutJump(callee) : code_.Put({0xc3, 0x90, 0x90, 0x90, 0x90});
    End();
  }

  void Begin(Patch::Form form) { patches_.push_back({.form = form, .address = code_.here()}); }
  Hook& AddHook(Hook::Kind kind, Site site) {
    return patches_.back().hooks.emplace_back(
        Hook{.kind = kind, .address = code_.here(), .site = site});
  }
  void End() {
    Patch& patch = patches_.back();
    patch.code = bytes().substr(bytes().size() - (code_.here() - patch.address));
  }

  std::mt19937_64& random_;
  const uint64_t data_;
  MachineCode code_;
  uint64_t entry_ = 0;
  std::vector<Patch> patches_;
  std::array<bool, 17> is_in_red_zone_{};
  bool may_use_red_zone_ = false;
};

class StubImageTest : public testing::Test {
 protected:
  StubImageTest() {
    struct sigaction action {};
    action.sa_sigaction = NoteTrap;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGTRAP, &action, &action_before_);
  }
  ~StubImageTest() override {
    sigaction(SIGTRAP, &action_before_, nullptr);
    munmap(arena_, kArenaBytes);
  }

  char* At(uint64_t address) const { return arena_ + (address - start_); }

  struct State {
    Registers registers{};
    std::array<char, kDataBytes> data{};
    bool operator==(const State&) const = default;
  };

  State Run(uint64_t function, State state) const {
    std::ranges::copy(state.data, At(data_));
    tracer_run_with_registers(state.registers.data(), function);
    std::memcpy(state.data.data(), At(data_), kDataBytes);
    state.registers[kFlagsIndex] &= kArithmeticFlags;
    return state;
  }

  static State RandomState(std::mt19937_64& random) {
    State state;
    for (uint64_t& value : state.registers) value = random() >> random() % 64;
    for (char& byte : state.data) byte = static_cast<char>(random());
    state.registers[kFlagsIndex] = random() & kArithmeticFlags;
    return state;
  }

  // Returns the function's cell.
  StubCell* Install(const RandomFunction& function, uint64_t image_at, StubPeriod period,
                    bool has_trap) {
    const StubImage image(function.patches());
    const BuiltStubs built = image.Build({.image = image_at, .marks = start_}).value();
    std::memset(arena_, 0, kMarksBytes);
    std::memset(At(image_at), 0, image.counters_bytes());
    std::memcpy(At(image_at), &period, sizeof(period));
    char* code = At(image_at + image.counters_bytes());
    std::ranges::copy(built.code, code);
    if (has_trap) code[built.trap_offset] = kBreakpointOpcode;
    for (const CodeChange& change : built.changes) {
      EXPECT_EQ(std::string(At(change.address), change.original.size()), change.original);
      EXPECT_EQ(change.patched.find(kBreakpointOpcode), std::string::npos);
      std::ranges::copy(change.patched, At(change.address));
    }
    return reinterpret_cast<StubCell*>(At(image_at + image.cells_offset()));
  }

  char* const arena_ =
      static_cast<char*>(mmap(nullptr, kArenaBytes, PROT_READ | PROT_WRITE | PROT_EXEC,
                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  const uint64_t start_ = reinterpret_cast<uintptr_t>(arena_);
  const uint64_t data_ = start_ + kArenaBytes - kDataBytes;
  const uint64_t code_ = start_ + kArenaBytes - 8192;
  struct sigaction action_before_ {};
};

TEST_F(StubImageTest, PatchedCodeLeavesTheSameRegistersFlagsAndMemory) {
  constexpr int kCalls = 6;
  for (uint64_t seed = 0; seed < 3000 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const uint64_t start = code_ + random() % 256;
    const RandomFunction function(start, data_, random);
    std::ranges::copy(function.bytes(), At(start));
    std::vector<std::pair<State, State>> calls;
    for (int i = 0; i < kCalls; ++i) {
      const State before = RandomState(random);
      calls.emplace_back(before, Run(function.entry(), before));
    }

    const StubPeriod period = std::array{0, 1, 3}[seed % 3];
    const bool has_trap = seed % 7 != 0;
    const StubCell* cell =
        Install(function, start_ + kMarksBytes + random() % 4200 * 4096, period, has_trap);
    int timed = 0;
    for (const auto& [before, after] : calls) {
      trap_count = 0;
      EXPECT_TRUE(Run(function.entry(), before) == after);
      if (trap_count == 0 || seen_traps[0].site != RandomFunction::kEntry) continue;
      ++timed;
      // Its exit is reported too, at the place of its return address.
      const Hook& entry = function.patches()[0].hooks[0];
      const SeenTrap& exit = seen_traps[trap_count - 1];
      EXPECT_EQ(seen_traps[0].hook, entry.address);
      EXPECT_TRUE(exit.site == RandomFunction::kReturn || exit.site == RandomFunction::kTailJump);
      EXPECT_EQ(exit.stack_pointer, seen_traps[0].stack_pointer + entry.stack_offset);
    }
    const bool counts = period > 0 && has_trap;
    EXPECT_EQ(timed, counts ? kCalls / period : 0);
    EXPECT_EQ(timed + cell->passed_over, counts ? kCalls : 0);
  }
}

}  // namespace
}  // namespace tracer
