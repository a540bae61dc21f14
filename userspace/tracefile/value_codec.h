// Between an argument or a result and its message.
#pragma once

#include "profile/values.h"
#include "trace.pb.h"

namespace tracer {

inline void EncodeValue(const Value& value, wire::Value& out) {
  out.set_kind(static_cast<uint32_t>(value.kind));
  out.set_number(value.number);
  out.set_text(value.text);
}

inline Value DecodeValue(const wire::Value& in) {
  if (in.kind() > static_cast<uint32_t>(Value::Kind::kFloat)) return {};
  return {.kind = static_cast<Value::Kind>(in.kind()), .number = in.number(), .text = in.text()};
}

}  // namespace tracer
