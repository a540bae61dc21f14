#include "record/throttler.h"

#include <algorithm>

#include "profile/arithmetic.h"
#include "profile/quality.h"

namespace tracer {
namespace {

// Fewer say too little about the cost of probes.
constexpr uint64_t kSamplesForACheck = 50;

uint64_t AtLeastNs(uint64_t sampled_ns, uint64_t period_ns) {
  return Minus(sampled_ns, MarginOfSamples(sampled_ns, period_ns));
}

}  // namespace

Throttler::Throttler(const Budget& budget, Accounts& accounts)
    : accounts_(accounts), governor_(budget) {
  accounts_.SetFirstLimit(governor_.FirstLimit());
}

void Throttler::AddFunction(FunctionId function, bool kept) {
  const MutexLock lock(mutex_);
  function_count_ = std::max(function_count_, function + 1);
  governor_.SetSelectedCount(function_count_);
  if (kept) kept_.insert(function);
}

void Throttler::ThrottleFromStart(FunctionId function) {
  const MutexLock lock(mutex_);
  accounts_.Throttle(function);
  throttled_at_ns_.try_emplace(function, 0);
}

void Throttler::ThrottleNow(FunctionId function) {
  const MutexLock lock(mutex_);
  accounts_.Throttle(function);
  throttled_at_ns_.try_emplace(function, now_ns_);
}

Spent Throttler::SpentBy(FunctionId function) const {
  // Kept functions need the probes on unwinders.
  const bool kept = function == kStackMovesAccount ? !kept_.empty() : kept_.contains(function);
  const Standing unless_throttled = kept ? Standing::kKept : Standing::kDetachable;
  return {function, accounts_.SpentNs(function),
          IsThrottled(function) ? Standing::kThrottled : unless_throttled};
}

std::vector<Spent> Throttler::AllSpent() const {
  std::vector<Spent> hit;
  for (const FunctionId function : accounts_.FunctionsHit(function_count_))
    hit.push_back(SpentBy(function));
  if (WasHit(kStackMovesAccount)) hit.push_back(SpentBy(kStackMovesAccount));
  return hit;
}

std::vector<Spent> Throttler::Spending() const {
  const MutexLock lock(mutex_);
  return AllSpent();
}

uint64_t Throttler::ClearAccounts() {
  const MutexLock lock(mutex_);
  uint64_t all_ns = 0;
  for (const Spent& spent : AllSpent()) all_ns += accounts_.TakeSpentNs(spent.account);
  return all_ns;
}

void Throttler::ChargeHold(uint64_t cost_ns) {
  const MutexLock lock(mutex_);
  holds_ns_ += cost_ns;
  governor_.ChargeHold(cost_ns);
}

bool Throttler::MayHold() const {
  const MutexLock lock(mutex_);
  return governor_.MayHold();
}

void Throttler::Observe(const Spent& spent) {
  governor_.Observe(spent.account, spent.total_ns, spent.standing == Standing::kDetachable);
}

bool Throttler::Review(FunctionId function, uint64_t now_ns) {
  const MutexLock lock(mutex_);
  Observe(SpentBy(function));
  if (const std::optional<uint64_t> limit = governor_.Review(function)) {
    accounts_.SetLimit(function, *limit);
    return false;
  }
  accounts_.Throttle(function);
  throttled_at_ns_[function] = now_ns;
  return true;
}

// A thread that spins at a gate is in a probe too.
uint64_t Throttler::EstimateInProbesNs(absl::Span<const Spent> spent, const Totals& totals) const {
  uint64_t estimate_ns = holds_ns_ + totals.gates_ns;
  for (const Spent& function : spent) estimate_ns += function.total_ns;
  return estimate_ns;
}

void Throttler::Tick(uint64_t now_ns, const Totals& totals) {
  const MutexLock lock(mutex_);
  now_ns_ = now_ns;
  const std::vector<Spent> hit = AllSpent();
  for (const Spent& spent : hit) Observe(spent);
  const uint64_t fixed_ns = totals.sampler_ns + totals.gates_ns;
  governor_.ChargeFixedCost(fixed_ns - std::exchange(fixed_ns_, fixed_ns));

  const uint64_t estimate_ns = EstimateInProbesNs(hit, totals) - checked_estimate_ns_;
  const uint64_t sampled_ns = totals.in_probes_ns - checked_samples_ns_;
  if (totals.period_ns > 0 &&
      std::max(estimate_ns, sampled_ns) >= kSamplesForACheck * totals.period_ns) {
    governor_.Correct(estimate_ns, AtLeastNs(sampled_ns, totals.period_ns));
    checked_estimate_ns_ += estimate_ns;
    checked_samples_ns_ += sampled_ns;
  }

  governor_.Tick(now_ns);
  for (const Spent& spent : hit)
    accounts_.SetLimit(spent.account, governor_.LimitOf(spent.account));
}

void Throttler::MarkThrottled(Profile& profile) const {
  const MutexLock lock(mutex_);
  for (const auto& [function, at_ns] : throttled_at_ns_) {
    if (function < profile.functions.size()) profile.functions[function].throttled_at_ns = at_ns;
  }
}

uint64_t Throttler::OverheadNs(const Totals& totals) const {
  const MutexLock lock(mutex_);
  const uint64_t estimate_ns = EstimateInProbesNs(AllSpent(), totals);
  const bool is_refuted = AtLeastNs(totals.in_probes_ns, totals.period_ns) > estimate_ns;
  return totals.sampler_ns + (is_refuted ? totals.in_probes_ns : estimate_ns);
}

}  // namespace tracer
