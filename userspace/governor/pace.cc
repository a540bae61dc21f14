#include "governor/pace.h"

#include <algorithm>
#include <utility>

namespace tracer {
namespace {

// The share of its time that a service may lose, unless the budget is more.
constexpr double kLeastShare = 0.16;
// Changing a breakpoint also locks the target's memory map, and interrupts its CPUs. Services were
// measured to lose about this many times as much by it as by other work of ours.
constexpr double kWeightOfLinking = 2;
// More would let a quiet start be followed by one long stall.
constexpr double kMostCreditNs = 10e6;
// After work that cannot be divided. The next then falls into another second.
constexpr double kLongestPauseNs = 750e6;

}  // namespace

Pace::Pace(const Budget& budget)
    : share_(std::max(kLeastShare, budget.share)), credit_ns_(kMostCreditNs) {}

void Pace::Look(uint64_t now_ns, const Load& load) {
  // Costs add up over threads, so a service that keeps many CPUs busy can bear as many times more.
  refill_ = share_ * std::max(load.busy_cpus, 1.0);
  const auto passed_ns = static_cast<double>(now_ns - std::exchange(now_ns_, now_ns));
  credit_ns_ = std::min(credit_ns_ + refill_ * passed_ns, kMostCreditNs);
  // Our own work takes its CPU from the target as often as none is free. The target's clients, or
  // what it calls on, may keep as many busy as it does.
  const double own_ns =
      static_cast<double>(load.own_cpu_ns - std::exchange(own_cpu_ns_, load.own_cpu_ns)) *
      std::min(2 * load.busy_cpus / load.all_cpus, 1.0) * (load.is_linking ? kWeightOfLinking : 1);
  own_cost_ns_ += own_ns;
  credit_ns_ = std::max(credit_ns_ - own_ns, -refill_ * kLongestPauseNs);
}

uint64_t Pace::PauseNs() const {
  return credit_ns_ >= 0 ? 0 : static_cast<uint64_t>(-credit_ns_ / refill_);
}

}  // namespace tracer
