#include "heap/byte_sampling.h"

#include <algorithm>

#include "profile/arithmetic.h"

namespace tracer {
namespace {

// What each sample is charged. Its two traps and its copy of the stack take about a third of this,
// and the rest pays for the stubs' work on calls that are not sampled.
constexpr double kBudgetPerSampleNs = 14000;
constexpr uint64_t kFreeSamples = 8000;
constexpr uint64_t kSamplesInWindow = 128;
// Below this, whole bytes would be too coarse for the random intervals.
constexpr double kShortestBytePeriod = 256;
constexpr double kLongestBytePeriod = 1 << 30;
// The budget cannot raise the period above all bytes so far divided by this, so that a short run
// has good figures too. A site with 5% of the bytes then has a standard deviation of 5%. This costs
// some 3,000 samples each time that the bytes double.
constexpr double kPeriodsInAllBytes = 4096;
// The stubs' table of sampled blocks must not fill up.
constexpr double kMostLiveSamples = 32'768;

}  // namespace

ByteSampling::ByteSampling(const Budget& budget, uint64_t start_ns)
    : samples_per_ns_(budget.share / kBudgetPerSampleNs),
      start_ns_(start_ns),
      window_start_ns_(start_ns) {}

void ByteSampling::Adjust(uint64_t now_ns, const Ledger& ledger) {
  const auto allowed_since = [&](uint64_t since_ns) {
    return samples_per_ns_ * static_cast<double>(Minus(now_ns, since_ns) + 1);
  };
  const double excess =
      static_cast<double>(std::exchange(samples_in_window_, 0)) / allowed_since(window_start_ns_);
  window_start_ns_ = now_ns;
  const double shortest = static_cast<double>(ledger.live_bytes()) / kMostLiveSamples;
  if (period_ == 1 &&
      all_samples_ < kFreeSamples + static_cast<uint64_t>(
                                        std::min(allowed_since(start_ns_), kMostLiveSamples)))
    return;
  // The samples themselves slow a program down, so a great excess is greater than it seems.
  // While we are behind, the program waits for us, and even a low rate is too high.
  const double affordable = period_ * std::clamp(excess, is_up_to_date_ ? 0.25 : 2.0, 16.0);
  const double wanted =
      std::min(affordable, static_cast<double>(ledger.all_bytes()) / kPeriodsInAllBytes);
  period_ = static_cast<uint32_t>(
      std::clamp(std::max(wanted, shortest), kShortestBytePeriod, kLongestBytePeriod));
}

void ByteSampling::CountSample(uint64_t period, uint64_t time_ns, const Ledger& ledger) {
  ++all_samples_;
  // A sample from before the period was lengthened says nothing about the rate at the new period.
  if (period < period_) {
    if (samples_in_window_ == 0) window_start_ns_ = time_ns;
  } else if (++samples_in_window_ == kSamplesInWindow) {
    Adjust(time_ns, ledger);
  }
}

void ByteSampling::Tick(uint64_t now_ns, const Ledger& ledger, bool is_up_to_date) {
  is_up_to_date_ = is_up_to_date;
  if (is_up_to_date && period_ > 1 && Minus(now_ns, window_start_ns_) > kTickNs / 2)
    Adjust(now_ns, ledger);
}

}  // namespace tracer
