#include "governor/trial.h"

#include <algorithm>

namespace tracer {
namespace {

// The share of its time that a service may lose while it is armed, unless the budget is more.
constexpr double kArmingShare = 0.15;
// Changing a breakpoint also locks the target's memory map, and interrupts its CPUs. Services were
// measured to lose about this many times as much by it as by other work of ours.
constexpr double kWeightOfLinking = 2;
// Of the budget, what the survivors may cost together. The rest is for clock samples, for the error
// of the estimate, and for functions that only run later.
constexpr double kSurvivorsShare = 0.4;
// A function is judged as if it had been watched at least this long.
constexpr uint64_t kLeastWatchNs = 10'000'000;
// More would let a quiet start be followed by one long stall.
constexpr double kMostCreditNs = 10e6;

}  // namespace

Trial::Trial(const Budget& budget)
    : pace_(std::max(kArmingShare, budget.share)),
      room_(kSurvivorsShare * budget.share),
      floor_ns_(Governor(budget).FirstLimit()),
      credit_ns_(kMostCreditNs) {}

std::vector<Governor::Account> Trial::Look(uint64_t now_ns, absl::Span<const Spent> spent,
                                           const Load& load) {
  // Costs add up over threads, so a service that keeps many CPUs busy can bear as many times more.
  refill_ = pace_ * std::max(load.busy_cpus, 1.0);
  credit_ns_ =
      std::min(credit_ns_ + refill_ * static_cast<double>(now_ns - now_ns_), kMostCreditNs);
  // Our own work takes its CPU from the target as often as the target has one.
  const double own_ns = static_cast<double>(load.own_cpu_ns - own_cpu_ns_) *
                        std::min(load.busy_cpus / load.all_cpus, 1.0) *
                        (load.is_linking ? kWeightOfLinking : 1);
  own_cpu_ns_ = load.own_cpu_ns;
  own_cost_ns_ += own_ns;
  credit_ns_ -= own_ns;

  std::vector<std::pair<double, Governor::Account>> rates;
  for (const auto& [account, total_ns, standing] : spent) {
    // No pause would make up for what the user insists on.
    if (standing == Standing::kKept) continue;
    Tried& tried = tried_.try_emplace(account, Tried{now_ns_}).first->second;
    credit_ns_ -= static_cast<double>(total_ns - std::exchange(tried.spent_ns, total_ns));
    if (standing == Standing::kThrottled || total_ns < floor_ns_) continue;
    rates.emplace_back(static_cast<double>(total_ns) /
                           static_cast<double>(std::max(now_ns - tried.since_ns, kLeastWatchNs)),
                       account);
  }
  now_ns_ = now_ns;

  // As many as fit, the cheapest first.
  std::ranges::sort(rates);
  std::vector<Governor::Account> hot;
  double left = room_ * load.armed_share;
  for (const auto& [rate, account] : rates) {
    left -= rate;
    if (left < 0) hot.push_back(account);
  }
  return hot;
}

uint64_t Trial::PauseNs() const {
  return credit_ns_ >= 0 ? 0 : static_cast<uint64_t>(-credit_ns_ / refill_);
}

}  // namespace tracer
