// Writing and reading JSON.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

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

// Errors name `origin`.
absl::StatusOr<Json> ParseJson(absl::string_view text, absl::string_view origin);
absl::StatusOr<Json> ReadJsonFile(const std::string& path);

// Reads the members of an object that a user may have edited. One that is missing or null gives
// nothing, and so does one of the wrong type, which is also remembered as an error.
class JsonReader {
 public:
  explicit JsonReader(const Json& object);

  void Require(const char* name);
  void RequireKnownSchema();
  std::string RequiredText(const char* name);
  std::string Text(const char* name, const char* otherwise = "");
  std::vector<std::string> Texts(const char* name);
  std::optional<double> Number(const char* name);
  std::optional<uint64_t> Count(const char* name);
  bool Flag(const char* name, bool otherwise);
  const Json& Object(const char* name);
  const Json& List(const char* name);

  // The first error.
  const absl::Status& status() const { return status_; }

 private:
  const Json* Find(const char* name, bool (Json::*has_type)() const noexcept, const char* type);
  void Complain(absl::string_view name, absl::string_view what);

  const Json& object_;
  absl::Status status_;
};

}  // namespace tracer
