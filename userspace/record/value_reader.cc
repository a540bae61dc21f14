#include "record/value_reader.h"

#include <cstring>

namespace tracer {
namespace {

Value Read(const ValueType& type, const value_record& record, size_t slot) {
  using In = ValueType::Kind;
  using Out = Value::Kind;
  // The rest of the register may hold anything.
  const int unused_bits = 64 - 8 * type.bytes;
  const uint64_t shifted = record.registers[slot] << unused_bits;
  const uint64_t number = shifted >> unused_bits;
  if (const auto name = type.enumerators.find(number); name != type.enumerators.end()) {
    return {Out::kEnumerator, number, name->second};
  }
  switch (type.kind) {
    case In::kUnknown:
      return {};
    case In::kSigned:
      return {Out::kSigned, static_cast<uint64_t>(static_cast<int64_t>(shifted) >> unused_bits)};
    case In::kUnsigned:
      return {Out::kUnsigned, number};
    case In::kBoolean:
      return {Out::kBoolean, number & 1};
    case In::kString:
    case In::kAddress:
      break;
  }
  if (type.kind == In::kAddress || (record.strings_read >> slot & 1) == 0)
    return {Out::kAddress, number};
  const char* text = reinterpret_cast<const string_record&>(record).strings[slot];
  // One that fills the buffer may go on.
  constexpr size_t kLongestWhole = STRING_BYTES - 2;
  const size_t length = strnlen(text, STRING_BYTES);
  return {length > kLongestWhole ? Out::kStartOfString : Out::kString, 0,
          std::string(text, std::min(length, kLongestWhole))};
}

}  // namespace

uint16_t StringArguments(const Signature& signature) {
  uint16_t bits = 0;
  for (const Parameter& parameter : signature.parameters) {
    if (parameter.type.kind == ValueType::Kind::kString) bits |= 1 << parameter.slot;
  }
  return bits;
}

void ValueReader::Add(const value_record& record) {
  const Signature* signature = catalog_.SignatureOf(record.function);
  if (signature == nullptr) return;
  const std::pair key(record.tid, uint64_t{record.start_ns});
  if (record.kind == RECORD_RESULT) {
    const auto call = waiting_.find(key);
    if (call != waiting_.end()) call->second.result = Read(signature->result, record, 0);
    return;
  }
  // Beyond what can be in progress, they are of calls whose own records were lost.
  if (waiting_.size() > MAX_OPEN_FRAMES) waiting_.clear();
  std::vector<Value>& arguments = waiting_[key].arguments;
  for (const Parameter& parameter : signature->parameters) {
    arguments.push_back(Read(parameter.type, record, parameter.slot));
  }
}

std::optional<CallValues> ValueReader::Take(const call_record& call) {
  auto entry = waiting_.extract(std::pair(call.tid, uint64_t{call.start_ns}));
  return entry ? std::optional(std::move(entry.mapped())) : std::nullopt;
}

}  // namespace tracer
