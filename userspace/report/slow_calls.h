// Finds the slowest of a trace's stored calls, and what went on inside each.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "report/call_insides.h"
#include "report/rows.h"
#include "tracefile/stored_calls.h"

namespace tracer {

// In recursion the calls of one context lie within each other, so only the outermost add time.
struct OutermostSums : CallSums {
  uint32_t depth = UINT32_MAX;

  void AddAt(uint32_t call_depth, const Call& call) {
    if (call_depth < depth) *this = {{.calls = calls}, call_depth};
    Add(call_depth == depth ? call : Call());
  }
};

struct SlowCall {
  Call call;
  uint64_t net_ns = 0;
  std::optional<CallValues> values;
  CallInsides insides;
  std::map<ContextId, OutermostSums> beneath;
};

struct SlowCallQuery {
  std::vector<bool> is_searched;  // By FunctionId.
  size_t limit = 0;
  std::optional<size_t> per_function;
  size_t with_callees = SIZE_MAX;  // Only that many of the slowest need their `beneath`.
};

// By FunctionId. Without -f, those that ran once are left out: `main` would head every list.
std::vector<bool> FunctionsWorthRanking(const ReportRows& report);

// The slowest first.
absl::StatusOr<std::vector<SlowCall>> FindSlowCalls(const ReportRows& report,
                                                    const StoredCalls& calls,
                                                    const SlowCallQuery& query);

// Nothing for a goroutine, whose waits are not its thread's.
std::optional<Pauses> PausesOf(const Profile& profile, const SlowCall& slow);

// The nearest first.
std::vector<FunctionId> CallersOfCall(const Profile& profile, const Call& call);

// One row of the tree of calls that were made within a slow one.
struct RowBeneath {
  FunctionId function = 0;
  int level = 1;
  uint64_t calls = 0;
  Time inclusive;
  Pauses waits;
  bool is_for_people = true;  // It is among the few that explain the call's time.
};

// Depth first, and the longest first.
std::vector<RowBeneath> RowsBeneath(const ReportRows& report, const SlowCall& slow);

}  // namespace tracer
