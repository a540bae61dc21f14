// What the probes must know about calls that leave by a jump.
#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "plan/code_facts.h"
#include "plan/probe_plan.h"

namespace tracer {

// Finds the planned function that a call or jump leads to.
class TracedFunctions {
 public:
  explicit TracedFunctions(absl::Span<const PlannedFunction> functions);

  // Null if it is not traced.
  const PlannedFunction* Find(const Module& from, const Destination& destination) const;

 private:
  absl::flat_hash_map<std::pair<const Module*, uint64_t>, const PlannedFunction*> by_address_;
  absl::flat_hash_map<absl::string_view, const PlannedFunction*> by_name_;
};

// The functions of its own module that it leaves by a jump to.
std::vector<SelectedFunction> TailCalleesOf(const PlannedFunction& function);
// Whether a call may end at a `ret` that has no probe.
bool MayEndUnseen(const TracedFunctions& traced, const PlannedFunction& function);

// Sets `reaches_traced` on each jump.
void MarkJumpsToTraced(const TracedFunctions& traced, std::vector<PlannedFunction>& functions);

// Gives return sites to the functions that may end in untraced code, with `site_limit` kernel
// probes in all. The executable is the first module. Null ones get none.
void AddReturnSites(absl::Span<const Module* const> modules, const TracedFunctions& traced,
                    size_t site_limit, CodeFacts& facts, std::vector<PlannedFunction>& functions);

}  // namespace tracer
