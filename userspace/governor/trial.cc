#include "governor/trial.h"

#include <algorithm>

namespace tracer {
namespace {

// Of the budget, what the survivors may cost together. The rest is for clock samples, for the error
// of the estimate, and for functions that only run later.
constexpr double kSurvivorsShare = 0.4;
// A function is judged as if it had been watched at least this long.
constexpr uint64_t kLeastWatchNs = 10'000'000;

}  // namespace

Trial::Trial(const Budget& budget)
    : pace_(budget),
      room_(kSurvivorsShare * budget.share),
      floor_ns_(Governor(budget).FirstLimit()) {}

std::vector<Governor::Account> Trial::Look(uint64_t now_ns, absl::Span<const Spent> spent,
                                           const Pace::Load& load, double armed_share) {
  pace_.Look(now_ns, load);
  std::vector<std::pair<double, Governor::Account>> rates;
  for (const auto& [account, total_ns, standing] : spent) {
    // No pause would make up for what the user insists on.
    if (standing == Standing::kKept) continue;
    Tried& tried = tried_.try_emplace(account, Tried{now_ns_}).first->second;
    pace_.Charge(total_ns - std::exchange(tried.spent_ns, total_ns));
    if (standing == Standing::kThrottled || total_ns < floor_ns_) continue;
    rates.emplace_back(static_cast<double>(total_ns) /
                           static_cast<double>(std::max(now_ns - tried.since_ns, kLeastWatchNs)),
                       account);
  }
  now_ns_ = now_ns;

  // As many as fit, the cheapest first.
  std::ranges::sort(rates);
  std::vector<Governor::Account> hot;
  double left = room_ * armed_share;
  for (const auto& [rate, account] : rates) {
    left -= rate;
    if (left < 0) hot.push_back(account);
  }
  return hot;
}

}  // namespace tracer
