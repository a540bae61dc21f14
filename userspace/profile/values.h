// Arguments and results of calls.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tracer {

struct Value {
  // The trace file has these numbers.
  enum class Kind : uint8_t {
    kUnknown,  // It was not asked for, or could not be read.
    kSigned,
    kUnsigned,
    kAddress,  // Or a register of unknown type.
    kBoolean,
    kEnumerator,
    kString,
    kStartOfString,
    kFloat,  // The number has the bits of a double.
  };

  Kind kind = Kind::kUnknown;
  uint64_t number = 0;
  std::string text;

  // NOLINTNEXTLINE(modernize-use-nullptr): the 0 is in what the compiler generates.
  auto operator<=>(const Value&) const = default;
};

struct CallValues {
  std::vector<Value> arguments;  // As the function's parameters.
  Value result;
};

}  // namespace tracer
