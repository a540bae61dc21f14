#include "record/throttler.h"

#include <algorithm>

#include "profile/arithmetic.h"
#include "profile/quality.h"

namespace tracer {
namespace {

// Fewer say too little about the cost of probes.
constexpr uint64_t kSamplesForACheck = 50;

// The governor is told that they cost this many times as much. They lose less by its verdict, and
// their counting needs a part of the budget too.
constexpr uint64_t kWeightOfPatched = 2;

uint64_t AtLeastNs(uint64_t sampled_ns, uint64_t period_ns) {
  return Minus(sampled_ns, MarginOfSamples(sampled_ns, period_ns));
}

}  // namespace

Throttler::Throttler(const Budget& budget, Accounts& accounts, std::optional<Patching> patching)
    : budget_(budget),
      accounts_(accounts),
      patching_(patching),
      governor_(budget),
      sparse_(budget, patching && patching->counts_all) {
  accounts_.SetFirstLimit(governor_.FirstLimit() / (patching ? kWeightOfPatched : 1));
}

void Throttler::AddFunction(FunctionId function, bool kept,
                            std::optional<uint32_t> patched_cost_ns) {
  const MutexLock lock(mutex_);
  function_count_ = std::max(function_count_, function + 1);
  governor_.SetSelectedCount(function_count_);
  if (kept) kept_.insert(function);
  if (patched_cost_ns) {
    patched_costs_ns_[function] = *patched_cost_ns;
  } else if (patching_) {
    with_kernel_probes_.insert(function);
  }
}

void Throttler::ThrottleFromStart(FunctionId function) {
  const MutexLock lock(mutex_);
  if (!MayBeSparse(function)) return Throttle(function, 0);
  if (!sparse_since_ns_.contains(function)) Slacken(function, 0);
}

void Throttler::ThrottleNow(FunctionId function) {
  const MutexLock lock(mutex_);
  Throttle(function, now_ns_);
}

void Throttler::Throttle(FunctionId function, uint64_t at_ns) {
  accounts_.Throttle(function);
  if (!throttled_at_ns_.try_emplace(function, at_ns).second || !patching_ ||
      !patched_costs_ns_.contains(function))
    return;
  // A process that has not come to a trap by then keeps the patches, but its stubs do nothing.
  constexpr uint64_t kTimeToUnpatchNs = 200'000'000;
  constexpr StubPeriod kPeriodMeanwhile = 20'001;
  sparse_.Forget(function);
  patching_->stubs.SetPeriod(function, kPeriodMeanwhile);
  being_unpatched_.emplace_back(function, now_ns_ + kTimeToUnpatchNs);
  accounts_.AskToUnpatch();
}

bool Throttler::MayBeSparse(FunctionId function) const {
  return patching_ && patching_->may_be_sparse && patched_costs_ns_.contains(function) &&
         !with_kernel_probes_.contains(function) && !IsThrottled(function);
}

void Throttler::SetPace(FunctionId function, const SparseTiming::Pace& pace) {
  patching_.value().stubs.SetPeriod(function, pace.period);
  accounts_.SetLimit(function, accounts_.SpentNs(function) + pace.leeway_ns);
}

void Throttler::Slacken(FunctionId function, uint64_t now_ns) {
  sparse_since_ns_.try_emplace(function, now_ns);
  SetPace(function, sparse_.Slacken(function, patched_costs_ns_.at(function)));
}

Spent Throttler::SpentBy(FunctionId function) const {
  // Kept functions need the probes on unwinders.
  const bool kept = function == kStackMovesAccount ? !kept_.empty() : kept_.contains(function);
  Standing unless_throttled = kept ? Standing::kKept : Standing::kDetachable;
  if (sparse_since_ns_.contains(function)) unless_throttled = Standing::kSparse;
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
  // With patches, a script's many small programs must not use up what a later one needs.
  if (!patching_) governor_.ChargeHold(cost_ns);
}

bool Throttler::MayHold() const {
  const MutexLock lock(mutex_);
  return patching_ ? holds_ns_ < budget_.AllowedNs(now_ns_) : governor_.MayHold();
}

uint64_t Throttler::WeightOf(FunctionId function) const {
  return patching_ && patching_->may_be_sparse && patched_costs_ns_.contains(function)
             ? kWeightOfPatched
             : 1;
}

void Throttler::Observe(const Spent& spent) {
  governor_.Observe(spent.account, WeightOf(spent.account) * spent.total_ns,
                    spent.standing == Standing::kDetachable);
}

bool Throttler::Review(FunctionId function, uint64_t now_ns) {
  const MutexLock lock(mutex_);
  const Spent spent = SpentBy(function);
  Observe(spent);
  if (const auto limit =
          spent.standing == Standing::kSparse ? std::nullopt : governor_.Review(function)) {
    accounts_.SetLimit(function, *limit / WeightOf(function));
    return false;
  }
  if (MayBeSparse(function)) {
    Slacken(function, now_ns);
    return false;
  }
  Throttle(function, now_ns);
  return true;
}

StubCounts Throttler::CountsSoFar(const Totals& totals) const {
  StubCounts counts{.counting_ns = kUsualCountingNs};
  uint64_t calls = 0;
  for (const auto& [function, since_ns] : sparse_since_ns_)
    calls += counts.passed_over[function] = patching_.value().stubs.PassedOver(function);
  // Threads that contend for a counter make it far dearer.
  if (calls > 0) {
    counts.counting_ns = std::max(
        counts.counting_ns, static_cast<double>(AtLeastNs(totals.in_stubs_ns, totals.period_ns)) /
                                static_cast<double>(calls));
  }
  return counts;
}

StubCounts Throttler::Counts(const Totals& totals) const {
  const MutexLock lock(mutex_);
  return CountsSoFar(totals);
}

bool Throttler::TickSparse(const Totals& totals) {
  for (; !being_unpatched_.empty() && being_unpatched_.front().second <= now_ns_;
       being_unpatched_.pop_front())
    patching_.value().stubs.SetPeriod(being_unpatched_.front().first, 0);
  const StubCounts counts = CountsSoFar(totals);
  for (const auto& [function, calls] : counts.passed_over) {
    if (!IsThrottled(function)) sparse_.Observe(function, accounts_.SpentNs(function), calls);
  }
  const std::vector<FunctionId> too_dear = sparse_.Tick(now_ns_, counts.counting_ns);
  for (const FunctionId function : too_dear) Throttle(function, now_ns_);
  for (const auto& [function, calls] : counts.passed_over) {
    if (!IsThrottled(function)) SetPace(function, sparse_.PaceOf(function));
  }
  return !too_dear.empty();
}

// A thread that spins at a gate is in a probe too.
uint64_t Throttler::EstimateInProbesNs(absl::Span<const Spent> spent, const Totals& totals) const {
  uint64_t estimate_ns = holds_ns_ + totals.gates_ns;
  for (const Spent& function : spent) estimate_ns += function.total_ns;
  return estimate_ns;
}

bool Throttler::Tick(uint64_t now_ns, const Totals& totals) {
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
  for (const Spent& spent : hit) {
    if (spent.standing != Standing::kSparse)
      accounts_.SetLimit(spent.account, governor_.LimitOf(spent.account) / WeightOf(spent.account));
  }
  return TickSparse(totals);
}

void Throttler::MarkThrottled(Profile& profile) const {
  const MutexLock lock(mutex_);
  for (const auto& [function, at_ns] : throttled_at_ns_) {
    if (function < profile.functions.size()) profile.functions[function].throttled_at_ns = at_ns;
  }
  for (const auto& [function, since_ns] : sparse_since_ns_) {
    if (function < profile.functions.size()) profile.functions[function].sparse_since_ns = since_ns;
  }
}

std::optional<uint64_t> Throttler::SparseSinceNs(FunctionId function) const {
  const MutexLock lock(mutex_);
  const auto found = sparse_since_ns_.find(function);
  return found == sparse_since_ns_.end() ? std::nullopt : std::optional(found->second);
}

uint64_t Throttler::OverheadNs(const Totals& totals) const {
  const MutexLock lock(mutex_);
  const uint64_t estimate_ns = EstimateInProbesNs(AllSpent(), totals);
  const bool is_refuted = AtLeastNs(totals.in_probes_ns, totals.period_ns) > estimate_ns;
  const StubCounts counts = CountsSoFar(totals);
  double counting_ns = 0;
  for (const auto& [function, calls] : counts.passed_over)
    counting_ns += counts.counting_ns * static_cast<double>(calls);
  return totals.sampler_ns + totals.switches_ns + static_cast<uint64_t>(counting_ns) +
         (is_refuted ? totals.in_probes_ns : estimate_ns);
}

}  // namespace tracer
