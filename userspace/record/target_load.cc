#include "record/target_load.h"

#include <sys/timerfd.h>

#include <algorithm>
#include <array>

#include "base/clock.h"
#include "base/unique_fd.h"
#include "profile/arithmetic.h"
#include "target/proc.h"

namespace tracer {
namespace {

uint64_t MedianToSetAndClearNs(const UniqueFd& timer, timespec delay) {
  const itimerspec set{.it_value = delay};
  const itimerspec clear{};
  std::array<uint64_t, 21> took_ns{};
  for (uint64_t& ns : took_ns) {
    const uint64_t start_ns = MonotonicNs();
    timerfd_settime(timer.get(), 0, &set, nullptr);
    timerfd_settime(timer.get(), 0, &clear, nullptr);
    ns = MonotonicNs() - start_ns;
  }
  std::ranges::sort(took_ns);
  return took_ns[took_ns.size() / 2];
}

}  // namespace

TargetLoad::TargetLoad(absl::Span<const pid_t> pids) : start_ns_(MonotonicNs()) {
  for (const pid_t pid : pids) at_start_.push_back({pid, ProcessCpuNs(pid)});
  switches_at_start_ = CountAllSwitches();
}

std::vector<TargetLoad::Use> TargetLoad::UseSoFar() const {
  std::vector<Use> used = at_start_;
  for (auto& [pid, cpu_ns] : used) cpu_ns = Minus(ProcessCpuNs(pid), cpu_ns);
  std::ranges::stable_sort(used, std::greater(), &Use::cpu_ns);
  return used;
}

uint64_t TargetLoad::CountAllSwitches() const {
  uint64_t switches = 0;
  for (const Use& process : at_start_) switches += CountSwitches(process.pid);
  return switches;
}

double TargetLoad::ElapsedNs() const { return static_cast<double>(MonotonicNs() - start_ns_ + 1); }

double TargetLoad::BusyCpus() const {
  double all_ns = 0;
  for (const Use& process : UseSoFar()) all_ns += static_cast<double>(process.cpu_ns);
  return all_ns / ElapsedNs();
}

SwitchingLoad TargetLoad::Switching() const {
  const auto switches = static_cast<double>(Minus(CountAllSwitches(), switches_at_start_));
  return {1e9 * switches / ElapsedNs(), BusyCpus()};
}

std::vector<pid_t> TargetLoad::BusiestFirst() const {
  std::vector<pid_t> pids;
  for (const Use& process : UseSoFar()) pids.push_back(process.pid);
  return pids;
}

double TargetLoad::ShareOfBusiest() const {
  const std::vector<Use> used = UseSoFar();
  double all_ns = 0;
  for (const Use& process : used) all_ns += static_cast<double>(process.cpu_ns);
  return all_ns == 0 ? 1 : static_cast<double>(used[0].cpu_ns) / all_ns;
}

TimerCosts MeasureTimerCosts() {
  const UniqueFd timer(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
  // The coarse clock moves with the scheduler's tick.
  timespec tick{};
  clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
  return {.setting_ns = Minus(MedianToSetAndClearNs(timer, {.tv_nsec = 100'000}),
                              MedianToSetAndClearNs(timer, {.tv_sec = 3600})),
          .tick_period_ns = static_cast<uint64_t>(tick.tv_nsec)};
}

}  // namespace tracer
