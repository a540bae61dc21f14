#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/unique_fd.h"
#include "bpf/shared.h"
#include "probes/link_holders.h"
#include "probes/site_encoding.h"

struct tracer_bpf;
struct ring_buffer;

namespace tracer {

struct ProgramOptions {
  LinkKind links = LinkKind::kSession;
  uint64_t ring_bytes = 16 << 20;  // A power of two, and at least a page.
  uint32_t max_depth = 0;
  uint32_t max_contexts = 1 << 18;
  bool uretprobes_may_nest_deeply = false;
};

using RecordHandler = std::function<void(const void* record)>;

// The BPF programs in the kernel, with their maps and links.
class Programs {
 public:
  static absl::StatusOr<std::unique_ptr<Programs>> Load(const ProgramOptions& options);

  Programs(const Programs&) = delete;
  Programs& operator=(const Programs&) = delete;
  ~Programs();

  // Each list of sites is armed whole or not at all, and can be detached alone.
  std::vector<absl::StatusOr<LinkGroupId>> Attach(
      pid_t pid, absl::Span<const std::vector<EncodedSite>> site_lists);
  void Detach(absl::Span<const LinkGroupId> groups) { holders_->Detach(groups); }

  // On return no program changes anything any more. The probes go in the background.
  void Stop();

  // Becomes readable when the ring fills up, but not for each record: drain on a timer too.
  int wakeup_fd() const { return wakeups_.get(); }
  void Drain(const RecordHandler& handle);

  // These two change while the programs run.
  trace_control& control() const;
  absl::Span<const call_context> contexts() const { return contexts_; }

  std::vector<std::pair<frame_key, open_frame>> OpenFrames() const;

 private:
  explicit Programs(LinkKind links) : links_(links) {}
  absl::Status LoadSkeleton(const ProgramOptions& options);
  absl::Status Connect();
  LinkGroup RequestsFor(pid_t pid, absl::Span<const EncodedSite> sites);

  const LinkKind links_;
  tracer_bpf* skeleton_ = nullptr;
  ring_buffer* ring_ = nullptr;
  const RecordHandler* handler_ = nullptr;
  UniqueFd wakeups_;
  absl::Span<probe_site> sites_;
  size_t sites_used_ = 0;
  absl::Span<call_context> contexts_;
  absl::Span<frame_cell> frame_cells_;
  std::optional<LinkHolders> holders_;
};

}  // namespace tracer
