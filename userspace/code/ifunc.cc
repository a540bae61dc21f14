#include "code/ifunc.h"

#include <algorithm>

#include "code/function_body.h"

namespace tracer {
namespace {

const FunctionSymbol* FunctionTakenBy(const Module& module, const Instruction& instruction) {
  const uint64_t address = instruction.FixedAddress().value_or(0);
  if (instruction.operation == Operation::kLoadAddress) return module.AnyFunctionAt(address);
  if (instruction.flow != Flow::kNext) return nullptr;
  if (const absl::string_view name = module.symbols().SymbolInSlot(address); !name.empty()) {
    return module.symbols().FindFunction(name);
  }
  // Only position-dependent code has addresses as constants.
  return instruction.operation == Operation::kMove && module.file().HasFixedAddresses()
             ? module.AnyFunctionAt(instruction.immediate.value_or(0))
             : nullptr;
}

}  // namespace

std::vector<const FunctionSymbol*> FindImplementations(const Module& module,
                                                       const FunctionSymbol& resolver) {
  std::vector<const FunctionSymbol*> found;
  const absl::StatusOr<FunctionBody> body = FunctionBody::Decode(module, resolver.range.start);
  if (!body.ok()) return found;
  for (const Instruction& instruction : body->instructions()) {
    const FunctionSymbol* function = FunctionTakenBy(module, instruction);
    if (function != nullptr && !function->resolver && std::ranges::count(found, function) == 0) {
      found.push_back(function);
    }
  }
  return found;
}

}  // namespace tracer
