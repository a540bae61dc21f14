// What the functions did in one interval.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "profile/profile.h"
#include "profile/quality.h"
#include "profile/stack_tree.h"

namespace tracer {

struct LiveFunction {
  FunctionId id = 0;
  std::string name;
  std::string label;
  std::string module;
  const char* state = "";
  std::optional<uint64_t> calls;  // Nothing once it has no probes.
  Time cpu;
  Time self;
  Time inclusive;
  Time p99;
};

enum class LiveOrder { kCpu, kSelf, kInclusive, kRate, kP99, kName };

struct Snapshot {
  std::string title;
  uint64_t end_ns = 0;  // From the start of the run.
  uint64_t interval_ns = 0;
  uint64_t overhead_ns = 0;
  uint64_t lost = 0;
  size_t throttled = 0;
  std::vector<LiveFunction> functions;
  TreeTotals totals;

  static Snapshot Of(const Profile& interval);

  double PerSecond(uint64_t count) const;
  // Those whose name contains `filter`, in any case.
  std::vector<const LiveFunction*> Ranked(LiveOrder order, const std::string& filter) const;
  Json AsJson(LiveOrder order, size_t limit) const;
};

}  // namespace tracer
