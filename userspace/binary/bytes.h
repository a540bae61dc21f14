// Reading fields from a file that may be damaged.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>

#include "absl/strings/string_view.h"

namespace tracer {

// Nothing unless all of it lies within `bytes`.
template <typename Value>
std::optional<Value> ValueAt(absl::string_view bytes, uint64_t offset) {
  if (offset > bytes.size() || bytes.size() - offset < sizeof(Value)) return std::nullopt;
  Value value;
  std::memcpy(&value, bytes.data() + offset, sizeof(value));
  return value;
}

// Up to the next zero, or else to the end.
inline absl::string_view StringAt(absl::string_view bytes, uint64_t offset) {
  const absl::string_view rest = absl::ClippedSubstr(bytes, offset);
  return rest.substr(0, rest.find('\0'));
}

template <typename Value>
absl::string_view BytesOf(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

}  // namespace tracer
