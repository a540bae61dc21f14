#include "code/instruction.h"

#include <Zydis/Zydis.h>

#include <algorithm>
#include <array>

namespace tracer {
namespace {

using Operands = absl::Span<const ZydisDecodedOperand>;

Register ToRegister(ZydisRegister zydis) {
  if (zydis == ZYDIS_REGISTER_RIP) return Register::kRip;
  const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, zydis);
  if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15) return Register::kNone;
  return static_cast<Register>(whole - ZYDIS_REGISTER_RAX);
}

Flow FlowOf(const ZydisDecodedInstruction& decoded) {
  const bool direct = decoded.raw.imm[0].is_relative != 0;
  switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
      return direct ? Flow::kJump : Flow::kIndirectJump;
    case ZYDIS_MNEMONIC_CALL:
      return direct ? Flow::kCall : Flow::kIndirectCall;
    case ZYDIS_MNEMONIC_RET:
      return Flow::kReturn;
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
      return Flow::kStop;
    default:
      return direct ? Flow::kConditionalJump : Flow::kNext;
  }
}

Operation OperationOf(const ZydisDecodedInstruction& decoded) {
  constexpr auto kRepeats = ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE;
  if ((decoded.attributes & kRepeats) != 0) return Operation::kRepeatedString;
  switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFQ:
      return Operation::kPush;
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_POPFQ:
      return Operation::kPop;
    case ZYDIS_MNEMONIC_MOV:
      return Operation::kMove;
    case ZYDIS_MNEMONIC_LEA:
      return Operation::kLoadAddress;
    case ZYDIS_MNEMONIC_ADD:
      return Operation::kAdd;
    case ZYDIS_MNEMONIC_SUB:
      return Operation::kSubtract;
    case ZYDIS_MNEMONIC_LEAVE:
      return Operation::kLeave;
    case ZYDIS_MNEMONIC_NOP:
    case ZYDIS_MNEMONIC_INT3:
      return Operation::kPadding;
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_SYSENTER:
    case ZYDIS_MNEMONIC_INT:
      return Operation::kSystemCall;
    default:
      return Operation::kOther;
  }
}

bool IsUnlikely(const ZydisDecodedInstruction& decoded) {
  const bool zero_bytes = decoded.opcode_map == ZYDIS_OPCODE_MAP_DEFAULT && decoded.opcode == 0 &&
                          decoded.raw.modrm.mod == 0 && decoded.raw.modrm.reg == 0 &&
                          decoded.raw.modrm.rm == 0;
  const bool privileged = (decoded.attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) != 0 &&
                          decoded.mnemonic != ZYDIS_MNEMONIC_HLT;
  return zero_bytes || privileged || decoded.meta.category == ZYDIS_CATEGORY_IO ||
         decoded.meta.category == ZYDIS_CATEGORY_IOSTRINGOP ||
         decoded.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
}

// is_prefix_bad() in the kernel's arch/x86/kernel/uprobes.c: lock, and es, cs, ss or ds.
bool HasRefusedPrefix(const ZydisDecodedInstruction& decoded) {
  constexpr std::array<uint8_t, 5> kRefused = {0xf0, 0x26, 0x2e, 0x36, 0x3e};
  return std::ranges::any_of(
      absl::MakeSpan(decoded.raw.prefixes, decoded.raw.prefix_count),
      [&](const auto& prefix) { return std::ranges::count(kRefused, prefix.value) > 0; });
}

bool IsRefusedKind(const ZydisDecodedInstruction& decoded) {
  switch (decoded.meta.category) {
    case ZYDIS_CATEGORY_INTERRUPT:
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_SYSRET:
    case ZYDIS_CATEGORY_SYSTEM:
    case ZYDIS_CATEGORY_SEGOP:
    // A step ends after one round of `rep`, so the probe would fire once a round.
    case ZYDIS_CATEGORY_STRINGOP:
    // Newer kernels turn a probed long nop into a call, which writes below SP.
    case ZYDIS_CATEGORY_WIDENOP:
      return true;
    default:
      break;
  }
  switch (decoded.mnemonic) {
    // These would see or change the trap flag of the step.
    case ZYDIS_MNEMONIC_PUSHF:
    case ZYDIS_MNEMONIC_PUSHFQ:
    case ZYDIS_MNEMONIC_POPF:
    case ZYDIS_MNEMONIC_POPFQ:
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_CLI:
    case ZYDIS_MNEMONIC_STI:
      return true;
    default:
      return false;
  }
}

// Follows arch_uprobe_analyze_insn() in the kernel's arch/x86/kernel/uprobes.c.
ProbeHandling HandlingOf(const ZydisDecodedInstruction& decoded, const Instruction& instruction) {
  // Kernels up to at least 6.12 take the opcode of a VEX or EVEX instruction for that of a jump
  // or nop, and "emulate" it.
  if (decoded.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY || HasRefusedPrefix(decoded) ||
      IsRefusedKind(decoded) || instruction.unlikely || instruction.flow == Flow::kStop) {
    return ProbeHandling::kRefused;
  }
  if (instruction.IsDirectJump() || instruction.flow == Flow::kCall) {
    const bool plain = instruction.flow != Flow::kConditionalJump || instruction.condition;
    return plain && (decoded.attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE) == 0
               ? ProbeHandling::kEmulated
               : ProbeHandling::kRefused;
  }
  if (decoded.opcode_map != ZYDIS_OPCODE_MAP_DEFAULT) return ProbeHandling::kSingleStepped;
  constexpr uint8_t kNop = 0x90;
  constexpr uint8_t kMoveToSegment = 0x8e;
  constexpr uint8_t kPushRegister = 0x50;
  if (decoded.opcode == kNop) {
    // With a prefix this may be `xchg r8, rax`, which the kernel would skip as a nop.
    return decoded.length == 1 ? ProbeHandling::kEmulated : ProbeHandling::kRefused;
  }
  if (decoded.opcode == kMoveToSegment) return ProbeHandling::kRefused;
  const bool short_form =
      decoded.length == 1 || (decoded.length == 2 && decoded.raw.prefixes[0].value == 0x41);
  return (decoded.opcode & ~7) == kPushRegister && short_form ? ProbeHandling::kEmulated
                                                              : ProbeHandling::kSingleStepped;
}

std::optional<uint8_t> ConditionOf(const ZydisDecodedInstruction& decoded) {
  const int jcc = decoded.opcode_map == ZYDIS_OPCODE_MAP_DEFAULT ? 0x70 : 0x80;
  if ((decoded.opcode & 0xf0) != jcc) return std::nullopt;
  return decoded.opcode & 0x0f;
}

bool IsTiedToAddress(const ZydisDecodedInstruction& decoded, const Instruction& instruction) {
  if (instruction.IsDirectJump()) return !instruction.CanBeProbed();
  return instruction.unlikely || instruction.flow == Flow::kStop || decoded.address_width != 64 ||
         decoded.meta.category == ZYDIS_CATEGORY_INTERRUPT ||
         decoded.meta.category == ZYDIS_CATEGORY_CET ||
         instruction.operation == Operation::kSystemCall ||
         (instruction.operation == Operation::kRepeatedString && instruction.flow == Flow::kNext);
}

bool MayTrap(const ZydisDecodedInstruction& decoded) {
  switch (decoded.meta.category) {
    case ZYDIS_CATEGORY_BINARY:
      return decoded.mnemonic == ZYDIS_MNEMONIC_DIV || decoded.mnemonic == ZYDIS_MNEMONIC_IDIV;
    // Vector instructions that only move or mask raise no floating-point exception.
    case ZYDIS_CATEGORY_DATAXFER:
    case ZYDIS_CATEGORY_LOGICAL:
    case ZYDIS_CATEGORY_LOGICAL_FP:
      return decoded.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY;
    case ZYDIS_CATEGORY_CONVERT:
      return decoded.opcode_map != ZYDIS_OPCODE_MAP_DEFAULT;
    case ZYDIS_CATEGORY_CMOV:
    case ZYDIS_CATEGORY_COND_BR:
    case ZYDIS_CATEGORY_NOP:
    case ZYDIS_CATEGORY_POP:
    case ZYDIS_CATEGORY_PUSH:
    case ZYDIS_CATEGORY_RET:
    case ZYDIS_CATEGORY_ROTATE:
    case ZYDIS_CATEGORY_SETCC:
    case ZYDIS_CATEGORY_SHIFT:
    case ZYDIS_CATEGORY_UNCOND_BR:
    case ZYDIS_CATEGORY_WIDENOP:
      return false;
    default:
      return decoded.mnemonic != ZYDIS_MNEMONIC_LEA && decoded.mnemonic != ZYDIS_MNEMONIC_LEAVE;
  }
}

bool IsMasked(const ZydisDecodedInstruction& decoded) {
  switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_VMASKMOVPS:
    case ZYDIS_MNEMONIC_VMASKMOVPD:
    case ZYDIS_MNEMONIC_VPMASKMOVD:
    case ZYDIS_MNEMONIC_VPMASKMOVQ:
      return true;
    default:
      return decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX && decoded.raw.evex.aaa != 0;
  }
}

void NoteHowItMoves(const ZydisDecodedInstruction& decoded, Instruction& instruction) {
  constexpr ZydisAccessedFlagsMask kArithmetic = ZYDIS_CPUFLAG_CF | ZYDIS_CPUFLAG_PF |
                                                 ZYDIS_CPUFLAG_AF | ZYDIS_CPUFLAG_ZF |
                                                 ZYDIS_CPUFLAG_SF | ZYDIS_CPUFLAG_OF;
  if (instruction.memory && instruction.memory->base == Register::kRip)
    instruction.distance_offset = decoded.raw.disp.offset;
  instruction.is_tied_to_address = IsTiedToAddress(decoded, instruction);
  instruction.may_trap = MayTrap(decoded);
  instruction.is_thread_local = (decoded.attributes & ZYDIS_ATTRIB_HAS_SEGMENT_FS) != 0;
  const ZydisAccessedFlags& flags = *decoded.cpu_flags;
  instruction.reads_flags = (flags.tested & kArithmetic) != 0;
  // Not shifts and the like, which leave the flags alone for a count of zero.
  instruction.replaces_flags =
      (decoded.meta.category == ZYDIS_CATEGORY_BINARY ||
       decoded.meta.category == ZYDIS_CATEGORY_LOGICAL) &&
      ((flags.modified | flags.set_0 | flags.set_1 | flags.undefined) & kArithmetic) == kArithmetic;
}

void ReadOperands(Operands operands, Instruction& instruction) {
  for (const ZydisDecodedOperand& operand : operands) {
    const bool written_out = operand.visibility != ZYDIS_OPERAND_VISIBILITY_HIDDEN;
    instruction.writes_memory |= operand.type == ZYDIS_OPERAND_TYPE_MEMORY &&
                                 (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0 &&
                                 (written_out || operand.mem.base != ZYDIS_REGISTER_RSP);
    if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
      const Register reg = ToRegister(operand.reg.value);
      const ZydisRegisterClass kind = ZydisRegisterGetClass(operand.reg.value);
      instruction.writes_vectors |= kind >= ZYDIS_REGCLASS_XMM && kind <= ZYDIS_REGCLASS_ZMM &&
                                    (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
      if (reg >= Register::kRip) continue;
      if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0) instruction.reads |= Only(reg);
      if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0) instruction.writes |= Only(reg);
      if (written_out && operand.id == 0) instruction.first = reg;
      if (written_out && operand.id == 1) instruction.second = reg;
    } else if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY && written_out) {
      instruction.memory = {ToRegister(operand.mem.base), ToRegister(operand.mem.index),
                            operand.mem.scale, operand.mem.disp.value};
      instruction.memory_bytes = operand.size / 8;
    } else if (operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operand.imm.is_relative != 0) {
      instruction.target = instruction.end() + operand.imm.value.s;
    } else if (operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
      instruction.immediate = operand.imm.value.s;
    }
  }
}

}  // namespace

std::optional<uint64_t> Instruction::FixedAddress() const {
  if (!memory || memory->index != Register::kNone) return std::nullopt;
  if (memory->base == Register::kRip) return end() + memory->displacement;
  if (memory->base == Register::kNone) return memory->displacement;
  return std::nullopt;
}

std::optional<Instruction> Decode(absl::Span<const uint8_t> bytes, uint64_t address) {
  static const ZydisDecoder kDecoder = [] {
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return decoder;
  }();
  ZydisDecodedInstruction decoded;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;
  if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&kDecoder, bytes.data(), bytes.size(), &decoded,
                                           operands.data()))) {
    return std::nullopt;
  }
  Instruction instruction{.address = address,
                          .mnemonic = static_cast<uint16_t>(decoded.mnemonic),
                          .operand_bytes = static_cast<uint8_t>(decoded.operand_width / 8),
                          .length = decoded.length,
                          .flow = FlowOf(decoded),
                          .operation = OperationOf(decoded),
                          .untracked_jump = (decoded.attributes & ZYDIS_ATTRIB_HAS_NOTRACK) != 0,
                          .unlikely = IsUnlikely(decoded)};
  // A nop's operands are only there to make it long.
  if (instruction.operation != Operation::kPadding) {
    ReadOperands({operands.data(), decoded.operand_count}, instruction);
  }
  if (instruction.flow == Flow::kConditionalJump) instruction.condition = ConditionOf(decoded);
  instruction.handling = HandlingOf(decoded, instruction);
  instruction.is_masked = IsMasked(decoded);
  NoteHowItMoves(decoded, instruction);
  return instruction;
}

std::string Disassemble(absl::Span<const uint8_t> bytes, uint64_t address) {
  ZydisDisassembledInstruction result{};
  ZydisDisassembleIntel(ZYDIS_MACHINE_MODE_LONG_64, address, bytes.data(), bytes.size(), &result);
  return result.text;
}

}  // namespace tracer
