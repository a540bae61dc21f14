// Where the arguments of a USDT probe are, from the operands in its note.
#pragma once

#include "binary/module.h"
#include "code/signature.h"

namespace tracer {

// One whose operand is not understood has no place.
Signature SignatureOfUsdt(const Module& module, uint64_t address, const UsdtSite& site);

}  // namespace tracer
