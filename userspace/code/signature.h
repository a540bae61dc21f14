// Which registers contain a function's arguments and result, and what they mean.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "binary/module.h"

namespace tracer {

struct ValueType {
  enum class Kind : uint8_t { kUnknown, kSigned, kUnsigned, kAddress, kBoolean, kString };

  Kind kind = Kind::kUnknown;
  uint8_t bytes = 8;
  std::map<uint64_t, std::string> enumerators;  // By their low `bytes`.
};

struct Parameter {
  std::string name;
  ValueType type;    // Unknown unless it is surely in a register.
  uint8_t slot = 0;  // Among rdi, rsi, rdx, rcx, r8 and r9.
};

struct Signature {
  std::vector<Parameter> parameters;
  ValueType result;  // In rax.
  bool is_typed = false;
};

// Without DWARF, all six registers and the result, as addresses. Go has another convention.
Signature SignatureOf(const Module& module, const FunctionSymbol& function);

}  // namespace tracer
