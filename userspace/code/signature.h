// Where a function's arguments and result are, and what they mean.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "binary/module.h"
#include "code/instruction.h"

namespace tracer {

struct ValueType {
  enum class Kind : uint8_t {
    kUnknown,
    kSigned,
    kUnsigned,
    kAddress,
    kBoolean,
    kString,
    kLongString,
    kFloat,
    kIntOrLong,  // Signed, and taken to have 32 bits if its upper half is empty.
  };

  Kind kind = Kind::kUnknown;
  uint8_t bytes = 8;
  std::map<uint64_t, std::string> enumerators;  // By their low `bytes`.
};

struct ValuePlace {
  enum class Origin : uint8_t {
    kUnknown,
    kOperand,
    kConstant,       // The displacement itself.
    kStack,          // The displacement is from the return address.
    kFloatRegister,  // The displacement is its number.
  };

  static ValuePlace In(Register reg) { return {Origin::kOperand, {.base = reg}}; }
  bool is_known() const { return origin != Origin::kUnknown; }

  Origin origin = Origin::kUnknown;
  MemoryOperand operand;
  bool in_memory = false;
};

struct Parameter {
  std::string name;
  ValueType type;      // As what it is recorded. Unknown if it is not.
  ValueType declared;  // Unknown without debug information, and for a struct or the like.
  ValuePlace place;

  bool is_recorded() const { return type.kind != ValueType::Kind::kUnknown && place.is_known(); }
  bool needs_float_register() const {
    return is_recorded() && place.origin == ValuePlace::Origin::kFloatRegister;
  }
};

struct Signature {
  std::vector<Parameter> parameters;
  Parameter result;
  bool is_typed = false;
  bool is_variadic = false;
  bool is_of_usdt = false;
};

// Hands out the places of arguments as the System V convention does.
class ArgumentPlaces {
 public:
  ValuePlace Next(bool is_float);
  static ValuePlace OfResult(bool is_float);

 private:
  size_t integers_ = 0;
  size_t floats_ = 0;
  size_t on_stack_ = 0;
};

// What --args records: all that is in an integer register. Without DWARF that is all six of them
// and the result, as addresses. Go has another convention.
Signature SignatureOf(const Module& module, const FunctionSymbol& function);

}  // namespace tracer
