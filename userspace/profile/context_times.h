// The exclusive time of each context as the probes measured it, in its parts.
#pragma once

#include <cstdint>
#include <vector>

#include "profile/profile.h"
#include "profile/quality.h"

namespace tracer {

enum class Times { kRaw, kLessProbeCost };

// A context that folds is empty here, and its ancestor contains its calls and exclusive time.
struct ContextTime {
  ContextTally tally;  // The inclusive sums leave out recursive calls.
  uint64_t calls = 0;
  uint64_t folded_calls = 0;

  // These two make up the exclusive time. The first has that of callees without probes too.
  uint64_t cpu_ns = 0;
  Pauses waits;
  uint64_t cost_ns = 0;  // Of probes and holds, in the raw exclusive time.

  Quality coverage = Quality::kExact;
  Quality coverage_by_callees = Quality::kExact;  // What they mean for the exclusive time.
  bool has_time = true;                           // No call of its function was timed otherwise.
  bool is_scaled = false;                         // Up, from the calls that were measured.
  bool has_open_calls = false;                    // Their time is not known yet.
  bool has_earlier_calls = false;                 // They began in an earlier file.
  bool ends_unseen = false;                       // The rest of a call stays with the caller.

  uint64_t exclusive_ns() const { return cpu_ns + waits.waiting_ns(); }
};

struct ContextTimes {
  std::vector<ContextTime> of;  // By ContextId, as are the next two.
  // The context that has its figures: itself, unless it folds.
  std::vector<ContextId> fold_targets;
  // The context whose exclusive time its calls interrupt, or kRootContext. Past the cap on
  // contexts that is a guess.
  std::vector<ContextId> callers;
  std::vector<std::vector<ContextId>> by_function;  // Without those that fold.
  std::vector<CallCost> costs;   // By FunctionId: what probes added to a call in this run.
  uint64_t unsubtracted_ns = 0;  // Probe cost that would have taken times below zero.
};

ContextTimes ComputeContextTimes(const Profile& profile, Times times);

Quality QualityOfCalls(const Profile& profile, FunctionId function);
// Whether some of its calls sent no record, and so belong to no known thread.
bool HasUnrecordedCalls(const Profile& profile, FunctionId function);
bool IsWaitingKnown(const Profile& profile, FunctionId function);

}  // namespace tracer
