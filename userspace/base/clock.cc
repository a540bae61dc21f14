#include "base/clock.h"

#include <sys/resource.h>
#include <unistd.h>

#include <chrono>
#include <sstream>

#include "base/files.h"

namespace tracer {
namespace {

// Its first line is "monotonic SECONDS NANOSECONDS".
int64_t OffsetOfTimeNamespaceNs() {
  std::istringstream offsets(ReadFile("/proc/self/timens_offsets").value_or(""));
  std::string clock;
  int64_t seconds = 0;
  int64_t nanoseconds = 0;
  offsets >> clock >> seconds >> nanoseconds;
  return seconds * 1'000'000'000 + nanoseconds;
}

}  // namespace

uint64_t MonotonicNs() {
  static const int64_t kOffsetNs = OffsetOfTimeNamespaceNs();
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count() -
         kOffsetNs;
}

uint64_t OwnCpuNs() {
  rusage children{};
  getrusage(RUSAGE_CHILDREN, &children);
  return ProcessCpuNs(getpid()) +
         absl::ToInt64Nanoseconds(absl::DurationFromTimeval(children.ru_utime) +
                                  absl::DurationFromTimeval(children.ru_stime));
}

uint64_t ProcessCpuNs(pid_t pid) {
  timespec used{};
  if (clockid_t clock = 0; clock_getcpuclockid(pid, &clock) == 0) clock_gettime(clock, &used);
  return absl::ToInt64Nanoseconds(absl::DurationFromTimespec(used));
}

}  // namespace tracer
