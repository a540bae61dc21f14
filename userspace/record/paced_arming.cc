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

CpuUse::CpuUse(absl::Span<const pid_t> pids) : start_ns_(MonotonicNs()) {
  for (const pid_t pid : pids) at_start_.emplace_back(ProcessCpuNs(pid), pid);
}

std::vector<std::pair<uint64_t, pid_t>> CpuUse::UsedNs() const {
  std::vector<std::pair<uint64_t, pid_t>> used = at_start_;
  for (auto& [ns, pid] : used) ns = Minus(ProcessCpuNs(pid), ns);
  return used;
}

std::vector<pid_t> CpuUse::BusiestFirst() const {
  std::vector<std::pair<uint64_t, pid_t>> used = UsedNs();
  std::ranges::stable_sort(used, std::greater(), [](const auto& entry) { return entry.first; });
  std::vector<pid_t> pids;
  pids.reserve(used.size());
  for (const auto& [ns, pid] : used) pids.push_back(pid);
  return pids;
}

double CpuUse::BusyCpus() const {
  double all_ns = 0;
  for (const auto& [ns, pid] : UsedNs()) all_ns += static_cast<double>(ns);
  return all_ns / static_cast<double>(MonotonicNs() - start_ns_ + 1);
}

PacedArming::PacedArming(const Budget& budget, bool judges, const CpuUse& use, Throttler& throttler,
                         Linker& linker)
    : judges_(judges),
      use_(use),
      throttler_(throttler),
      linker_(linker),
      trial_(budget),
      start_ns_(MonotonicNs()),
      own_cpu_at_start_ns_(ProcessCpuNs(getpid())) {}

bool PacedArming::Step() {
  const uint64_t now_ns = MonotonicNs();
  bool was_hit = false;
  if (judges_) {
    if (now_ns - measured_ns_ > kMeasureLoadEveryNs) {
      busy_cpus_ = use_.BusyCpus();
      measured_ns_ = now_ns;
    }
    const std::vector<Spent> spent = throttler_.Spending();
    const std::vector<Governor::Account> hot =
        trial_.Look(now_ns - start_ns_, spent,
                    {.busy_cpus = busy_cpus_,
                     .all_cpus = static_cast<double>(std::thread::hardware_concurrency()),
                     .own_cpu_ns = ProcessCpuNs(getpid()) - own_cpu_at_start_ns_});
    for (const FunctionId function : hot) throttler_.ThrottleFromStart(function);
    if (!hot.empty()) linker_.DropThrottled();
    hot_count_ += hot.size();
    was_hit = !spent.empty();
  }
  linker_.PauseTrial(trial_.PauseNs() > 0);
  const bool is_linked = linker_.TrialProgress().is_done;
  if (!is_linked) worked_ns_ = now_ns;
  if (is_linked && (!was_hit || now_ns - worked_ns_ >= kLastWatchNs)) return true;
  // The bundle that is under way as a pause begins needs a close watch too.
  const bool is_quiet = trial_.PauseNs() > 0 && linker_.IsIdle();
  absl::SleepFor(absl::Nanoseconds(
      is_quiet ? std::clamp(trial_.PauseNs(), kLookEveryInTrialNs, kLongestSleepNs)
               : kLookEveryInTrialNs));
  return false;
}

std::string PacedArming::Describe() const {
  const Linker::Progress progress = linker_.TrialProgress();
  return absl::StrCat("arming at a pace that spares the target: ",
                      Scale(Minus(progress.units, progress.waiting_units), 100, progress.units),
                      "% done, ", Counted(hot_count_, "function"), " too hot for probes");
}

}  // namespace tracer
