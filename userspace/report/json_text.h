#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

namespace tracer {

using Json = nlohmann::ordered_json;

// The version of every JSON output. Members may be added without changing it.
constexpr int kJsonSchema = 1;

template <typename Value>
Json OrNull(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

// In ASCII, so that no name can drive a terminal. Bytes that are not UTF-8 become U+FFFD.
std::string JsonLine(const Json& value);
std::string JsonDocument(const Json& value);

}  // namespace tracer
