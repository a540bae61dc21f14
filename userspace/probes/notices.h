// What the programs need us to act on at once.
#pragma once

#include <variant>

#include "probes/gates.h"
#include "profile/profile.h"

namespace tracer {

// A process has come, gone or gained code. The ProcessTable shows which.
struct ScopeChanged {};

// See Accounts::SetLimit.
struct LimitReached {
  FunctionId function = 0;
};

// Under -a: it has hit a probe, and is not in the ProcessTable.
struct ProcessAppeared {
  pid_t pid = 0;
};

using Notice = std::variant<ScopeChanged, ProcessAppeared, LimitReached, GateWait>;

// Takes a notice or remap_notice of bpf/shared.h.
Notice DecodeNotice(const void* record);

}  // namespace tracer
