#include "record/throttler.h"

#include <algorithm>

namespace tracer {

Throttler::Throttler(const Budget& budget, Accounts& accounts, ProbeMechanism& uprobes)
    : accounts_(accounts), uprobes_(uprobes), governor_(budget) {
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

void Throttler::AddLinks(pid_t pid, const FunctionLinks& links) {
  const MutexLock lock(mutex_);
  for (const auto& [function, link] : links) {
    IsThrottled(function) ? uprobes_.Detach({link}) : links_[pid][function].push_back(link);
  }
}

void Throttler::ForgetLinks(pid_t pid) {
  const MutexLock lock(mutex_);
  links_.erase(pid);
}

void Throttler::ForgetLinks(pid_t pid, absl::Span<const LinkId> links) {
  const MutexLock lock(mutex_);
  const absl::flat_hash_set<LinkId> gone(links.begin(), links.end());
  for (auto& [function, of_function] : links_[pid]) {
    std::erase_if(of_function, [&gone](const LinkId& link) { return gone.contains(link); });
  }
}

void Throttler::ChargeHold(uint64_t cost_ns) {
  const MutexLock lock(mutex_);
  holds_cost_ns_ += cost_ns;
  governor_.ChargeHold(cost_ns);
}

bool Throttler::MayHold() const {
  const MutexLock lock(mutex_);
  return governor_.MayHold();
}

void Throttler::Observe(FunctionId function) {
  // Kept functions need the probes on unwinders.
  const bool kept = function == kStackMovesAccount ? !kept_.empty() : kept_.contains(function);
  governor_.Observe(function, accounts_.SpentNs(function), !kept && !IsThrottled(function));
}

void Throttler::Review(FunctionId function, uint64_t now_ns) {
  const MutexLock lock(mutex_);
  Observe(function);
  if (const std::optional<uint64_t> limit = governor_.Review(function)) {
    accounts_.SetLimit(function, *limit);
    return;
  }
  accounts_.Throttle(function);
  throttled_at_ns_[function] = now_ns;
  for (auto& [pid, by_function] : links_) {
    if (const auto links = by_function.extract(function)) uprobes_.Detach(links.mapped());
  }
}

void Throttler::Tick(uint64_t now_ns, uint64_t all_fixed_cost_ns) {
  const MutexLock lock(mutex_);
  std::vector<FunctionId> hit;
  for (FunctionId id = 0; id <= function_count_; ++id) {
    const FunctionId function = id < function_count_ ? id : kStackMovesAccount;
    if (accounts_.SpentNs(function) == 0) continue;
    Observe(function);
    hit.push_back(function);
  }
  governor_.ChargeFixedCost(all_fixed_cost_ns - std::exchange(fixed_cost_ns_, all_fixed_cost_ns));
  governor_.Tick(now_ns);
  for (const FunctionId function : hit) {
    accounts_.SetLimit(function, governor_.LimitOf(function));
  }
}

void Throttler::MarkThrottled(Profile& profile) const {
  const MutexLock lock(mutex_);
  for (const auto& [function, at_ns] : throttled_at_ns_) {
    if (function < profile.functions.size()) profile.functions[function].throttled_at_ns = at_ns;
  }
}

uint64_t Throttler::OverheadNs() const {
  const MutexLock lock(mutex_);
  uint64_t overhead_ns = fixed_cost_ns_ + holds_cost_ns_ + accounts_.SpentNs(kStackMovesAccount);
  for (FunctionId id = 0; id < function_count_; ++id) overhead_ns += accounts_.SpentNs(id);
  return overhead_ns;
}

}  // namespace tracer
