#include "experiment/supervisor.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <set>

#include "absl/time/clock.h"
#include "base/clock.h"
#include "base/status.h"
#include "base/units.h"
#include "target/debugger.h"
#include "target/proc.h"

namespace tracer {
namespace {

constexpr int kLookEveryMs = 10;
constexpr uint64_t kTimeToEndNs = 5'000'000'000;

// Orphans become our children, so this finds each process once its parent is gone.
void EndChildren(const std::function<bool(pid_t)>& wanted, bool have_been_told) {
  const Deadline grace(kTimeToEndNs);
  // Not even SIGKILL ends a process that hangs in the kernel, or that is another user's.
  const Deadline patience(2 * kTimeToEndNs);
  std::set<pid_t> told;
  for (bool any = true; any && patience.Check().ok();) {
    any = false;
    for (const pid_t pid : ChildrenOf(getpid())) {
      if (!wanted(pid) || !FindLiveThread(pid)) continue;
      any = true;
      if (!grace.Check().ok()) {
        kill(pid, SIGKILL);
      } else if (!have_been_told && told.insert(pid).second) {
        kill(pid, SIGTERM);
      }
    }
    if (any) absl::SleepFor(absl::Milliseconds(kLookEveryMs));
  }
}

}  // namespace

Deadline::Deadline(std::optional<uint64_t> limit_ns)
    : limit_ns_(limit_ns), start_ns_(MonotonicNs()) {}

absl::Status Deadline::Check() const {
  if (!limit_ns_ || MonotonicNs() - start_ns_ < *limit_ns_) return absl::OkStatus();
  return absl::DeadlineExceededError(absl::StrCat("timed out after ", FormatDuration(*limit_ns_),
                                                  "; raise the timeout if it needs longer"));
}

absl::StatusOr<std::unique_ptr<Supervisor>> Supervisor::Create() {
  if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) return ErrnoError("cannot adopt orphans");
  ASSIGN_OR_RETURN(SignalWatch signals, SignalWatch::Start());
  return std::make_unique<Supervisor>(std::move(signals));
}

Supervisor::~Supervisor() {
  while (!children_.empty()) Stop(*children_.back());
  // A keeper ends by itself, once that is safe for a process that we attached to.
  EndChildren([](pid_t pid) { return !IsKeeper(pid); }, false);
  while (waitpid(-1, nullptr, WNOHANG) > 0) continue;
}

absl::StatusOr<Child*> Supervisor::Start(const ChildOptions& options) {
  ASSIGN_OR_RETURN(std::unique_ptr<Child> child, Child::Start(options));
  return children_.emplace_back(std::move(child)).get();
}

absl::Status Supervisor::WaitUntil(const std::function<absl::StatusOr<bool>()>& is_done,
                                   const Deadline& deadline, int wakeup_fd) {
  std::array<pollfd, 2> events = {{{signals_.fd(), POLLIN}, {wakeup_fd, POLLIN}}};
  while (true) {
    if (const std::optional<StopRequest> request = signals_.NextRequest()) {
      return WithExitCode(absl::CancelledError("interrupted"), ExitCodeAfter(request->signal));
    }
    ASSIGN_OR_RETURN(const bool done, is_done());
    if (done) return absl::OkStatus();
    RETURN_IF_ERROR(deadline.Check());
    // Seldom, where a descriptor tells: each wake-up disturbs what is being measured.
    poll(events.data(), events.size(), kLookEveryMs * (wakeup_fd < 0 ? 1 : 10));
  }
}

absl::StatusOr<int> Supervisor::WaitFor(Child& child, const Deadline& deadline) {
  const absl::Status status =
      WaitUntil([&child] { return child.PollExitCode().has_value(); }, deadline, child.exit_fd());
  if (!status.ok()) {
    Stop(child);
    return status;
  }
  const int exit_code = child.Wait();
  Forget(child);
  return exit_code;
}

absl::StatusOr<int> Supervisor::Run(const ChildOptions& options, const Deadline& deadline) {
  ASSIGN_OR_RETURN(Child* const child, Start(options));
  return WaitFor(*child, deadline);
}

void Supervisor::Stop(Child& child) {
  kill(-child.pid(), SIGTERM);
  EndChildren([&child](pid_t pid) { return getpgid(pid) == child.pid(); }, true);
  Forget(child);
}

void Supervisor::Forget(const Child& child) {
  std::erase_if(children_, [&child](const auto& other) { return other.get() == &child; });
}

}  // namespace tracer
