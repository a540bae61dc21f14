#include "profile/waits.h"

#include <algorithm>
#include <array>

#include "profile/arithmetic.h"

namespace tracer {

absl::string_view KindOfWait(absl::string_view reason) {
  using Names = std::vector<absl::string_view>;
  static const auto kKinds = std::to_array<Names>({
      {"futex", "futex_wait", "futex_waitv"},
      {"sleep", "nanosleep", "clock_nanosleep"},
      {"read", "pread64", "readv", "preadv", "preadv2", "recvfrom", "recvmsg", "recvmmsg"},
      {"write", "pwrite64", "writev", "pwritev", "pwritev2", "sendto", "sendmsg", "sendmmsg"},
      {"poll", "ppoll", "select", "pselect6", "epoll_wait", "epoll_pwait", "epoll_pwait2"},
  });
  for (const Names& names : kKinds) {
    if (std::ranges::count(names, reason) > 0) return names[0];
  }
  return reason;
}

WaitCause WaitCause::CopiedBy(StackCopier& copier) const {
  return {reason, object, copier.Copy(stack), waker, waker_name, copier.Copy(waker_stack)};
}

void WaitTally::Add(const WaitTally& other) {
  long_waits.Add(other.long_waits);
  sampled.Add(other.sampled);
  longest_ns = std::max(longest_ns, other.longest_ns);
}

void WaitTotals::Merge(const WaitTotals& other, StackCopier& copier) {
  were_recorded |= other.were_recorded;
  for (const auto& [cause, tally] : other.by_cause) by_cause[cause.CopiedBy(copier)].Add(tally);
  for (const auto& [reason, sum] : other.brief) brief[reason].Add(sum);
}

void WaitTotals::DropDetails() {
  for (const auto& [cause, tally] : std::exchange(by_cause, {}))
    by_cause[{cause.reason}].Add(tally);
}

void WaitFigures::Add(const WaitFigures& other) {
  count += other.count;
  ns += other.ns;
  guessed_ns += other.guessed_ns;
  longest_ns = std::max(longest_ns, other.longest_ns);
}

std::vector<WaitFigures> ComputeWaitFigures(const WaitTotals& totals) {
  std::map<std::string, WaitSum> samples_left;
  for (const auto& [cause, tally] : totals.by_cause) samples_left[cause.reason].Add(tally.sampled);
  std::map<std::string, WaitSum> brief_left = totals.brief;
  std::vector<WaitFigures> figures;
  for (const auto& [cause, tally] : totals.by_cause) {
    WaitSum share;
    for (const auto part : {&WaitSum::count, &WaitSum::ns}) {
      uint64_t& brief = brief_left[cause.reason].*part;
      uint64_t& samples = samples_left[cause.reason].*part;
      share.*part = std::min(brief, Scale(brief, tally.sampled.*part, samples));
      brief -= share.*part;
      samples -= tally.sampled.*part;
    }
    figures.push_back({cause, std::max<uint64_t>(tally.long_waits.count + share.count, 1),
                       tally.long_waits.ns + share.ns, share.ns, tally.longest_ns});
  }
  // No sample fell on these.
  for (const auto& [reason, sum] : brief_left) {
    if (sum.ns > 0) figures.push_back({{reason}, sum.count, sum.ns});
  }
  return figures;
}

}  // namespace tracer
