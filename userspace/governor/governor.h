// Decides which probes to detach. A pure policy: docs/overhead.md gives its reasons.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "absl/container/flat_hash_map.h"

namespace tracer {

// How often the policies of a recording are brought up to date.
constexpr uint64_t kTickNs = 100'000'000;

struct Budget {
  double share = 0.05;                  // Of the run,
  uint64_t allowance_ns = 500'000'000;  // or this much if that is more.

  uint64_t AllowedNs(uint64_t run_ns) const {
    return std::max(allowance_ns, static_cast<uint64_t>(share * static_cast<double>(run_ns)));
  }
};

// Times are nanoseconds, from the start of the run or of overhead.
class Governor {
 public:
  using Account = uint32_t;

  explicit Governor(const Budget& budget);

  void SetSelectedCount(size_t count) { selected_ = count; }

  // What any function may spend before its first review.
  uint64_t FirstLimit() const;

  // Takes in all that a function has spent so far. One that is not detachable only uses up budget.
  void Observe(Account account, uint64_t spent_ns, bool detachable);

  // Overhead that is no function's.
  void ChargeFixedCost(uint64_t cost_ns) { Spend(static_cast<double>(cost_ns)); }
  void ChargeHold(uint64_t cost_ns);
  bool MayHold() const;

  // Since the last time, probes cost at least `measured_ns`, where the accounts say `estimated_ns`.
  // Any excess is charged, and expected of later hits too.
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
  double dearness_ = 1;  // What a hit costs, over its estimate.
};

enum class Standing { kDetachable, kKept, kSparse, kThrottled };

// All that a function's probes have cost so far, by the estimate.
struct Spent {
  Governor::Account account = 0;
  uint64_t total_ns = 0;
  Standing standing = Standing::kDetachable;
};

}  // namespace tracer
