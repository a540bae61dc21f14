// Byte sampling. Reporting every allocation costs too much, and reporting every Nth would miss the
// rare large blocks that hold most of the memory. So a stub takes a sample each time that a random
// number of bytes has been allocated. The mean of that number is the *period*. This class chooses
// the period so that the samples keep within the budget.
//
// - The period starts at 1, which samples every allocation, so a small program gets exact figures.
// - Each sample carries the period at which it was taken, and is weighted by the inverse of its
//   chance. Changing the period therefore biases no figure.
// - Two bounds override the budget. The period stays short enough for a useful number of samples,
//   and long enough for the live samples to fit the stubs' table.
//
// Example: at a period of 64 KiB, a block of 64 bytes is sampled about once in 1,024 times and then
// stands for 1,024 blocks. A block of 1 MiB is almost always sampled, and stands for itself. A
// budget of 5% pays for about 3,600 samples a second. If they come at twice that rate, the period
// doubles, provided that the program has allocated 4,096 times the new period by then.
#pragma once

#include <cstdint>

#include "governor/governor.h"
#include "heap/ledger.h"

namespace tracer {

// All times must come from the same clock.
class ByteSampling {
 public:
  ByteSampling(const Budget& budget, uint64_t start_ns);

  uint32_t period() const { return period_; }

  // `period` is the period at which the sample was taken.
  void CountSample(uint64_t period, uint64_t time_ns, const Ledger& ledger);
  // Call it at intervals, with whether all samples so far are counted. It lets the period shrink
  // again when samples have become rare.
  void Tick(uint64_t now_ns, const Ledger& ledger, bool is_up_to_date);

 private:
  void Adjust(uint64_t now_ns, const Ledger& ledger);

  const double samples_per_ns_;
  const uint64_t start_ns_;
  uint32_t period_ = 1;
  uint64_t all_samples_ = 0;
  uint64_t window_start_ns_;
  uint64_t samples_in_window_ = 0;
  bool is_up_to_date_ = true;
};

}  // namespace tracer
