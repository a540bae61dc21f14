// The policy for hot functions that are patched. Their stubs go on counting each call, but time
// only one in a *period*. Only where the counting itself costs too much does a function lose its
// patch. Pure, like the governor.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "governor/governor.h"

namespace tracer {

// What a stub adds to a call that it does not time, where no threads contend for its counter.
constexpr double kUsualCountingNs = 2.5;

// Times are nanoseconds, from the start of the run or of overhead.
class SparseTiming {
 public:
  using Account = Governor::Account;

  // With `counts_all`, no function loses its patch.
  SparseTiming(const Budget& budget, bool counts_all) : budget_(budget), counts_all_(counts_all) {}

  struct Pace {
    uint32_t period = 1;
    uint64_t leeway_ns = 0;  // What it may spend before it is due for review.
  };

  // For a function that has spent too much: it is sparse from now on, or more so.
  Pace Slacken(Account account, uint32_t call_cost_ns);
  Pace PaceOf(Account account) const;
  void Forget(Account account) { functions_.erase(account); }

  // Before each tick, with the totals of a sparse function.
  void Observe(Account account, uint64_t spent_ns, uint64_t passed_over);
  // Every kTickNs. Returns the functions that must lose their patches.
  std::vector<Account> Tick(uint64_t now_ns, double counting_ns);

 private:
  struct Function {
    uint32_t call_cost_ns = 1;
    uint32_t period = 1;
    std::optional<uint64_t> spent_ns;
    uint64_t passed_over = 0;
    double recent_timed = 0;  // These two are since the last tick.
    double recent_passed_over = 0;
    double peak_calls = 0;   // In a tick, and fading.
    double usual_calls = 0;  // Likewise, on average.
  };

  double TimedCallsInTick(const Function& function) const;
  std::vector<Account> FindTooDearToCount(double counting_ns) const;

  const Budget budget_;
  const bool counts_all_;
  absl::flat_hash_map<Account, Function> functions_;
  uint64_t now_ns_ = 0;
  double debt_ns_ = 0;  // What counting has cost beyond its share of the run.
};

}  // namespace tracer
