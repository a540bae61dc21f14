#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "probes/links.h"
#include "probes/mechanism.h"

namespace tracer {

// Links that come and go together, such as those of one function.
using LinkGroup = std::vector<LinkRequest>;

// In the calling thread's descriptor table. All of them, or none.
absl::StatusOr<std::vector<UniqueFd>> CreateGroup(const LinkGroup& group);

// Keeps links open.
//
// Closing a link sleeps for a grace period, and the kernel closes a dead process's descriptors one
// by one. So the links are spread over threads that each have a descriptor table of their own, and
// close side by side, even after `kill -9`.
class LinkHolders {
 public:
  // `program_fds` are all that requests may name.
  LinkHolders(LinkKind kind, std::vector<int> program_fds);
  LinkHolders(const LinkHolders&) = delete;
  LinkHolders& operator=(const LinkHolders&) = delete;

  // Waits until all links are closed. Perf events, which close slowly whatever is done, are left
  // to a background process instead.
  ~LinkHolders();

  // One result for each group. A group that fails leaves no link.
  std::vector<absl::StatusOr<LinkId>> Attach(absl::Span<const LinkGroup> groups);

  // These two return at once. A link's breakpoints go as soon as its turn to close comes.
  void Detach(absl::Span<const LinkId> groups) { Detach(groups, nullptr); }
  void DetachAll();

  void DetachAndWait(absl::Span<const LinkId> groups);

 private:
  class Holder;

  // Holds on to `token` until the links are closed.
  void Detach(absl::Span<const LinkId> groups, const std::shared_ptr<void>& token);

  // The index of the one that takes the next group. It is started if need be.
  size_t NextHolder();

  size_t max_holders_;
  std::vector<int> program_fds_;
  std::vector<std::unique_ptr<Holder>> holders_;
  uint64_t groups_made_ = 0;
};

}  // namespace tracer
