// Which traced functions a function may call, as far as its code shows.
//
// Once a function is throttled, its time falls into the exclusive time of its traced caller. The
// trace shows who that is only for the callers that ran earlier. The code shows the others.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "plan/code_facts.h"
#include "plan/probe_plan.h"
#include "plan/tail_calls.h"

namespace tracer {

// Whether the C and C++ libraries may call it on their own account, as they do `malloc`.
bool IsCalledByRuntime(const SelectedFunction& function);

class CalleeFinder {
 public:
  CalleeFinder(absl::Span<const Module* const> modules, CodeFacts& facts)
      : modules_(modules), facts_(facts) {}

  // Saves decoding the function again.
  void Read(const Module& module, const FunctionBody& body);

  // Looks through the untraced functions between, a few calls deep.
  Callees Find(const PlannedFunction& function, const TracedFunctions& traced);

 private:
  const Callees& DirectCallees(const Module& module, uint64_t start);
  bool MayReachProgram(absl::string_view import);

  absl::Span<const Module* const> modules_;
  CodeFacts& facts_;
  absl::flat_hash_map<absl::string_view, bool> reaches_program_;
};

}  // namespace tracer
