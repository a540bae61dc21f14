#include "plan/argument_rules.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/text.h"

namespace tracer {
namespace {

using TypeKind = ValueType::Kind;

absl::StatusOr<ValueType> ParseValueType(const std::string& name) {
  const std::map<std::string, ValueType> types = {
      {"str", {TypeKind::kLongString}}, {"int", {TypeKind::kIntOrLong}},
      {"long", {TypeKind::kSigned}},    {"uint", {TypeKind::kUnsigned}},
      {"hex", {TypeKind::kAddress}},    {"double", {TypeKind::kFloat}},
      {"float", {TypeKind::kFloat, 4}}};
  if (const auto found = types.find(name); found != types.end()) return found->second;
  std::vector<std::string> names;
  names.reserve(types.size());
  for (const auto& [known, type] : types) names.push_back(known);
  const std::string near = Suggest(name, names, "");
  return absl::InvalidArgumentError(absl::StrCat("there is no type '", name, "'; ", near,
                                                 near.empty() ? "there are" : " There are",
                                                 " str, int, long, uint, hex, double and float"));
}

absl::StatusOr<size_t> ParsePosition(const std::string& text) {
  size_t position = 0;
  if (text == "result") return ArgumentRule::kResult;
  if (absl::SimpleAtoi(text, &position) && position >= 1 && position <= kMostArguments)
    return position;
  return absl::InvalidArgumentError(absl::StrCat("there is no argument '", text,
                                                 "'; give a number from 1 to ", kMostArguments,
                                                 ", or result"));
}

bool IsFloatType(const ValueType& type) { return type.kind == TypeKind::kFloat; }

// All that no rule calls a floating-point number are taken to be integers or pointers.
void PlaceByRules(absl::Span<const ArgumentRule* const> rules, Signature& signature) {
  std::map<size_t, bool> is_float;
  for (const ArgumentRule* rule : rules) is_float[rule->position] = IsFloatType(rule->type);
  const size_t declared = signature.is_typed ? signature.parameters.size() : 0;
  const bool follows_convention =
      std::ranges::all_of(absl::MakeSpan(signature.parameters).first(declared),
                          [](const Parameter& parameter) { return parameter.place.is_known(); });
  signature.parameters.resize(std::max(signature.parameters.size(), is_float.rbegin()->first));
  ArgumentPlaces places;
  for (size_t i = 0; i < signature.parameters.size() && follows_convention; ++i) {
    Parameter& parameter = signature.parameters[i];
    const ValuePlace place =
        places.Next(i < declared ? IsFloatType(parameter.declared) : is_float[i + 1]);
    if (i >= declared) parameter.place = place;
  }
  if (!signature.is_typed)
    signature.result.place = ArgumentPlaces::OfResult(is_float[ArgumentRule::kResult]);
}

absl::Status ApplyRule(const ArgumentRule& rule, Signature& signature) {
  const bool is_result = rule.position == ArgumentRule::kResult;
  if (rule.position > signature.parameters.size()) {
    return absl::NotFoundError(
        signature.parameters.empty()
            ? "has no arguments"
            : absl::StrCat("has only ", Counted(signature.parameters.size(), "argument")));
  }
  const std::string what = is_result ? "result" : absl::StrCat("argument ", rule.position);
  Parameter& parameter = is_result ? signature.result : signature.parameters[rule.position - 1];
  if (!parameter.place.is_known()) {
    return absl::NotFoundError(absl::StrCat(
        "has no ", what, " that can be read",
        is_result ? "" : ": it is no number or pointer, or the compiler has moved or dropped it"));
  }
  const ValueType& declared = parameter.declared;
  const bool is_declared = declared.kind != TypeKind::kUnknown;
  // A USDT probe may pass a double as the integer with the same bits.
  if (is_declared && IsFloatType(declared) != IsFloatType(rule.type) &&
      (IsFloatType(declared) || !signature.is_of_usdt)) {
    return absl::NotFoundError(absl::StrCat("has ", IsFloatType(declared) ? "a" : "no",
                                            " floating-point number as its ", what));
  }
  // A USDT probe says only how large each of its arguments is.
  const bool may_be_address = declared.bytes == sizeof(uint64_t);
  if (is_declared && rule.type.kind == TypeKind::kLongString && !may_be_address)
    return absl::NotFoundError(absl::StrCat("has no pointer as its ", what));
  parameter.type = rule.type;
  if (is_declared) parameter.type.bytes = declared.bytes;
  if (is_declared && rule.type.kind == TypeKind::kIntOrLong)
    parameter.type.kind = TypeKind::kSigned;
  if (parameter.name.empty()) parameter.name = absl::StrCat("arg", rule.position);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ArgumentRule> ParseArgumentRule(const std::string& text) {
  // The last of each, since a name may have both, as `ns::operator=` does.
  const size_t equals = text.rfind('=');
  const size_t colon = text.rfind(':', equals);
  if (equals == std::string::npos || colon == std::string::npos || colon == 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", text, "' is not GLOB:N=TYPE, as in 'open_file:1=str'"));
  }
  const auto part = [&text](size_t from, size_t to) {
    return std::string(absl::StripAsciiWhitespace(text.substr(from, to - from)));
  };
  ArgumentRule rule{.as_given = text, .pattern = part(0, colon)};
  ASSIGN_OR_RETURN(rule.position, ParsePosition(part(colon + 1, equals)));
  ASSIGN_OR_RETURN(rule.type, ParseValueType(part(equals + 1, text.size())));
  return rule;
}

void LeaveOutAll(Signature& signature) {
  if (!signature.is_typed) signature.parameters.clear();
  for (Parameter& parameter : signature.parameters) parameter.type = {};
  signature.result.type = {};
}

std::vector<absl::Status> ApplyArgumentRules(absl::Span<const ArgumentRule* const> rules,
                                             Signature& signature) {
  if (!rules.empty() && (!signature.is_typed || signature.is_variadic))
    PlaceByRules(rules, signature);
  std::vector<absl::Status> results;
  for (const ArgumentRule* rule : rules) results.push_back(ApplyRule(*rule, signature));
  return results;
}

}  // namespace tracer
