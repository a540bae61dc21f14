#include "record/value_reader.h"

namespace tracer {
namespace {

Value Read(const ValueType& type, const ValuesRecord::Register& from) {
  using In = ValueType::Kind;
  using Out = Value::Kind;
  // The rest of the register may hold anything.
  const int unused_bits = 64 - 8 * type.bytes;
  const uint64_t shifted = from.value << unused_bits;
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
  if (type.kind == In::kAddress || !from.string) return {Out::kAddress, number};
  return {from.string_goes_on ? Out::kStartOfString : Out::kString, 0, std::string(*from.string)};
}

}  // namespace

void ValueReader::Add(const ValuesRecord& record) {
  const Signature* signature = catalog_.SignatureOf(record.function);
  if (signature == nullptr) return;
  const std::pair key(record.tid, record.start_ns);
  if (record.is_result) {
    const auto call = waiting_.find(key);
    if (call != waiting_.end()) call->second.result = Read(signature->result, record.registers[0]);
    return;
  }
  // Beyond what can be in progress, they are of calls whose own records were lost.
  if (waiting_.size() > kMostOpenCalls) waiting_.clear();
  std::vector<Value>& arguments = waiting_[key].arguments;
  for (const Parameter& parameter : signature->parameters) {
    arguments.push_back(Read(parameter.type, record.registers[parameter.slot]));
  }
}

std::optional<CallValues> ValueReader::Take(const CallRecord& call) {
  auto entry = waiting_.extract(std::pair(call.tid, call.start_ns));
  return entry ? std::optional(std::move(entry.mapped())) : std::nullopt;
}

}  // namespace tracer
