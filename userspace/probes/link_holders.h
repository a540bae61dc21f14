// Keeps links open, and closes them side by side with a bounded number of threads.
//
// Closing a link removes its breakpoints at once, but then sleeps for a grace period of some 50 ms.
// So each link is closed on a short-lived thread, a *closer*, and waits in a queue while all
// closers are busy.
//
// After `kill -9` the kernel closes the descriptors of one table in turn, but separate tables side
// by side. So links are spread over *holders*: threads that each have a table of their own. A
// closer is started by the holder of its link, and shares that table.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "base/mutex.h"
#include "probes/links.h"
#include "probes/mechanism.h"

namespace tracer {

// Links that come and go together.
using LinkGroup = std::vector<LinkRequest>;

// In the calling thread's descriptor table. All of them, or none.
absl::StatusOr<std::vector<UniqueFd>> CreateGroup(const LinkGroup& group);

// Thread-safe.
class LinkHolders {
 public:
  // `program_fds` are all that requests may name.
  LinkHolders(LinkKind kind, std::vector<int> program_fds);
  LinkHolders(const LinkHolders&) = delete;
  LinkHolders& operator=(const LinkHolders&) = delete;

  // Waits until all links are closed. Perf events, which close slowly whatever is done, are left
  // to a background process instead.
  ~LinkHolders();

  // These three are as in ProbeMechanism.
  absl::StatusOr<LinkId> Attach(const LinkGroup& group);
  void Detach(LinkId link, Urgency urgency, const std::shared_ptr<void>& until_closed);
  Closing closing() const;

  // Returns at once. Nothing may be attached afterwards. With `pause_ns`, each link begins to close
  // only when that returns 0.
  void DetachAll(const std::function<uint64_t()>& pause_ns = nullptr);

 private:
  struct Holder;
  // The numbers mean something only in the holder's table.
  struct Descriptors {
    Holder* holder = nullptr;
    std::vector<int> fds;
    bool is_slow = false;  // There are perf events among them.
    std::shared_ptr<void> until_closed;
  };

  Holder& NextHolder();
  void Enqueue(const Descriptors& links, Urgency urgency) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void StartClosers() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void GiveTurns(Holder& holder, std::function<uint64_t()> pause_ns);
  void Close(const Descriptors& links, Urgency urgency);
  void Closed(bool was_slow);

  const std::vector<int> program_fds_;
  const size_t most_closers_;

  mutable Mutex mutex_;
  std::condition_variable_any closer_ended_;
  size_t most_holders_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::unique_ptr<Holder>> holders_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<LinkId, Descriptors> open_ ABSL_GUARDED_BY(mutex_);
  LinkId next_id_ ABSL_GUARDED_BY(mutex_) = 0;
  std::deque<Descriptors> urgent_ ABSL_GUARDED_BY(mutex_);
  std::deque<Descriptors> leisurely_ ABSL_GUARDED_BY(mutex_);
  size_t closers_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t turns_ ABSL_GUARDED_BY(mutex_) = SIZE_MAX;  // How many more may start.
  size_t quick_links_closing_ ABSL_GUARDED_BY(mutex_) = 0;
  bool is_ending_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace tracer
