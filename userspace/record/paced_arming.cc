#include "record/paced_arming.h"

#include <algorithm>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/clock.h"
#include "base/text.h"
#include "profile/arithmetic.h"

namespace tracer {
namespace {

// A hot function traps for this long before it is seen.
constexpr uint64_t kLookEveryInTrialNs = 500'000;
constexpr uint64_t kLongestSleepNs = 5'000'000;
constexpr uint64_t kMeasureLoadEveryNs = 50'000'000;
// For the last bundle, which no later one keeps watched.
constexpr uint64_t kLastWatchNs = 20'000'000;

}  // namespace

PacedArming::PacedArming(const Budget& budget, absl::Span<const pid_t> pids)
    : trial_(budget), start_ns_(MonotonicNs()) {
  for (const pid_t pid : pids) cpu_at_start_ns_.emplace_back(ProcessCpuNs(pid), pid);
}

std::vector<std::pair<uint64_t, pid_t>> PacedArming::UsedCpuNs() const {
  std::vector<std::pair<uint64_t, pid_t>> used = cpu_at_start_ns_;
  for (auto& [ns, pid] : used) ns = Minus(ProcessCpuNs(pid), ns);
  return used;
}

std::vector<pid_t> PacedArming::BusiestFirst() const {
  std::vector<std::pair<uint64_t, pid_t>> used = UsedCpuNs();
  std::ranges::stable_sort(used, std::greater(), [](const auto& entry) { return entry.first; });
  std::vector<pid_t> pids;
  pids.reserve(used.size());
  for (const auto& [ns, pid] : used) pids.push_back(pid);
  return pids;
}

std::vector<FunctionId> PacedArming::Look(absl::Span<const Spent> spent) {
  const uint64_t now_ns = MonotonicNs();
  if (now_ns - measured_ns_ > kMeasureLoadEveryNs) {
    uint64_t used_ns = 0;
    for (const auto& [ns, pid] : UsedCpuNs()) used_ns += ns;
    busy_cpus_ = static_cast<double>(used_ns) / static_cast<double>(now_ns - start_ns_ + 1);
    measured_ns_ = now_ns;
  }
  static const unsigned kAllCpus = std::max(std::thread::hardware_concurrency(), 1U);
  return trial_.Look(now_ns - start_ns_, spent,
                     {.busy_cpus = busy_cpus_,
                      .all_cpus = static_cast<double>(kAllCpus),
                      .own_cpu_ns = ProcessCpuNs(getpid())});
}

uint64_t PacedArming::PauseNs() {
  Look({});
  return trial_.PauseNs();
}

uint64_t PacedArming::OwnCostNs() {
  Look({});
  return trial_.own_cost_ns();
}

bool PacedArming::TryMore(Throttler& throttler, Linker& linker) {
  const std::vector<Spent> spent = throttler.Spending();
  const std::vector<FunctionId> hot = Look(spent);
  for (const FunctionId function : hot) throttler.ThrottleFromStart(function);
  if (!hot.empty()) linker.DropThrottled();
  hot_count_ += hot.size();
  const uint64_t pause_ns = trial_.PauseNs();
  linker.PauseTrial(pause_ns > 0);

  const uint64_t now_ns = MonotonicNs();
  const bool is_linked = linker.TrialProgress().is_done;
  if (!is_linked) worked_ns_ = now_ns;
  if (is_linked && (spent.empty() || now_ns - worked_ns_ >= kLastWatchNs)) return true;
  // The bundle that is under way as a pause begins needs a close watch too.
  absl::SleepFor(absl::Nanoseconds(linker.IsIdle()
                                       ? std::clamp(pause_ns, kLookEveryInTrialNs, kLongestSleepNs)
                                       : kLookEveryInTrialNs));
  return false;
}

bool PacedArming::LinkAtOnce(Linker& linker) {
  linker.PauseTrial(false);
  absl::SleepFor(absl::Nanoseconds(kLookEveryInTrialNs));
  return linker.TrialProgress().is_done;
}

std::string PacedArming::Describe(const Linker& linker) const {
  const Linker::Progress progress = linker.TrialProgress();
  return absl::StrCat("arming at a pace that spares the target: ",
                      Scale(Minus(progress.units, progress.waiting_units), 100, progress.units),
                      "% done, ", Counted(hot_count_, "function"), " too hot for probes");
}

}  // namespace tracer
