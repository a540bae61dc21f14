#pragma once

#include "probes/hit_costs.h"
#include "probes/link_holders.h"
#include "probes/mechanism.h"
#include "probes/programs.h"

namespace tracer {

// The kernel's breakpoints. They also serve as gates, and as the traps of stubs.
class Uprobes : public ProbeMechanism {
 public:
  // `programs` must outlive it.
  explicit Uprobes(Programs& programs);

  // Times probes in this very process. Until then they are taken to cost nothing.
  absl::Status Calibrate();
  const HitCosts& costs() const { return costs_; }

  CallCost CostOf(const PlannedFunction& function) const override;
  absl::StatusOr<SiteList> Define(const PlannedFunction& function, FunctionId id) override;
  absl::StatusOr<SiteList> Define(const PlannedStackMove& move) override;
  absl::StatusOr<LinkId> Attach(const LinkTarget& target, const SiteList& sites,
                                uint32_t generation) override;
  void Detach(LinkId link, Urgency urgency, const std::shared_ptr<void>& until_closed) override {
    holders_.Detach(link, urgency, until_closed);
  }
  Closing closing() const override { return holders_.closing(); }
  bool HasLinkForEachSite(const LinkTarget& target) const override;
  // The probes go in the background: see LinkHolders.
  void DetachAll(const std::function<uint64_t()>& pause_ns) { holders_.DetachAll(pause_ns); }

  // See EncodeEvent.
  absl::StatusOr<SiteList> DefineEvent(const PlannedEvent& event, FunctionId probe, uint32_t index);

  // Those that the scope needs in a module.
  absl::StatusOr<SiteList> DefineGates(const Module& module);

  // Returns the index of its site.
  absl::StatusOr<uint32_t> DefineHook(const PlannedFunction& function, FunctionId id,
                                      const Module& module, const Hook& hook);
  struct Trap {
    uint64_t file_offset = 0;
    std::optional<uint64_t> heap_cookie;  // All of a file's have one, or none.
  };
  // In every process that maps the file.
  absl::StatusOr<LinkId> AttachTraps(int stub_file, absl::Span<const Trap> traps);

  // At their entries, and where it matters with uretprobes.
  absl::StatusOr<LinkId> AttachToAllocator(const LinkTarget& target, const Module& module,
                                           absl::Span<const AllocatorFunction> functions);

  // Links that do nothing, but keep the breakpoints there for as long as they are open.
  absl::StatusOr<std::vector<UniqueFd>> Pin(const LinkTarget& target,
                                            absl::Span<const CodeAddress> places);

 private:
  LinkGroup RequestsFor(const LinkTarget& target, const SiteList& sites, uint32_t generation) const;

  Programs& programs_;
  HitCosts costs_;
  LinkHolders holders_;
};

}  // namespace tracer
