#include "governor/governor.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace tracer {
namespace {

// How long spending counts as recent.
constexpr double kMemory = 10e9;

// The floor is the allowance, or the budget for kMemory if that is more, divided by this. A large
// program has some 700 hot functions, and each spends the floor about twice over before its probes
// are gone.
constexpr double kFloorsInAllowance = 2000;

// Up to about this many busy functions, any one of them may use most of the allowance.
constexpr double kSmallProgram = 50;
// How many selected functions there are for each that will be called.
constexpr double kSelectedPerCalled = 4;

// The shares of the budget that steady functions may use together, normally and in debt.
constexpr double kSteadyShare = 0.8;
constexpr double kSteadyShareInDebt = 0.25;

// An overdraft of up to this share of the allowance does not count as debt, since a hot function
// goes on spending while its probes are being removed.
constexpr double kOverdraft = 0.1;
// The cap on `dearness_`. Beyond it, the time in probes is more likely that of another tracer.
constexpr double kMostDearness = 8;
// The least headroom, in nanoseconds, that is worth another review.
constexpr double kLeastStep = 20'000;

}  // namespace

Governor::Governor(const Budget& budget)
    : budget_(budget),
      floor_(std::max<double>(budget.allowance_ns, budget.share * kMemory) / kFloorsInAllowance),
      spare_(static_cast<double>(budget.allowance_ns)),
      steady_level_(SteadyLevel()) {}

double Governor::BurstShare() const {
  const double crowd = (accounts_.size() + selected_ / kSelectedPerCalled) / kSmallProgram;
  return 1 / (1 + crowd * crowd);
}

uint64_t Governor::FirstLimit() const { return static_cast<uint64_t>(floor_); }

void Governor::Observe(Account account, uint64_t spent_ns, bool detachable) {
  Spending& spending = accounts_[account];
  const double cost = dearness_ * static_cast<double>(spent_ns - spending.total);
  spending.total = spent_ns;
  spending.recent += cost;
  spending.detachable = detachable;
  Spend(cost);
}

void Governor::ChargeHold(uint64_t cost_ns) {
  recent_holds_ += static_cast<double>(cost_ns);
  Spend(static_cast<double>(cost_ns));
}

void Governor::Correct(uint64_t estimated_ns, uint64_t measured_ns) {
  const auto estimated = static_cast<double>(estimated_ns);
  const auto measured = static_cast<double>(measured_ns);
  Spend(std::max(measured - dearness_ * estimated, 0.0));
  dearness_ = std::clamp(measured / std::max(estimated, 1.0), 1.0, kMostDearness);
}

bool Governor::MayHold() const {
  return spare_ > 0 || recent_holds_ < kSteadyShareInDebt * budget_.share * kMemory;
}

void Governor::Tick(uint64_t now_ns) {
  const auto allowance = static_cast<double>(budget_.allowance_ns);
  // What is saved up has a cap, or a function that turns hot after a day would run for an hour.
  spare_ =
      std::min(spare_ + static_cast<double>(budget_.AllowedNs(now_ns) - budget_.AllowedNs(now_ns_)),
               std::max(allowance, budget_.share * kMemory));
  const auto elapsed = static_cast<double>(std::max(now_ns - now_ns_, kTickNs));
  const double fading = std::exp(-elapsed / kMemory);
  now_ns_ = now_ns;
  recent_holds_ *= fading;
  for (auto& [account, spending] : accounts_) {
    spending.pace = std::max((spending.recent - spending.recent_at_tick) * kTickNs / elapsed,
                             spending.recent * kTickNs / kMemory);
    spending.recent_at_tick = spending.recent *= fading;
  }
  steady_level_ = SteadyLevel();
}

// The highest cost per tick at which a function counts as steady. The cheapest functions are
// admitted first, so that as many as possible fit.
double Governor::SteadyLevel() const {
  std::vector<double> claims;
  const bool in_debt = -spare_ > kOverdraft * static_cast<double>(budget_.allowance_ns);
  double room = (in_debt ? kSteadyShareInDebt : kSteadyShare) * budget_.share * kTickNs;
  for (const auto& [account, spending] : accounts_) {
    if (spending.detachable && static_cast<double>(spending.total) > floor_)
      claims.push_back(spending.pace);
  }
  std::ranges::sort(claims);
  double level = 0;
  for (const double claim : claims) {
    if (claim > room) break;
    room -= claim;
    level = claim;
  }
  return std::max(level, room);
}

double Governor::Headroom(const Spending& spending) const {
  const double share = BurstShare();
  const double by_floor = floor_ - static_cast<double>(spending.total);
  const double by_burst = share * spare_ - (1 - share) * spending.recent;
  // A function has no pace before its first tick, so one that is hot at once gets little leeway.
  double leeway = share * budget_.share * kTickNs;
  if (spending.pace > 0) leeway += 2 * spending.pace + (spare_ > 0 ? floor_ : floor_ / 4);
  const double by_steadiness =
      spending.pace <= steady_level_ ? spending.recent_at_tick + leeway - spending.recent : 0;
  return std::max({by_floor, by_burst, by_steadiness, 0.0});
}

uint64_t Governor::LimitOf(Account account) const {
  const Spending& spending = accounts_.at(account);
  if (!spending.detachable) return UINT64_MAX;
  // Half at a time, since other functions draw on the same spare budget meanwhile.
  const double headroom = Headroom(spending);
  return spending.total +
         static_cast<uint64_t>((headroom > floor_ ? headroom / 2 : headroom) / dearness_);
}

std::optional<uint64_t> Governor::Review(Account account) {
  Spending& spending = accounts_.at(account);
  if (!spending.detachable || Headroom(spending) >= kLeastStep) return LimitOf(account);
  spending.detachable = false;
  return std::nullopt;
}

}  // namespace tracer
