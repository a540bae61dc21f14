#include "report/value_text.h"

#include <array>
#include <bit>
#include <charconv>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace tracer {

std::string FormatValue(const Value& value) {
  using Kind = Value::Kind;
  switch (value.kind) {
    case Kind::kUnknown:
      return "?";
    case Kind::kSigned:
      return absl::StrCat(static_cast<int64_t>(value.number));
    case Kind::kUnsigned:
      return absl::StrCat(value.number);
    case Kind::kAddress:
      return absl::StrCat("0x", absl::Hex(value.number));
    case Kind::kBoolean:
      return value.number != 0 ? "true" : "false";
    case Kind::kFloat: {
      std::array<char, 32> digits{};
      return {digits.data(),
              std::to_chars(digits.begin(), digits.end(), std::bit_cast<double>(value.number)).ptr};
    }
    case Kind::kEnumerator:
      return value.text;
    case Kind::kString:
    case Kind::kStartOfString:
      break;
  }
  return absl::StrCat("\"", absl::StrReplaceAll(value.text, {{"\\", "\\\\"}, {"\"", "\\\""}}), "\"",
                      value.kind == Kind::kString ? "" : "…");
}

std::string NameOfParameter(const FunctionInfo& function, size_t index) {
  return index < function.parameters.size() ? function.parameters[index]
                                            : absl::StrCat("arg", index + 1);
}

std::string FormatValues(const FunctionInfo& function, const CallValues& values) {
  std::string text = "(";
  for (size_t i = 0; i < values.arguments.size(); ++i) {
    if (const std::string name = NameOfParameter(function, i); !name.empty())
      absl::StrAppend(&text, text == "(" ? "" : ", ", name, "=", FormatValue(values.arguments[i]));
  }
  return text +
         (values.result.kind == Value::Kind::kUnknown ? ")" : ") = " + FormatValue(values.result));
}

Json ValueAsJson(const Value& value) {
  using Kind = Value::Kind;
  if (value.kind == Kind::kUnknown) return nullptr;
  if (value.kind == Kind::kSigned) return static_cast<int64_t>(value.number);
  if (value.kind == Kind::kUnsigned) return value.number;
  if (value.kind == Kind::kBoolean) return value.number != 0;
  // JSON has no number for infinity or NaN.
  if (const auto number = std::bit_cast<double>(value.number);
      value.kind == Kind::kFloat && std::isfinite(number))
    return number;
  if (value.kind == Kind::kAddress || value.kind == Kind::kFloat) return FormatValue(value);
  return value.text + (value.kind == Kind::kStartOfString ? "…" : "");
}

Json ArgumentsAsJson(const std::vector<Value>& arguments) {
  Json list = Json::array();
  for (const Value& value : arguments) list.push_back(ValueAsJson(value));
  return list;
}

}  // namespace tracer
