#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "binary/module.h"
#include "code/instruction.h"

namespace tracer {

// With no check that an instruction starts there.
std::optional<Instruction> InstructionAt(const Module& module, uint64_t address);

// Where the function or part that contains `address` starts, if its end is known too.
std::optional<uint64_t> StartOfCodeAround(const Module& module, uint64_t address);

// The instructions of a function, its cold parts included. Each retpoline is one instruction.
class FunctionBody {
 public:
  // Fails, with the reason, unless every instruction is certain: a probe on anything else would
  // corrupt the target. `start` is that of a symbol or of an entry in the unwind table.
  static absl::StatusOr<FunctionBody> Decode(const Module& module, uint64_t start);

  // Likewise, for the function or part that contains `address`.
  static absl::StatusOr<FunctionBody> DecodeAround(const Module& module, uint64_t address);

  FunctionBody(std::vector<AddressRange> parts, std::vector<Instruction> instructions)
      : parts_(std::move(parts)), instructions_(std::move(instructions)) {}

  // Of the main part.
  const AddressRange& range() const { return parts_.front(); }
  const std::vector<AddressRange>& parts() const { return parts_; }
  bool Contains(uint64_t address) const;

  // Ordered by address.
  const std::vector<Instruction>& instructions() const { return instructions_; }
  const Instruction* At(uint64_t address) const;

  // The instructions from `address` up to and with the first that may go elsewhere.
  absl::Span<const Instruction> StraightRun(uint64_t address) const;

 private:
  std::vector<AddressRange> parts_;
  std::vector<Instruction> instructions_;
};

}  // namespace tracer
