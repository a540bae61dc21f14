// The governor decides which functions are too costly to go on timing. Nobody knows beforehand
// which functions are hot, so all start with probes, and the kernel charges each hit to the
// function's *account*. When an account passes its limit, Review either raises the limit or gives
// the function up. A function stays while any of three rules leaves it headroom:
//
// - Floor: it has spent less than a small fixed amount, so that rare functions always stay.
// - Burst: its recent spending fits its share of the spare budget. In a small program that share is
//   most of the spare budget. Among thousands of functions it is very little.
// - Steadiness: its cost per tick grows at most gradually, and fits the budget together with the
//   costs of all cheaper functions.
//
// All overhead comes off one spare budget, which refills with time up to a cap, and may go into
// debt. Giving a function up is final. The governor reads no clock and does no I/O: Throttler
// connects it to the kernel. docs/overhead.md gives the user's view.
//
// Example: the default budget starts with 0.5 s to spare, and the floor is 0.25 ms. If 20 functions
// are selected and all are called, the burst share is 0.8, so one hot function may spend about
// 0.4 s. If 4,000 are selected and 1,000 are called, the share is 1/1,601, and the same function
// goes after about 0.3 ms.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "absl/container/flat_hash_map.h"

namespace tracer {

// How often the policies of a recording are brought up to date.
constexpr uint64_t kTickNs = 100'000'000;

// Overhead may take `share` of the run, or `allowance_ns` if that is more.
struct Budget {
  double share = 0.05;
  uint64_t allowance_ns = 500'000'000;

  uint64_t AllowedNs(uint64_t run_ns) const {
    return std::max(allowance_ns, static_cast<uint64_t>(share * static_cast<double>(run_ns)));
  }
};

// All times are nanoseconds. `now_ns` counts from the start of the run, and the rest are overhead.
class Governor {
 public:
  using Account = uint32_t;

  explicit Governor(const Budget& budget);

  void SetSelectedCount(size_t count) { selected_ = count; }

  // What any function may spend before its first review.
  uint64_t FirstLimit() const;

  // Updates an account with the total that its function has spent so far. A function that is not
  // detachable uses up budget, but is never given up.
  void Observe(Account account, uint64_t spent_ns, bool detachable);

  // For overhead that belongs to no function, such as that of clock samples.
  void ChargeFixedCost(uint64_t cost_ns) { Spend(static_cast<double>(cost_ns)); }
  void ChargeHold(uint64_t cost_ns);
  bool MayHold() const;

  // Checks the estimates against clock samples. Since the last check, probes cost at least
  // `measured_ns`, where the accounts say `estimated_ns`. Any excess is charged, and later costs
  // are scaled up by the same ratio.
  void Correct(uint64_t estimated_ns, uint64_t measured_ns);

  // Every kTickNs, after observing every function that was hit.
  void Tick(uint64_t now_ns);

  // The total at which an observed function is due for review. It may have reached that already.
  uint64_t LimitOf(Account account) const;

  // For a function that was hit at its limit: the next limit, or nothing if it must go.
  std::optional<uint64_t> Review(Account account);

 private:
  struct Spending {
    uint64_t total = 0;
    double recent = 0;  // Fading with kMemory.
    double recent_at_tick = 0;
    double pace = 0;  // What it costs from one tick to the next.
    bool detachable = true;
  };

  void Spend(double cost) { spare_ -= cost; }
  double BurstShare() const;
  double Headroom(const Spending& spending) const;
  double SteadyLevel() const;

  const Budget budget_;
  const double floor_;
  size_t selected_ = 0;
  absl::flat_hash_map<Account, Spending> accounts_;
  uint64_t now_ns_ = 0;
  double spare_;  // Negative in debt.
  double recent_holds_ = 0;
  double steady_level_;
  double dearness_ = 1;  // The real cost of a hit, divided by its estimate.
};

enum class Standing { kDetachable, kKept, kSparse, kThrottled };

// All that a function's probes have cost so far, by the estimate.
struct Spent {
  Governor::Account account = 0;
  uint64_t total_ns = 0;
  Standing standing = Standing::kDetachable;
};

}  // namespace tracer
