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
};
using SiteList = std::vector<DefinedSite>;

// One program of one process.
struct LinkTarget {
  pid_t pid = 0;  // 0 for every process.
  uint32_t execs = 0;
  pid_t live_thread = pid;
  // Where this process has a module's file through another mount.
  absl::flat_hash_map<const Module*, std::shared_ptr<const UniqueFd>> files;
};

using LinkId = std::pair<size_t, uint64_t>;

class ProbeMechanism {
 public:
  virtual ~ProbeMechanism() = default;

  virtual CallCost CostOf(const PlannedFunction& function) const = 0;

  // These two are for one thread at a time.
  virtual absl::StatusOr<SiteList> Define(const PlannedFunction& function, FunctionId id) = 0;
  virtual absl::StatusOr<SiteList> Define(const PlannedStackMove& move) = 0;

  // Each list is armed whole or not at all, and can be detached alone.
  virtual std::vector<absl::StatusOr<LinkId>> Attach(const LinkTarget& target,
                                                     absl::Span<const SiteList> lists) = 0;
  virtual void Detach(absl::Span<const LinkId> links) = 0;
  virtual void DetachAndWait(absl::Span<const LinkId> links) = 0;
};

}  // namespace tracer
