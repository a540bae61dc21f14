#include "record/paced_arming.h"

#include <poll.h>

#include <algorithm>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/clock.h"
#include "base/text.h"
#include "profile/arithmetic.h"

namespace tracer {
namespace {

// Each look interrupts the target, and a hot function announces itself anyway.
constexpr uint64_t kLookEveryInTrialNs = 3'000'000;
constexpr uint64_t kLongestSleepNs = 50'000'000;
constexpr uint64_t kMeasureLoadEveryNs = 200'000'000;
// For the last bundle, which no later one keeps watched.
constexpr uint64_t kLastWatchNs = 20'000'000;

double CountCpus() { return std::max(std::thread::hardware_concurrency(), 1U); }

}  // namespace

std::function<uint64_t()> PausesBetweenUnlinking(const Budget& budget,
                                                 absl::Span<const pid_t> pids) {
  return [target = TargetLoad(pids), pace = Pace(budget), all_cpus = CountCpus(),
          start_ns = MonotonicNs(), cpu_before_ns = OwnCpuNs()]() mutable {
    pace.Look(MonotonicNs() - start_ns, {.busy_cpus = target.BusyCpus(),
                                         .all_cpus = all_cpus,
                                         .own_cpu_ns = OwnCpuNs() - cpu_before_ns,
                                         .is_linking = true});
    return pace.PauseNs();
  };
}

PacedArming::PacedArming(const Budget& budget, const TargetLoad& load)
    : target_(load), start_ns_(MonotonicNs()), trial_(budget), load_{.all_cpus = CountCpus()} {}

std::vector<FunctionId> PacedArming::Look(absl::Span<const Spent> spent) {
  const uint64_t now_ns = MonotonicNs();
  if (now_ns - measured_ns_ > kMeasureLoadEveryNs) {
    load_.busy_cpus = target_.BusyCpus();
    share_of_busiest_ = target_.ShareOfBusiest();
    measured_ns_ = now_ns;
  }
  load_.own_cpu_ns = OwnCpuNs();
  return trial_.Look(now_ns - start_ns_, spent, load_, armed_share_);
}

uint64_t PacedArming::PauseNs() {
  Look({});
  return trial_.pace().PauseNs();
}

uint64_t PacedArming::OwnCostNs() {
  Look({});
  return trial_.pace().own_cost_ns();
}

bool PacedArming::TryMore(Throttler& throttler, Linker& linker, int wakeup_fd) {
  const Linker::Progress before = linker.TrialProgress();
  const double linked_share = 1 - static_cast<double>(before.waiting_units) /
                                      static_cast<double>(std::max<size_t>(before.units, 1));
  // The busiest process comes first.
  armed_share_ = std::max(share_of_busiest_, linked_share);
  const std::vector<Spent> spent = throttler.Spending();
  const std::vector<FunctionId> hot = Look(spent);
  load_.is_linking = true;
  for (const FunctionId function : hot) throttler.ThrottleFromStart(function);
  const uint64_t pause_ns = trial_.pace().PauseNs();
  linker.PauseTrial(pause_ns > 0);
  if (!hot.empty()) linker.DropThrottled();
  hot_count_ += hot.size();

  const uint64_t now_ns = MonotonicNs();
  const bool is_linked = linker.TrialProgress().is_done;
  if (!is_linked) worked_ns_ = now_ns;
  if (is_linked && (spent.empty() || now_ns - worked_ns_ >= kLastWatchNs)) return true;
  pollfd wakeup{wakeup_fd, POLLIN};
  const timespec timeout{
      .tv_nsec = static_cast<int64_t>(std::clamp(pause_ns, kLookEveryInTrialNs, kLongestSleepNs))};
  ppoll(&wakeup, 1, &timeout, nullptr);
  return false;
}

bool PacedArming::LinkAtOnce(Linker& linker) {
  linker.PauseTrial(false);
  absl::SleepFor(absl::Microseconds(500));
  return linker.TrialProgress().is_done;
}

std::string PacedArming::Describe(const Linker& linker) const {
  const Linker::Progress progress = linker.TrialProgress();
  return absl::StrCat("arming at a pace that spares the target: ",
                      Scale(Minus(progress.units, progress.waiting_units), 100, progress.units),
                      "% done, ", Counted(hot_count_, "function"), " too hot for probes");
}

}  // namespace tracer
