// The policy for hot functions that are patched. Timing a call costs microseconds, but a stub
// counts one in nanoseconds. So a patched function that the governor gives up becomes *sparse*: its
// stub goes on counting every call, and times only one in each *period*.
//
// - The sparse functions divide a fixed share of the budget equally for their timed calls. Each
//   tick sets a function's period from its recent peak rate of calls.
// - Counting has a second share. Cost beyond that share builds up a debt, and when the debt is too
//   large, the most frequently called functions lose their patches.
//
// Example: the default budget is 5 ms in each tick of 100 ms, of which 0.75 ms is for timing and
// 3 ms for counting. A lone sparse function whose timed calls cost 2 us may time 375 calls in a
// tick. At a million calls in a tick its period is 2,667, and counting costs 2.5 ms, which fits. At
// twice that rate the debt grows by 2 ms in each tick, and the patch goes after about 25 s.
//
// Like the governor, this policy reads no clock and does no I/O.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "governor/governor.h"

namespace tracer {

// What a stub adds to a call that it does not time, where no threads contend for its counter.
constexpr double kUsualCountingNs = 2.5;

// All times are nanoseconds. `now_ns` counts from the start of the run, and the rest are overhead.
class SparseTiming {
 public:
  using Account = Governor::Account;

  // With `counts_all`, no function loses its patch.
  SparseTiming(const Budget& budget, bool counts_all) : budget_(budget), counts_all_(counts_all) {}

  struct Pace {
    uint32_t period = 1;
    uint64_t leeway_ns = 0;  // What it may spend before it is due for review.
  };

  // For a function that has spent too much: makes it sparse, or lengthens its period if it is.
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
    double peak_calls = 0;   // The most calls in one tick, fading with time.
    double usual_calls = 0;  // A moving average of the calls in a tick.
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
