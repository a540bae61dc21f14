// Stubs count the calls that they pass over, by function alone. This shares each such count among
// the function's contexts, and gives it a time, by the calls that were timed meanwhile.
#pragma once

#include <cstdint>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "profile/profile.h"

namespace tracer {

struct StubCounts {
  absl::flat_hash_map<FunctionId, uint64_t> passed_over;  // From the start of the run.
  double counting_ns = 0;                                 // What each of those calls cost.
};

class PassedOverCalls {
 public:
  // For a call that began after its function had become sparse.
  void NoteTimed(FunctionId function, const Call& call);

  // Adds what has been counted since the last time to `recent`, which has all else since then.
  void Share(const StubCounts& counts, const Profile& profile, Measurements& recent);

 private:
  // Sums over timed calls, in which the older ones weigh less.
  struct Evidence {
    double calls = 0;
    double inclusive_ns = 0;
    double exclusive_ns = 0;
  };
  struct Function {
    uint64_t shared = 0;
    std::map<ContextId, Evidence> contexts;
  };

  void AddWeakEvidence(const Profile& profile, const Measurements& recent);

  absl::flat_hash_map<FunctionId, Function> functions_;
};

}  // namespace tracer
