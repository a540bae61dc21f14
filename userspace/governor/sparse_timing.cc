#include "governor/sparse_timing.h"

#include <algorithm>

namespace tracer {
namespace {

// The shares of the budget that all sparse functions together may use.
constexpr double kTimingShare = 0.15;
constexpr double kCountingShare = 0.6;
// The peak fades slowly, or a function that runs in bursts would begin each burst with all its
// calls timed.
constexpr double kFadingOfPeak = 0.9;
// Calls are averaged over ticks, so that a brief burst does not decide which functions go.
constexpr double kWeightOfLatestTick = 0.3;
// Beyond about this many sparse functions, less debt is allowed. Their counting will not fit
// anyway, and spending the whole allowance would only delay their removal.
constexpr double kFewHotFunctions = 50;
constexpr double kLongestPeriod = 1 << 28;

// A period is odd, so that it is less likely to keep step with a loop in the program.
uint32_t AsPeriod(double calls) {
  return static_cast<uint32_t>(std::min(calls, kLongestPeriod)) | 1;
}

}  // namespace

double SparseTiming::TimedCallsInTick(const Function& function) const {
  return kTimingShare * budget_.share * kTickNs /
         (static_cast<double>(functions_.size()) * function.call_cost_ns);
}

SparseTiming::Pace SparseTiming::PaceOf(Account account) const {
  const Function& function = functions_.at(account);
  const double calls = 4 + 3 * TimedCallsInTick(function);
  return {function.period, static_cast<uint64_t>(calls * function.call_cost_ns)};
}

SparseTiming::Pace SparseTiming::Slacken(Account account, uint32_t call_cost_ns) {
  Function& function = functions_[account];
  function.call_cost_ns = std::max(call_cost_ns, 1U);
  function.period = AsPeriod(std::max(16.0 * function.period, 100.0));
  return PaceOf(account);
}

void SparseTiming::Observe(Account account, uint64_t spent_ns, uint64_t passed_over) {
  Function& function = functions_.at(account);
  const uint64_t spent_before_ns = std::exchange(function.spent_ns, spent_ns).value_or(spent_ns);
  function.recent_timed = static_cast<double>(spent_ns - spent_before_ns) / function.call_cost_ns;
  function.recent_passed_over =
      static_cast<double>(passed_over - std::exchange(function.passed_over, passed_over));
}

std::vector<SparseTiming::Account> SparseTiming::Tick(uint64_t now_ns, double counting_ns) {
  const auto elapsed_ns =
      static_cast<double>(std::max(now_ns - std::exchange(now_ns_, now_ns), kTickNs));
  debt_ns_ -= kCountingShare * budget_.share * elapsed_ns;
  for (auto& [account, function] : functions_) {
    debt_ns_ += function.recent_passed_over * counting_ns;
    const double calls =
        (function.recent_timed + function.recent_passed_over) * kTickNs / elapsed_ns;
    function.peak_calls = std::max(calls, kFadingOfPeak * function.peak_calls);
    function.usual_calls += kWeightOfLatestTick * (calls - function.usual_calls);
    function.period = AsPeriod(function.peak_calls / TimedCallsInTick(function));
  }
  const auto allowance_ns = static_cast<double>(budget_.allowance_ns);
  // What is saved up has a cap, as in the governor.
  debt_ns_ = std::max(debt_ns_, -allowance_ns);
  const double crowd = static_cast<double>(functions_.size()) / kFewHotFunctions;
  const double most_debt_ns = allowance_ns * std::max(1 / (1 + crowd * crowd), 0.1);
  if (counts_all_ || debt_ns_ <= most_debt_ns) return {};
  // The excess debt is forgiven. Otherwise more functions would go at each tick until it was paid.
  debt_ns_ = most_debt_ns;
  return FindTooDearToCount(counting_ns);
}

// Keeps as many functions as fit the share for counting, the cheapest first. Returns the rest.
std::vector<SparseTiming::Account> SparseTiming::FindTooDearToCount(double counting_ns) const {
  std::vector<std::pair<double, Account>> costs;
  costs.reserve(functions_.size());
  for (const auto& [account, function] : functions_)
    costs.emplace_back(function.usual_calls * counting_ns, account);
  std::ranges::sort(costs);
  double room_ns = kCountingShare * budget_.share * kTickNs;
  std::vector<Account> too_dear;
  for (const auto& [cost_ns, account] : costs) {
    room_ns -= cost_ns;
    if (room_ns < 0) too_dear.push_back(account);
  }
  return too_dear;
}

}  // namespace tracer
