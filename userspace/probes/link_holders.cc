#include "probes/link_holders.h"

#include <sched.h>
#include <sys/syscall.h>

#include <algorithm>
#include <list>
#include <thread>

#include "absl/container/flat_hash_set.h"
#include "base/files.h"
#include "base/priority.h"
#include "base/status.h"
#include "base/task_thread.h"
#include "os/shielded_call.h"

namespace tracer {
namespace {

// With the five other threads of a recording, these two leave three of forty for short tasks.
constexpr size_t kMostHolders = 10;
constexpr size_t kMostClosers = 22;
constexpr size_t kClosersForUrgentOnly = 6;

// Whoever drops the last reference to a link waits for it, so let a child hold on longer.
void CloseTableInChild() {
  absl::StatusOr<Pipe> done = MakePipe();
  if (done.ok() && fork() == 0) {
    done->write_end.Close();
    setsid();
    char byte = 0;
    _exit(chdir("/") == 0 && read(done->read_end.get(), &byte, 1) == 0 ? 0 : 1);
  }
  if (done.ok()) CloseAllBut({done->read_end.get(), done->write_end.get()});
}

}  // namespace

absl::StatusOr<std::vector<UniqueFd>> CreateGroup(const LinkGroup& group) {
  std::vector<UniqueFd> all;
  for (const LinkRequest& request : group) {
    ASSIGN_OR_RETURN(std::vector<UniqueFd> links, CreateLinks(request));
    std::ranges::move(links, std::back_inserter(all));
  }
  return all;
}

struct LinkHolders::Holder {
  std::list<std::thread> closers;  // Only its thread touches them.
  TaskThread thread;
};

// The kernel closes perf events one at a time, however many threads ask.
LinkHolders::LinkHolders(LinkKind kind, std::vector<int> program_fds)
    : program_fds_(std::move(program_fds)),
      most_closers_(kind == LinkKind::kPerfEvent ? 1 : kMostClosers),
      most_holders_(kind == LinkKind::kPerfEvent ? 1 : kMostHolders) {}

LinkHolders::~LinkHolders() {
  DetachAll();
  std::vector<std::unique_ptr<Holder>> holders;
  {
    const MutexLock lock(mutex_);
    while (closers_ > 0 || !leisurely_.empty()) closer_ended_.wait(mutex_);
    holders.swap(holders_);
  }
  for (const auto& holder : holders) holder->thread.Start([] {}).wait();
}

LinkHolders::Holder& LinkHolders::NextHolder() {
  const MutexLock lock(mutex_);
  try {
    if (holders_.size() < most_holders_) {
      holders_.emplace_back(std::make_unique<Holder>())->thread.Post([this] {
        // If the table stayed shared, closing would take descriptors from under the other threads.
        if (unshare(CLONE_FILES) == 0) CloseAllBut(program_fds_);
      });
    }
  } catch (const std::system_error&) {
    // A limit on threads only makes closing slower.
    if (holders_.empty()) throw;
    most_holders_ = holders_.size();
  }
  return *holders_[next_id_ % holders_.size()];
}

absl::StatusOr<LinkId> LinkHolders::Attach(const LinkGroup& group) {
  Descriptors links{
      .holder = &NextHolder(),
      .is_slow = std::ranges::count(group, LinkKind::kPerfEvent, &LinkRequest::kind) > 0};
  const auto create = [&]() -> absl::Status {
    ASSIGN_OR_RETURN(std::vector<UniqueFd> made, CreateGroup(group));
    for (UniqueFd& link : made) links.fds.push_back(link.Release());
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(links.holder->thread.Start(create).get());
  const MutexLock lock(mutex_);
  open_[next_id_] = std::move(links);
  return next_id_++;
}

void LinkHolders::Detach(LinkId link, Urgency urgency, const std::shared_ptr<void>& until_closed) {
  const MutexLock lock(mutex_);
  auto links = open_.extract(link);
  if (!links) return;
  links.mapped().until_closed = until_closed;
  Enqueue(links.mapped(), urgency);
  StartClosers();
}

void LinkHolders::Enqueue(const Descriptors& links, Urgency urgency) {
  std::deque<Descriptors>& queue = urgency == Urgency::kUrgent ? urgent_ : leisurely_;
  if (links.is_slow) return queue.push_back(links);
  // Each on its own, or the breakpoints of the second would stay for the first's grace period.
  for (const int fd : links.fds) queue.push_back({links.holder, {fd}, false, links.until_closed});
  quick_links_closing_ += links.fds.size();
}

Closing LinkHolders::closing() const {
  const MutexLock lock(mutex_);
  return {.links = quick_links_closing_, .would_wait = closers_ == most_closers_};
}

void LinkHolders::StartClosers() {
  const size_t for_leisurely =
      is_ending_ || most_closers_ == 1 ? most_closers_ : most_closers_ - kClosersForUrgentOnly;
  for (const Urgency urgency : {Urgency::kUrgent, Urgency::kLeisurely}) {
    const bool is_urgent = urgency == Urgency::kUrgent;
    std::deque<Descriptors>& queue = is_urgent ? urgent_ : leisurely_;
    const size_t most = is_urgent ? most_closers_ : for_leisurely;
    for (; !queue.empty() && closers_ < most && turns_ > 0; ++closers_, --turns_) {
      queue.front().holder->thread.Post(
          [this, links = queue.front(), urgency]() { Close(links, urgency); });
      queue.pop_front();
    }
  }
}

// On the holder's thread. A closer counts until it has been joined, so that the bound is strict.
void LinkHolders::Close(const Descriptors& links, Urgency urgency) {
  Holder& holder = *links.holder;
  const auto close_all = [fds = links.fds, urgency] {
    const auto restore_priority =
        UsePriorityForNow(urgency == Urgency::kUrgent ? Priority::kRaised : Priority::kUsual);
    for (const int fd : fds) ShieldedSystemCall(SYS_close, {static_cast<uintptr_t>(fd)});
  };
  const auto closer = holder.closers.emplace(holder.closers.end());
  try {
    *closer = std::thread([=, this, &holder] {
      close_all();
      holder.thread.Post([=, this, &holder] {
        closer->join();
        holder.closers.erase(closer);
        Closed(links.is_slow);
      });
    });
  } catch (const std::system_error&) {
    holder.closers.erase(closer);
    close_all();
    Closed(links.is_slow);
  }
}

void LinkHolders::Closed(bool was_slow) {
  const MutexLock lock(mutex_);
  --closers_;
  if (!was_slow) --quick_links_closing_;
  StartClosers();
  closer_ended_.notify_all();
}

// On the holder's thread.
void LinkHolders::GiveTurns(Holder& holder, std::function<uint64_t()> pause_ns) {
  // A closer's cost must have begun to show before the next is judged.
  constexpr uint64_t kLeastPauseNs = 2'000'000;
  const uint64_t wait_ns = pause_ns();
  const MutexLock lock(mutex_);
  turns_ = wait_ns == 0 ? 1 : 0;
  StartClosers();
  if (leisurely_.empty()) return;
  holder.thread.Post([this, &holder, next = std::move(pause_ns)] { GiveTurns(holder, next); },
                     std::max(wait_ns, kLeastPauseNs));
}

void LinkHolders::DetachAll(const std::function<uint64_t()>& pause_ns) {
  const MutexLock lock(mutex_);
  if (std::exchange(is_ending_, true)) return;
  std::ranges::move(std::exchange(urgent_, {}), std::front_inserter(leisurely_));
  for (const auto& [id, links] : std::exchange(open_, {})) Enqueue(links, Urgency::kLeisurely);
  absl::flat_hash_set<Holder*> slow_holders;
  for (const Descriptors& links : leisurely_) {
    if (links.is_slow) slow_holders.insert(links.holder);
  }
  std::erase_if(leisurely_,
                [&](const Descriptors& links) { return slow_holders.contains(links.holder); });
  for (Holder* holder : slow_holders) holder->thread.Post(CloseTableInChild);
  if (!pause_ns || leisurely_.empty()) return StartClosers();
  turns_ = 0;
  Holder& holder = *leisurely_.front().holder;
  holder.thread.Post([this, &holder, pause_ns] { GiveTurns(holder, pause_ns); });
}

}  // namespace tracer
