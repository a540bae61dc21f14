#include "code/fingerprint.h"

#include <lzma.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "binary/demangle.h"
#include "code/call_graph.h"

namespace tracer {
namespace {

// What lies at an address, in terms that survive a move. `bytes` is 0 if only the address is taken.
std::string Describe(const Module& module, uint64_t address, size_t bytes) {
  if (const FunctionSymbol* function = module.symbols().FunctionContaining(address)) {
    return Spellings(function->names[0]).back();
  }
  if (const absl::string_view name = module.symbols().SymbolInSlot(address); !name.empty()) {
    return std::string(name);
  }
  const auto constants = module.file().ConstantsAt(address);
  const absl::string_view text(reinterpret_cast<const char*>(constants.data()), constants.size());
  if (bytes > 0) return std::string(text.substr(0, bytes));
  // A table of jumps, which contains distances, is seldom all printable up to a zero.
  const absl::string_view string = text.substr(0, text.find('\0'));
  const bool is_text = std::ranges::all_of(string, [](char letter) {
    // UTF-8 has no byte above 0xf4.
    return absl::ascii_isspace(letter) ||
           (!absl::ascii_iscntrl(letter) && static_cast<uint8_t>(letter) <= 0xf4);
  });
  return is_text && !module.file().CodeOffset(address) ? std::string(string) : "";
}

bool IsAddress(const Module& module, int64_t value) {
  return module.file().HasFixedAddresses() && module.file().Maps(value);
}

std::string DescribeMemory(const Module& module, const Instruction& instruction,
                           bool has_frame_pointer) {
  const MemoryOperand& memory = *instruction.memory;
  const bool reads = instruction.operation != Operation::kLoadAddress;
  if (const std::optional<uint64_t> address = instruction.FixedAddress();
      address && module.file().Maps(*address)) {
    return Describe(module, *address, reads ? instruction.memory_bytes : 0);
  }
  const bool on_stack =
      memory.base == Register::kRsp || (has_frame_pointer && memory.base == Register::kRbp);
  return absl::StrCat(memory.scale, "*",
                      on_stack || IsAddress(module, memory.displacement) ? 0 : memory.displacement);
}

}  // namespace

uint64_t Fingerprint(const Module& module, const FunctionBody& body) {
  absl::flat_hash_map<uint64_t, size_t> numbers;
  size_t count = 0;
  bool has_frame_pointer = false;
  for (const Instruction& instruction : body.instructions()) {
    numbers[instruction.address] = count;
    if (instruction.operation != Operation::kPadding) ++count;
    has_frame_pointer |=
        instruction.first == Register::kRbp && instruction.second == Register::kRsp;
  }
  // A register stands for the instruction that last wrote it, or else for itself, as an argument.
  std::array<int64_t, static_cast<size_t>(Register::kNone) + 1> origins{};
  std::iota(origins.rbegin(), origins.rend(), -static_cast<int64_t>(origins.size()));
  const auto origin = [&](Register reg) { return origins[static_cast<size_t>(reg)]; };
  std::string text;
  for (const Instruction& instruction : body.instructions()) {
    if (instruction.operation == Operation::kPadding) continue;
    absl::StrAppend(&text, ";", instruction.mnemonic, ",", instruction.operand_bytes, ",");
    if (instruction.operation != Operation::kPush) {
      for (const Register reg : {instruction.first, instruction.second}) {
        if (instruction.Reads(reg)) absl::StrAppend(&text, origin(reg), ",");
      }
    }
    if (instruction.memory)
      absl::StrAppend(&text, origin(instruction.memory->base), ",",
                      origin(instruction.memory->index));
    for (size_t reg = 0; reg < static_cast<size_t>(Register::kRip); ++reg) {
      if (instruction.Writes(static_cast<Register>(reg)))
        origins[reg] = static_cast<int64_t>(numbers[instruction.address]);
    }
    if (instruction.IsDirectJump() && body.Contains(instruction.target)) {
      absl::StrAppend(&text, numbers[instruction.target]);
    } else if (instruction.IsDirectJump() || instruction.flow == Flow::kCall) {
      const Destination callee = DestinationOf(module, instruction);
      absl::StrAppend(&text, callee.address ? Describe(module, *callee.address, 0)
                                            : std::string(callee.import));
    }
    if (instruction.memory)
      absl::StrAppend(&text, "[", DescribeMemory(module, instruction, has_frame_pointer), "]");
    if (instruction.immediate && instruction.first != Register::kRsp) {
      const int64_t value = *instruction.immediate;
      absl::StrAppend(&text,
                      IsAddress(module, value) ? Describe(module, value, 0) : absl::StrCat(value));
    }
  }
  // Histories store it, so it must not depend on the process or the standard library.
  return lzma_crc64(reinterpret_cast<const uint8_t*>(text.data()), text.size(), 0);
}

BuildFingerprints FingerprintAll(const Module& module) {
  BuildFingerprints build{module.Spellings(), module.IsProgram()};
  for (const FunctionSymbol& symbol : module.symbols().functions()) {
    const absl::StatusOr<FunctionBody> body = FunctionBody::Decode(module, symbol.range.start);
    if (!body.ok()) continue;
    const uint64_t fingerprint = Fingerprint(module, *body);
    for (const absl::string_view name : symbol.names) {
      build.functions[Spellings(name).back()].push_back(fingerprint);
    }
  }
  return build;
}

}  // namespace tracer
