// One x86-64 instruction, reduced to what placing probes needs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/types/span.h"
#include "x86/registers.h"

namespace tracer {

enum class Flow : uint8_t {
  kNext,
  kJump,
  kConditionalJump,
  kIndirectJump,
  kCall,
  kIndirectCall,
  kReturn,
  kStop,
};

enum class Operation : uint8_t {
  kPush,
  kPop,
  kMove,
  kLoadAddress,
  kAdd,
  kSubtract,
  kLeave,
  kPadding,
  kSystemCall,
  kRepeatedString,
  kOther,
};

// What the kernel does when a probe on the instruction is hit.
enum class ProbeHandling : uint8_t {
  kEmulated,
  kSingleStepped,  // About four times the cost.
  kRefused,        // By the kernel, or by us because some kernel gets it wrong.
};

struct MemoryOperand {
  Register base = Register::kNone;
  Register index = Register::kNone;
  uint8_t scale = 0;
  int64_t displacement = 0;
};

struct Instruction {
  uint64_t address = 0;
  uint64_t target = 0;  // Of a direct jump or call.
  std::optional<MemoryOperand> memory;
  std::optional<int64_t> immediate;
  RegisterSet reads = 0;  // Not counting those that only form an address.
  RegisterSet writes = 0;
  uint16_t mnemonic = 0;
  uint8_t operand_bytes = 0;
  uint8_t memory_bytes = 0;
  uint8_t length = 0;
  std::optional<uint8_t> condition;  // The low four bits of a jcc opcode.
  Flow flow = Flow::kNext;
  Operation operation = Operation::kOther;
  ProbeHandling handling = ProbeHandling::kSingleStepped;
  Register first = Register::kNone;  // Operands that are registers, in Intel order.
  Register second = Register::kNone;
  bool writes_vectors = false;
  bool writes_memory = false;   // Other than by a push or a call.
  bool untracked_jump = false;  // `notrack`: compilers mark jump tables with it.
  bool unlikely = false;        // No compiler emits it, so these bytes are probably data.
  // It leads to a retpoline, which goes to the address in `first`, or else returns: see thunks.h.
  bool through_thunk = false;

  // For moving it elsewhere.
  uint8_t distance_offset = 0;  // Where its bytes have the displacement from RIP, if any.
  bool is_tied_to_address : 1 = false;
  bool may_trap : 1 = false;  // Other than through its memory operand.
  bool is_thread_local : 1 = false;
  bool reads_flags : 1 = false;
  bool replaces_flags : 1 = false;  // All six that arithmetic sets.

  bool is_masked : 1 = false;  // A mask chooses the parts of a vector that it reads or writes.

  uint64_t end() const { return address + length; }
  bool Writes(Register reg) const { return (writes & Only(reg)) != 0; }
  bool Reads(Register reg) const { return (reads & Only(reg)) != 0; }
  bool CanBeProbed() const { return handling != ProbeHandling::kRefused; }
  bool IsCall() const { return flow == Flow::kCall || flow == Flow::kIndirectCall; }
  bool IsDirectJump() const { return flow == Flow::kJump || flow == Flow::kConditionalJump; }
  bool ReturnsIfTaken() const {
    return flow == Flow::kConditionalJump && through_thunk && first == Register::kNone;
  }
  bool FallsThrough() const {
    return flow == Flow::kNext || flow == Flow::kConditionalJump || IsCall();
  }

  // The address of a RIP-relative or absolute memory operand.
  std::optional<uint64_t> FixedAddress() const;
};

// Decodes the start of `bytes`, which lie at `address`.
std::optional<Instruction> Decode(absl::Span<const uint8_t> bytes, uint64_t address);

// The same instruction as text, in Intel's syntax.
std::string Disassemble(absl::Span<const uint8_t> bytes, uint64_t address);

}  // namespace tracer
