#include "code/usdt_arguments.h"

#include <array>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace tracer {
namespace {

// Of any width, except for the four that are a register's second byte.
std::optional<Register> RegisterNamed(absl::string_view name) {
  constexpr auto kOld =
      std::to_array<absl::string_view>({"ax", "cx", "dx", "bx", "sp", "bp", "si", "di"});
  if (name.empty()) return Register::kNone;
  if (name == "%rip") return Register::kRip;
  for (size_t i = 0; i < kOld.size(); ++i) {
    const std::string old(kOld[i]);
    const std::string newer = absl::StrCat("%r", i + kOld.size());
    if (name == "%r" + old || name == "%e" + old || name == "%" + old ||
        name == "%" + (old.back() == 'x' ? old.substr(0, 1) : old) + "l") {
      return static_cast<Register>(i);
    }
    if (name == newer || name == newer + "d" || name == newer + "w" || name == newer + "b")
      return static_cast<Register>(i + kOld.size());
  }
  return std::nullopt;
}

// A sum such as "-8", "4+table" or "counter", with a symbol as its distance from `address`.
struct Displacement {
  int64_t bytes = 0;
  bool has_symbol = false;
};

std::optional<Displacement> ParseDisplacement(const Module& module, uint64_t address,
                                              absl::string_view text) {
  Displacement sum;
  uint64_t bytes = 0;
  for (const absl::string_view term : absl::StrSplit(text, '+', absl::SkipEmpty())) {
    if (int64_t number = 0; absl::SimpleAtoi(term, &number)) {
      bytes += number;
      continue;
    }
    const std::optional<uint64_t> object = module.objects().AddressOf(term);
    if (!object || std::exchange(sum.has_symbol, true)) return std::nullopt;
    bytes += *object - address;
  }
  sum.bytes = static_cast<int64_t>(bytes);
  return sum;
}

// "%rdi", "$5" or "-8(%rbp,%rax,4)".
ValuePlace ParseOperand(const Module& module, uint64_t address, absl::string_view text) {
  if (uint32_t number = 0; absl::ConsumePrefix(&text, "%xmm")) {
    constexpr uint32_t kSavedFirst = 16;
    return absl::SimpleAtoi(text, &number) && number < kSavedFirst
               ? ValuePlace{ValuePlace::Origin::kFloatRegister, {.displacement = number}}
               : ValuePlace();
  }
  if (absl::StartsWith(text, "%")) {
    const std::optional<Register> reg = RegisterNamed(text);
    return reg ? ValuePlace::In(*reg) : ValuePlace();
  }
  ValuePlace place{.origin = ValuePlace::Origin::kOperand,
                   .in_memory = !absl::ConsumePrefix(&text, "$")};
  const std::pair<absl::string_view, absl::string_view> parts = absl::StrSplit(text, '(');
  std::vector<absl::string_view> inside = absl::StrSplit(absl::StripSuffix(parts.second, ")"), ',');
  inside.resize(3);
  const std::optional<Displacement> sum = ParseDisplacement(module, address, parts.first);
  std::optional<Register> base = RegisterNamed(inside[0]);
  const std::optional<Register> index = RegisterNamed(inside[1]);
  uint32_t scale = 1;
  if (!sum || !base || !index || (!inside[2].empty() && !absl::SimpleAtoi(inside[2], &scale)))
    return {};
  if (sum->has_symbol && base == Register::kNone) base = Register::kRip;
  if (sum->has_symbol != (base == Register::kRip)) return {};
  place.operand = {*base, *index, static_cast<uint8_t>(scale), sum->bytes};
  if (!place.in_memory && !sum->has_symbol) place.origin = ValuePlace::Origin::kConstant;
  return place;
}

}  // namespace

Signature SignatureOfUsdt(const Module& module, uint64_t address, const UsdtSite& site) {
  using Kind = ValueType::Kind;
  Signature signature{.is_typed = true, .is_of_usdt = true};
  for (const absl::string_view argument : site.arguments) {
    // A size such as "-4" or "8f" comes first, except in the oldest notes.
    const size_t at = argument.find('@');
    absl::string_view size = at == absl::string_view::npos ? "8" : argument.substr(0, at);
    const bool is_signed = absl::ConsumePrefix(&size, "-");
    const bool is_float = absl::ConsumeSuffix(&size, "f");
    Parameter& parameter = signature.parameters.emplace_back();
    parameter.name = absl::StrCat("arg", signature.parameters.size());
    if (size != "1" && size != "2" && size != "4" && size != "8") continue;
    parameter.place = ParseOperand(module, address, argument.substr(at + 1));
    parameter.declared = {is_float    ? Kind::kFloat
                          : is_signed ? Kind::kSigned
                                      : Kind::kUnsigned,
                          static_cast<uint8_t>(size[0] - '0')};
    parameter.type = parameter.declared;
  }
  return signature;
}

}  // namespace tracer
