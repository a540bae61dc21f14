#pragma once

#include <vector>

#include "binary/module.h"

namespace tracer {

// The functions whose addresses an IFUNC's resolver takes. Callers get one of them.
std::vector<const FunctionSymbol*> FindImplementations(const Module& module,
                                                       const FunctionSymbol& resolver);

}  // namespace tracer
