#include "code/signature.h"

#include <dwarf.h>

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "binary/bytes.h"
#include "code/function_body.h"

namespace tracer {
namespace {

using Kind = ValueType::Kind;

// The DWARF numbers of the argument registers, in their order (System V ABI, figure 3.36).
constexpr std::array<uint8_t, 6> kArgumentRegisters = {5, 4, 1, 2, 8, 9};
constexpr std::array kIntegerRegisters = {Register::kRdi, Register::kRsi, Register::kRdx,
                                          Register::kRcx, Register::kR8,  Register::kR9};
constexpr size_t kFloatRegisters = 8;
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

// Unknown for all that does not go into one register.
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
  if ((tag != DW_TAG_base_type && tag != DW_TAG_enumeration_type) || bytes < 1 || bytes > 8)
    return {};
  if (IsFloat(type)) {
    const bool is_plain = NumberIn(type, DW_AT_encoding) == DW_ATE_float && bytes >= 4;
    return is_plain ? ValueType{Kind::kFloat, static_cast<uint8_t>(bytes)} : ValueType();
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

// clang describes a bool as the low bit of its register.
bool OnlyTakesLowBits(const Dwarf_Op& step) {
  return step.atom == DW_OP_and || step.atom == DW_OP_convert || step.atom == DW_OP_stack_value ||
         step.atom == DW_OP_lit1 || (step.atom == DW_OP_constu && step.number % 2 == 1);
}

// What DWARF says of where a parameter is at the function's first instruction.
std::optional<uint8_t> OperationAtEntry(Dwarf_Die& parameter, uint64_t start) {
  Dwarf_Attribute attribute;
  Dwarf_Op* steps = nullptr;
  size_t count = 0;
  if (dwarf_getlocation_addr(dwarf_attr(&parameter, DW_AT_location, &attribute), start, &steps,
                             &count, 1) != 1 ||
      count == 0) {
    return std::nullopt;
  }
  const Dwarf_Op& first = steps[0];
  if (count == 1) return first.atom;
  Dwarf_Die type = TypeOf(parameter).value_or(parameter);
  if (NumberIn(type, DW_AT_encoding) == DW_ATE_boolean && first.atom >= DW_OP_breg0 &&
      first.atom <= DW_OP_breg31 && first.number == 0 &&
      steps[count - 1].atom == DW_OP_stack_value &&
      std::all_of(steps + 1, steps + count, OnlyTakesLowBits)) {
    return static_cast<uint8_t>(first.atom - DW_OP_breg0 + DW_OP_reg0);
  }
  return std::nullopt;
}

// Hands out places as the ABI does, for as long as that is certain.
class DeclaredPlaces {
 public:
  DeclaredPlaces(Dwarf_Die& function, bool follows_abi) : is_certain_(follows_abi) {
    Dwarf_Die unit;
    const int language = dwarf_srclang(dwarf_diecu(&function, &unit, nullptr, nullptr));
    is_c_ = language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
            language == DW_LANG_C11;
    is_certain_ &= language != DW_LANG_Rust;
    std::optional<Dwarf_Die> result = TypeOf(function);
    is_certain_ &= result || dwarf_hasattr_integrate(&function, DW_AT_type) == 0;
    if (!result || Classify(*result).kind != Kind::kUnknown || IsFloat(*result)) return;
    // A large result goes through a hidden first argument. In C++ a small one may too.
    IsLarge(*result) ? static_cast<void>(places_.Next(false))
                     : static_cast<void>(is_certain_ &= is_c_);
  }

  ValuePlace Take(Dwarf_Die& type, const ValueType& meaning) {
    if (meaning.kind == Kind::kUnknown) {
      is_certain_ &= IsFloat(type) || (is_c_ && IsLarge(type));
      only_integers_are_certain_ = true;
      return {};
    }
    const ValuePlace place = places_.Next(meaning.kind == Kind::kFloat);
    const bool is_in_integer_register = place.origin == ValuePlace::Origin::kOperand;
    return is_certain_ && (is_in_integer_register || !only_integers_are_certain_) ? place
                                                                                  : ValuePlace();
  }

 private:
  static bool IsLarge(Dwarf_Die& type) {
    Dwarf_Word bytes = 0;
    return dwarf_aggregate_size(&type, &bytes) == 0 && bytes > kLargestInRegisters;
  }

  bool is_certain_;
  bool is_c_ = false;
  bool only_integers_are_certain_ = false;
  ArgumentPlaces places_;
};

Signature RawSignature() {
  Signature signature;
  signature.result.type.kind = Kind::kAddress;
  signature.result.place = ArgumentPlaces::OfResult(false);
  for (const Register reg : kIntegerRegisters) {
    Parameter& parameter = signature.parameters.emplace_back();
    parameter.name = absl::StrCat("arg", signature.parameters.size());
    parameter.type.kind = Kind::kAddress;
    parameter.place = ValuePlace::In(reg);
  }
  return signature;
}

void RecordIfInIntegerRegister(Parameter& parameter) {
  if (parameter.place.origin == ValuePlace::Origin::kOperand) parameter.type = parameter.declared;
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

// gcc gives a new name to a function whose arguments or result it changes. LLVM keeps the name, and
// after link-time optimisation its DWARF still calls the function external.
bool IsFromGcc(Dwarf_Die& function) {
  Dwarf_Die unit;
  Dwarf_Attribute attribute;
  const char* producer = dwarf_formstring(
      dwarf_attr(dwarf_diecu(&function, &unit, nullptr, nullptr), DW_AT_producer, &attribute));
  return absl::StartsWith(absl::NullSafeStringView(producer), "GNU ");
}

bool DependsOnRax(absl::Span<const Instruction> run) {
  for (const Instruction& next : run) {
    if (next.memory &&
        (next.memory->base == Register::kRax || next.memory->index == Register::kRax))
      return true;
    const bool writes = next.Writes(Register::kRax);
    // `xor eax, eax` and `or eax, -1` only set it, and `push rax` may only align the stack.
    const bool ignores_value =
        next.operation == Operation::kPush ||
        (writes && (next.first == next.second || next.immediate == -1 || next.immediate == 0));
    if (next.Reads(Register::kRax) && !ignores_value) return true;
    if (writes) break;
  }
  return false;
}

// Which proves that the function still returns it. Only callers nearby are looked for, to keep this
// quick in a large program.
bool SomeCallerUsesResult(const Module& module, uint64_t function) {
  constexpr uint64_t kReachBytes = 256 << 10;
  constexpr char kCallOpcode = '\xe8';
  constexpr size_t kCallBytes = 5;
  const ElfSection* text = module.file().FindSection(".text");
  if (text == nullptr) return false;
  const uint64_t start = std::max(text->range().start, function - std::min(function, kReachBytes));
  const absl::string_view code = absl::ClippedSubstr(module.file().SectionBytes(".text"),
                                                     start - text->range().start, 2 * kReachBytes);
  for (size_t at = code.find(kCallOpcode); at != absl::string_view::npos;
       at = code.find(kCallOpcode, at + 1)) {
    const uint64_t after = start + at + kCallBytes;
    if (after + ValueAt<int32_t>(code, at + 1).value_or(0) != function) continue;
    const absl::StatusOr<FunctionBody> caller = FunctionBody::DecodeAround(module, start + at);
    if (caller.ok() && caller->At(start + at) != nullptr &&
        DependsOnRax(caller->StraightRun(after)))
      return true;
  }
  return false;
}

}  // namespace

ValuePlace ArgumentPlaces::Next(bool is_float) {
  if (!is_float && integers_ < kIntegerRegisters.size())
    return ValuePlace::In(kIntegerRegisters[integers_++]);
  if (is_float && floats_ < kFloatRegisters)
    return {ValuePlace::Origin::kFloatRegister, {.displacement = static_cast<int64_t>(floats_++)}};
  return {ValuePlace::Origin::kStack,
          {.displacement = static_cast<int64_t>(++on_stack_ * sizeof(uint64_t))}};
}

ValuePlace ArgumentPlaces::OfResult(bool is_float) {
  return is_float ? ValuePlace{ValuePlace::Origin::kFloatRegister} : ValuePlace::In(Register::kRax);
}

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
  const bool is_from_gcc = IsFromGcc(*entry);
  const bool may_be_changed = !is_from_gcc && !is_unoptimised && function.local;
  const bool is_external = dwarf_hasattr_integrate(&*entry, DW_AT_external) != 0;
  DeclaredPlaces places(*entry, !is_clone && !may_be_changed && (is_unoptimised || is_external));
  Signature signature{.is_typed = true,
                      .is_variadic = !ChildrenWith(DW_TAG_unspecified_parameters, *entry).empty()};
  for (Dwarf_Die& declared : parameters) {
    Parameter& parameter = signature.parameters.emplace_back();
    const char* name = dwarf_diename(&declared);
    parameter.name = name != nullptr ? name : absl::StrCat("arg", signature.parameters.size());
    Dwarf_Die type = TypeOf(declared).value_or(declared);
    parameter.declared = Classify(type);
    ValuePlace place = places.Take(type, parameter.declared);
    const auto* located = std::ranges::find(
        kArgumentRegisters, OperationAtEntry(declared, start).value_or(0) - DW_OP_reg0);
    if (!place.is_known() && located != kArgumentRegisters.end())
      place = ValuePlace::In(kIntegerRegisters[located - kArgumentRegisters.begin()]);
    // LLVM's callers leave the register of an unused argument as it is, even for a global function.
    if (is_from_gcc || dwarf_hasattr(&declared, DW_AT_location) != 0) parameter.place = place;
    RecordIfInIntegerRegister(parameter);
  }
  if (std::optional<Dwarf_Die> type = TypeOf(*entry);
      type && !is_clone && (!may_be_changed || SomeCallerUsesResult(module, start))) {
    Parameter& result = signature.result;
    result.declared = Classify(*type);
    if (result.declared.kind != Kind::kUnknown)
      result.place = ArgumentPlaces::OfResult(result.declared.kind == Kind::kFloat);
    RecordIfInIntegerRegister(result);
  }
  return signature;
}

}  // namespace tracer
