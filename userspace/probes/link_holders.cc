#include "probes/link_holders.h"

#include <sched.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <latch>
#include <mutex>
#include <thread>

#include "absl/container/flat_hash_map.h"
#include "base/files.h"
#include "base/status.h"

namespace tracer {
namespace {

// A link takes 45 to 140 ms to close, so 5,000 then close within a second.
constexpr size_t kMaxHolders = 1024;

}  // namespace

absl::StatusOr<std::vector<UniqueFd>> CreateGroup(const LinkGroup& group) {
  std::vector<UniqueFd> all;
  for (const LinkRequest& request : group) {
    ASSIGN_OR_RETURN(std::vector<UniqueFd> links, CreateLinks(request));
    std::ranges::move(links, std::back_inserter(all));
  }
  return all;
}

// A thread and the links in its descriptor table. Only that thread touches them.
class LinkHolders::Holder {
 public:
  explicit Holder(absl::Span<const int> program_fds)
      : thread_([this, program_fds] { Serve(program_fds); }) {}
  Holder(const Holder&) = delete;
  Holder& operator=(const Holder&) = delete;
  ~Holder() { thread_.join(); }

  // An empty task ends the thread.
  void Post(std::function<void()> task) {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
    posted_.notify_one();
  }

  absl::StatusOr<LinkId> Add(LinkId id, const LinkGroup& group) {
    ASSIGN_OR_RETURN(links_[id], CreateGroup(group));
    closes_slowly_ |= std::ranges::count(group, LinkKind::kPerfEvent, &LinkRequest::kind) > 0;
    return id;
  }

  // On a thread that shares the table, so that the next request need not wait.
  void CloseAside(absl::Span<const LinkId> ids, std::shared_ptr<void> token) {
    std::vector<std::vector<UniqueFd>> closing;
    for (const LinkId& id : ids) {
      if (auto group = links_.extract(id)) closing.push_back(std::move(group.mapped()));
    }
    std::erase_if(closers_, [](const std::future<void>& closer) {
      return closer.wait_for(std::chrono::seconds(0)) != std::future_status::timeout;
    });
    closers_.push_back(
        std::async(std::launch::async | std::launch::deferred,
                   [closing = std::move(closing), token = std::move(token)]() mutable {
                     closing.clear();
                     token.reset();
                   }));
    // No thread could be had.
    if (closers_.back().wait_for(std::chrono::seconds(0)) == std::future_status::deferred)
      closers_.back().wait();
  }

  void CloseAll() {
    if (closes_slowly_) {
      CloseInChild();
    } else {
      links_.clear();
    }
  }

 private:
  // Whoever drops the last reference to a link waits for it, so let a child hold on longer.
  void CloseInChild() {
    absl::StatusOr<Pipe> done = MakePipe();
    if (done.ok() && !links_.empty() && fork() == 0) {
      done->write_end.Close();
      setsid();
      char byte = 0;
      _exit(chdir("/") == 0 && read(done->read_end.get(), &byte, 1) == 0 ? 0 : 1);
    }
    links_.clear();
  }

  void Serve(absl::Span<const int> program_fds) {
    // If the table stayed shared, closing would take descriptors from under the other threads.
    if (unshare(CLONE_FILES) == 0) CloseAllBut({program_fds.begin(), program_fds.end()});
    while (const std::function<void()> task = NextTask()) task();
    closers_.clear();
  }

  std::function<void()> NextTask() {
    std::unique_lock lock(mutex_);
    posted_.wait(lock, [this] { return !tasks_.empty(); });
    std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    return task;
  }

  std::mutex mutex_;
  std::condition_variable posted_;
  std::deque<std::function<void()>> tasks_;
  absl::flat_hash_map<LinkId, std::vector<UniqueFd>> links_;
  std::vector<std::future<void>> closers_;
  bool closes_slowly_ = false;
  std::thread thread_;  // Last, since it uses the rest.
};

LinkHolders::LinkHolders(LinkKind kind, std::vector<int> program_fds)
    : max_holders_(kind == LinkKind::kPerfEvent ? 1 : kMaxHolders),
      program_fds_(std::move(program_fds)) {
  holders_.reserve(max_holders_);  // Detach reads it while Attach adds to it.
}

LinkHolders::~LinkHolders() {
  DetachAll();
  for (const auto& holder : holders_) holder->Post(nullptr);
  holders_.clear();
}

size_t LinkHolders::NextHolder() {
  if (holders_.size() < max_holders_) {
    try {
      holders_.push_back(std::make_unique<Holder>(program_fds_));
    } catch (const std::system_error&) {
      // A limit on threads only makes closing slower.
      if (holders_.empty()) throw;
      max_holders_ = holders_.size();
    }
  }
  return groups_made_ % holders_.size();
}

std::vector<absl::StatusOr<LinkId>> LinkHolders::Attach(absl::Span<const LinkGroup> groups) {
  std::vector<absl::StatusOr<LinkId>> results(groups.size());
  absl::flat_hash_map<Holder*, std::vector<size_t>> shares;
  for (size_t i = 0; i < groups.size(); ++i) {
    const size_t holder = NextHolder();
    results[i] = LinkId(holder, groups_made_++);
    shares[holders_[holder].get()].push_back(i);
  }
  std::latch done(static_cast<ptrdiff_t>(shares.size()));
  for (const auto& share : shares) {
    share.first->Post([&] {
      for (const size_t i : share.second) results[i] = share.first->Add(*results[i], groups[i]);
      done.count_down();
    });
  }
  done.wait();
  return results;
}

void LinkHolders::DetachAndWait(absl::Span<const LinkId> groups) {
  std::latch closed(1);
  Detach(groups,
         std::shared_ptr<void>(nullptr, [&closed](void* /*nothing*/) { closed.count_down(); }));
  closed.wait();
}

void LinkHolders::Detach(absl::Span<const LinkId> groups, const std::shared_ptr<void>& token) {
  absl::flat_hash_map<Holder*, std::vector<LinkId>> by_holder;
  for (const LinkId& id : groups) by_holder[holders_[id.first].get()].push_back(id);
  for (auto& entry : by_holder) {
    entry.first->Post([holder = entry.first, ids = std::move(entry.second), token] {
      holder->CloseAside(ids, token);
    });
  }
}

void LinkHolders::DetachAll() {
  for (const auto& holder : holders_) holder->Post([holder = holder.get()] { holder->CloseAll(); });
}

}  // namespace tracer
