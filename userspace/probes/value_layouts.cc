#include "probes/value_layouts.h"

#include <bit>

#include "binary/bytes.h"
#include "bpf/shared_values.h"
#include "plan/argument_rules.h"
#include "probes/site_encoding.h"

namespace tracer {
namespace {

static_assert(kMostArguments == MAX_VALUES);

uint16_t RoomForString(const ValueType& type) {
  if (type.kind == ValueType::Kind::kLongString) return LONG_STRING_BYTES;
  return type.kind == ValueType::Kind::kString ? SHORT_STRING_BYTES : 0;
}

value_place EncodePlace(const ValuePlace& place) {
  value_place out{.operand = EncodeOperand(place.operand, place.in_memory)};
  switch (place.origin) {
    case ValuePlace::Origin::kUnknown:
    case ValuePlace::Origin::kConstant:
      break;
    case ValuePlace::Origin::kOperand:
      out.origin = VALUE_IN_OPERAND;
      break;
    case ValuePlace::Origin::kStack:
      out.origin = VALUE_ON_STACK;
      break;
    case ValuePlace::Origin::kFloatRegister:
      out.origin = VALUE_IN_FLOAT;
      break;
  }
  return out;
}

value_layout EncodeLayout(absl::Span<const Parameter> parameters) {
  value_layout layout{};
  for (const Parameter& parameter : parameters) {
    if (!parameter.is_recorded() || layout.count == MAX_VALUES) continue;
    value_place& place = layout.places[layout.count++] = EncodePlace(parameter.place);
    if (place.origin == VALUE_IN_FLOAT) layout.has_floats = 1;
    layout.string_bytes += place.string_bytes = RoomForString(parameter.type);
  }
  return layout;
}

Value ReadNumber(const ValueType& type, uint64_t word) {
  using In = ValueType::Kind;
  using Out = Value::Kind;
  const bool is_int = type.kind == In::kIntOrLong && word >> 32 == 0;
  // The rest of the register may hold anything.
  const int unused_bits = is_int ? 32 : 64 - 8 * type.bytes;
  const uint64_t shifted = word << unused_bits;
  const uint64_t number = shifted >> unused_bits;
  if (const auto name = type.enumerators.find(number); name != type.enumerators.end())
    return {Out::kEnumerator, number, name->second};
  switch (type.kind) {
    case In::kUnknown:
      return {};
    case In::kSigned:
    case In::kIntOrLong:
      return {Out::kSigned, static_cast<uint64_t>(static_cast<int64_t>(shifted) >> unused_bits)};
    case In::kUnsigned:
      return {Out::kUnsigned, number};
    case In::kBoolean:
      return {Out::kBoolean, number & 1};
    case In::kFloat:
      return {Out::kFloat, type.bytes == sizeof(double)
                               ? number
                               : std::bit_cast<uint64_t>(
                                     double{std::bit_cast<float>(static_cast<uint32_t>(number))})};
    case In::kString:
    case In::kLongString:
    case In::kAddress:
      break;
  }
  return {Out::kAddress, number};
}

// A string that fills its buffer may go on.
Value ReadString(absl::string_view buffer) {
  const size_t longest_whole = buffer.size() - 2;
  const absl::string_view text = StringAt(buffer, 0);
  return {text.size() > longest_whole ? Value::Kind::kStartOfString : Value::Kind::kString, 0,
          std::string(text.substr(0, longest_whole))};
}

}  // namespace

void ValueLayouts::DefineForCalls(FunctionId function, const Signature& signature) {
  layouts_.Add(function, EncodeLayout(signature.parameters));
  if (signature.result.is_recorded())
    layouts_.Add(FIRST_RESULT_LAYOUT + function, EncodeLayout({&signature.result, 1}));
}

void ValueLayouts::DefineForEvents(uint32_t index, const Signature& signature) {
  layouts_.Add(FIRST_EVENT_LAYOUT + index, EncodeLayout(signature.parameters));
}

std::vector<Value> ReadValues(absl::Span<const Parameter> parameters, const ValuesRecord& record) {
  std::vector<Value> values;
  const char* strings = record.strings;
  size_t index = 0;
  for (const Parameter& parameter : parameters) {
    Value& value = values.emplace_back();
    if (!parameter.is_recorded() || index == MAX_VALUES) continue;
    const absl::string_view buffer(strings, RoomForString(parameter.type));
    if (parameter.place.origin == ValuePlace::Origin::kConstant) {
      value = ReadNumber(parameter.type, parameter.place.operand.displacement);
    } else if (record.strings_read[index]) {
      value = ReadString(buffer);
    } else if (record.known[index]) {
      value = ReadNumber(parameter.type, record.words[index]);
    }
    strings += buffer.size();
    ++index;
  }
  return values;
}

}  // namespace tracer
