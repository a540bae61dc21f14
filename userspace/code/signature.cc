#include "code/signature.h"

#include <dwarf.h>

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace tracer {
namespace {

using Kind = ValueType::Kind;

// The DWARF numbers of the argument registers, in their order (System V ABI, figure 3.36).
constexpr std::array<uint8_t, 6> kArgumentRegisters = {5, 4, 1, 2, 8, 9};
constexpr uint64_t kLargestInRegisters = 16;

// Through typedefs and qualifiers. Nothing for void.
std::optional<Dwarf_Die> TypeOf(Dwarf_Die& entry) {
  Dwarf_Attribute attribute;
  Dwarf_Die type;
  if (dwarf_formref_die(dwarf_attr_integrate(&entry, DW_AT_type, &attribute), &type) == nullptr ||
      dwarf_peel_type(&type, &type) != 0) {
    return std::nullopt;
  }
  return type;
}

Dwarf_Word NumberIn(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr_integrate(&entry, name, &attribute), &value);
  return value;
}

std::vector<Dwarf_Die> ChildrenWith(int tag, Dwarf_Die& parent) {
  std::vector<Dwarf_Die> children;
  Dwarf_Die child;
  for (int end = dwarf_child(&parent, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    if (dwarf_tag(&child) == tag) children.push_back(child);
    if (dwarf_tag(&child) != DW_TAG_GNU_formal_parameter_pack) continue;
    Dwarf_Die member;
    for (int done = dwarf_child(&child, &member); done == 0;
         done = dwarf_siblingof(&member, &member)) {
      if (dwarf_tag(&member) == tag) children.push_back(member);
    }
  }
  return children;
}

bool IsFloat(Dwarf_Die& type) {
  const Dwarf_Word encoding = NumberIn(type, DW_AT_encoding);
  return encoding == DW_ATE_float || encoding == DW_ATE_complex_float;
}

// Unknown for all that does not go into one integer register.
ValueType Classify(Dwarf_Die& type) {
  const int tag = dwarf_tag(&type);
  if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
      tag == DW_TAG_rvalue_reference_type) {
    std::optional<Dwarf_Die> target = TypeOf(type);
    const bool is_text = tag == DW_TAG_pointer_type && target &&
                         absl::NullSafeStringView(dwarf_diename(&*target)) == "char" &&
                         dwarf_bytesize(&*target) == 1;
    return {is_text ? Kind::kString : Kind::kAddress};
  }
  const int bytes = dwarf_bytesize(&type);
  if ((tag != DW_TAG_base_type && tag != DW_TAG_enumeration_type) || IsFloat(type) || bytes < 1 ||
      bytes > 8) {
    return {};
  }
  Dwarf_Die base = TypeOf(type).value_or(type);
  const Dwarf_Word encoding = NumberIn(base, DW_AT_encoding);
  ValueType result{Kind::kUnsigned, static_cast<uint8_t>(bytes)};
  if (encoding == DW_ATE_signed || encoding == DW_ATE_signed_char) result.kind = Kind::kSigned;
  if (encoding == DW_ATE_boolean) result.kind = Kind::kBoolean;
  for (Dwarf_Die& enumerator : ChildrenWith(DW_TAG_enumerator, type)) {
    result.enumerators.emplace(
        NumberIn(enumerator, DW_AT_const_value) & (UINT64_MAX >> (64 - 8 * bytes)),
        absl::NullSafeStringView(dwarf_diename(&enumerator)));
  }
  return result;
}

// What DWARF says of where a parameter is at the function's first instruction.
std::optional<uint8_t> OperationAtEntry(Dwarf_Die& parameter, uint64_t start) {
  Dwarf_Attribute attribute;
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  if (dwarf_getlocation_addr(dwarf_attr(&parameter, DW_AT_location, &attribute), start, &operations,
                             &count, 1) != 1 ||
      count != 1) {
    return std::nullopt;
  }
  return operations[0].atom;
}

// Hands out registers as the ABI does, for as long as that is certain.
class SlotCounter {
 public:
  SlotCounter(Dwarf_Die& function, bool follows_abi) : is_certain_(follows_abi) {
    Dwarf_Die unit;
    const int language = dwarf_srclang(dwarf_diecu(&function, &unit, nullptr, nullptr));
    is_c_ = language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
            language == DW_LANG_C11;
    is_certain_ &= language != DW_LANG_Rust;
    std::optional<Dwarf_Die> result = TypeOf(function);
    if (!result || Classify(*result).kind != Kind::kUnknown || IsFloat(*result)) return;
    // A large result goes through a hidden first argument. In C++ a small one may too.
    IsLarge(*result) ? static_cast<void>(++next_) : static_cast<void>(is_certain_ &= is_c_);
  }

  std::optional<uint8_t> Take(Dwarf_Die& type, bool is_integer) {
    if (!is_integer) is_certain_ &= IsFloat(type) || (is_c_ && IsLarge(type));
    if (!is_integer || !is_certain_ || next_ >= kArgumentRegisters.size()) return std::nullopt;
    return next_++;
  }

 private:
  static bool IsLarge(Dwarf_Die& type) {
    Dwarf_Word bytes = 0;
    return dwarf_aggregate_size(&type, &bytes) == 0 && bytes > kLargestInRegisters;
  }

  bool is_certain_;
  bool is_c_ = false;
  uint8_t next_ = 0;
};

Signature RawSignature() {
  Signature signature{.result = {Kind::kAddress}};
  for (size_t slot = 0; slot < kArgumentRegisters.size(); ++slot) {
    signature.parameters.push_back(
        {absl::StrCat("arg", slot + 1), {Kind::kAddress}, static_cast<uint8_t>(slot)});
  }
  return signature;
}

// A copy of a function lists its parameters in any order, and may leave some out.
std::vector<Dwarf_Die> ParametersAsDeclared(Dwarf_Die& function) {
  std::vector<Dwarf_Die> own = ChildrenWith(DW_TAG_formal_parameter, function);
  Dwarf_Attribute attribute;
  Dwarf_Die origin;
  if (dwarf_formref_die(dwarf_attr(&function, DW_AT_abstract_origin, &attribute), &origin) ==
      nullptr)
    return own;
  std::vector<Dwarf_Die> declared;
  for (Dwarf_Die& parameter : ChildrenWith(DW_TAG_formal_parameter, origin)) {
    const auto copy = std::ranges::find_if(own, [&](Dwarf_Die& candidate) {
      return dwarf_formref_die(dwarf_attr(&candidate, DW_AT_abstract_origin, &attribute),
                               &origin) != nullptr &&
             origin.addr == parameter.addr;
    });
    // One that the compiler added, as to a constructor, exists only where a copy lists it.
    if (copy != own.end() || dwarf_hasattr(&parameter, DW_AT_artificial) == 0) {
      declared.push_back(copy == own.end() ? parameter : *copy);
    }
  }
  return declared;
}

}  // namespace

Signature SignatureOf(const Module& module, const FunctionSymbol& function) {
  const uint64_t start = function.range.start;
  std::optional<Dwarf_Die> entry = module.debug_info().FunctionAt(start);
  if (!entry) return RawSignature();
  std::vector<Dwarf_Die> parameters = ParametersAsDeclared(*entry);
  // An optimiser may drop or move the arguments of a function whose callers it all knows.
  const bool is_clone = absl::StrContains(WithoutVersion(function.names[0]), '.');
  const bool is_unoptimised =
      !parameters.empty() && std::ranges::all_of(parameters, [start](Dwarf_Die& parameter) {
        return OperationAtEntry(parameter, start) == DW_OP_fbreg;
      });
  SlotCounter slots(*entry, !is_clone && (is_unoptimised ||
                                          dwarf_hasattr_integrate(&*entry, DW_AT_external) != 0));
  Signature signature{.is_typed = true};
  for (Dwarf_Die& declared : parameters) {
    Parameter& parameter = signature.parameters.emplace_back();
    const char* name = dwarf_diename(&declared);
    parameter.name = name != nullptr ? name : absl::StrCat("arg", signature.parameters.size());
    Dwarf_Die type = TypeOf(declared).value_or(declared);
    const ValueType meaning = Classify(type);
    std::optional<uint8_t> slot = slots.Take(type, meaning.kind != Kind::kUnknown);
    const auto* located = std::ranges::find(
        kArgumentRegisters, OperationAtEntry(declared, start).value_or(0) - DW_OP_reg0);
    if (!slot && located != kArgumentRegisters.end()) slot = located - kArgumentRegisters.begin();
    if (!slot) continue;
    parameter.type = meaning;
    parameter.slot = *slot;
  }
  if (std::optional<Dwarf_Die> type = TypeOf(*entry); type && !is_clone)
    signature.result = Classify(*type);
  return signature;
}

}  // namespace tracer
