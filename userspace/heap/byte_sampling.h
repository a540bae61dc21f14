// Chooses the mean of bytes between two sampled allocations, so that samples keep within the
// budget. At first every allocation is one, so a program that makes few gets exact figures.
#pragma once

#include <cstdint>

#include "governor/governor.h"
#include "heap/ledger.h"

namespace tracer {

// Times are on one clock.
class ByteSampling {
 public:
  ByteSampling(const Budget& budget, uint64_t start_ns);

  uint32_t period() const { return period_; }

  // `period` is the one that it was taken at.
  void CountSample(uint64_t period, uint64_t time_ns, const Ledger& ledger);
  // At intervals, once all samples so far are counted.
  void Tick(uint64_t now_ns, const Ledger& ledger);

 private:
  void Adjust(uint64_t now_ns, const Ledger& ledger);

  const double samples_per_ns_;
  const uint64_t start_ns_;
  uint32_t period_ = 1;
  uint64_t all_samples_ = 0;
  uint64_t window_start_ns_;
  uint64_t samples_in_window_ = 0;
};

}  // namespace tracer
