// A way to have a target's code reach the BPF programs.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "base/unique_fd.h"
#include "plan/probe_plan.h"
#include "profile/profile.h"

namespace tracer {

// A site that the programs know, and that can be armed in any number of processes.
struct DefinedSite {
  CodeAddress place;
  uint64_t file_offset = 0;
  uint32_t index = 0;
  std::string code;  // The first bytes there, by which to tell if the file has been rewritten.
  // Of a USDT probe there. The kernel insists that all links to one instruction name the same.
  uint64_t semaphore_offset = 0;
};
using SiteList = std::vector<DefinedSite>;

// One program of one process.
struct LinkTarget {
  pid_t pid = 0;  // 0 for every process.
  uint32_t execs = 0;
  pid_t live_thread = pid;
  uint64_t added_ns = 0;  // As in TracedProcess.
  // Where this process has a module's file through another mount.
  absl::flat_hash_map<const Module*, std::shared_ptr<const UniqueFd>> files;
};

using LinkId = uint64_t;

// Where links of several generations have the same site, only the latest counts.
constexpr uint32_t kLastGeneration = 8000;

// A link is urgent while its probes slow the target down.
enum class Urgency { kUrgent, kLeisurely };

struct Closing {
  size_t links = 0;         // Detached, but not yet closed. Perf events do not count.
  bool would_wait = false;  // An urgent link could not begin to close at once.
};

class ProbeMechanism {
 public:
  virtual ~ProbeMechanism() = default;

  virtual CallCost CostOf(const PlannedFunction& function) const = 0;

  // These two are for one thread at a time.
  virtual absl::StatusOr<SiteList> Define(const PlannedFunction& function, FunctionId id) = 0;
  virtual absl::StatusOr<SiteList> Define(const PlannedStackMove& move) = 0;

  // The rest are thread-safe. All sites are armed, or none. FailedPrecondition means that one of
  // them can never be.
  virtual absl::StatusOr<LinkId> Attach(const LinkTarget& target, const SiteList& sites,
                                        uint32_t generation) = 0;
  // Returns at once, and keeps a copy of `until_closed` for as long as that takes.
  virtual void Detach(LinkId link, Urgency urgency, const std::shared_ptr<void>& until_closed) = 0;
  virtual Closing closing() const = 0;
  // If so, sites gain nothing by sharing a link.
  virtual bool HasLinkForEachSite(const LinkTarget& target) const = 0;
};

}  // namespace tracer
