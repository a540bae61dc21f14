#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "profile/profile.h"

struct function_account;
struct trace_control;

namespace tracer {

// Ids from this one on are no functions'.
constexpr FunctionId kMostProbedFunctions = 1 << 17;
// It pays for the probes on unwinders and on switches of stacks.
constexpr FunctionId kStackMovesAccount = kMostProbedFunctions;

// What each function's probes have cost in all processes, and what the programs do about that.
// Thread-safe.
class Accounts {
 public:
  Accounts(absl::Span<function_account> accounts, trace_control& control)
      : accounts_(accounts), control_(control) {}

  uint64_t SpentNs(FunctionId function) const;
  // Those below `end` that have spent anything.
  std::vector<FunctionId> FunctionsHit(FunctionId end) const;
  uint64_t TakeSpentNs(FunctionId function);

  // A hit that passes the limit sends one LimitReached, and no other until the limit is set again.
  void SetLimit(FunctionId function, uint64_t total_ns);
  // For the functions that have no limit of their own yet.
  void SetFirstLimit(uint64_t total_ns);

  // After either, the function's open frames end where they were last seen: in every process, or
  // in that one until it is forgotten.
  void Throttle(FunctionId function);
  void NoteReplaced(pid_t pid, FunctionId function);
  void ForgetReplaced(pid_t pid);
  bool IsThrottled(FunctionId function) const;
  bool MayMissReturns(pid_t pid, FunctionId function) const;

  // Each process that has one thread then waits at its next trap: see GateWait.
  void AskToUnpatch();

  uint64_t HitsOfUsdt(FunctionId probe) const;

 private:
  const absl::Span<function_account> accounts_;
  trace_control& control_;
};

}  // namespace tracer
