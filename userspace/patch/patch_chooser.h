// Finds room for patches in one function.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "absl/status/statusor.h"
#include "code/function_body.h"
#include "code/sites.h"
#include "patch/entrances.h"
#include "patch/patch.h"

namespace tracer {

// What holds for all patches in a module.
struct PatchRules {
  const Module& module;
  const Entrances& entrances;
  const std::set<uint64_t>& probed;  // The kernel runs these instructions from the file.
  // Not where a signal handler may unwind from the fault, since a stub has no unwind table.
  bool may_displace_faults = false;
};

// The rule that keeps a patch safe: control enters its bytes only at their start. So no call is
// displaced, since it would be returned to.
class PatchChooser {
 public:
  // `patches` are those that the function has already. The rest must outlive it.
  PatchChooser(const PatchRules& rules, const FunctionBody& body, std::vector<Patch> patches = {});

  // These fail with the reason. After that, the patches are of no use.
  absl::StatusOr<Hook> AddEntry(bool needs_arguments);
  absl::Status AddExit(const ExitSite& exit);
  // This one changes nothing if it fails.
  bool AddAfterCall(Hook hook);

  std::vector<Patch> TakePatches() { return std::move(patches_); }

 private:
  // Instructions that follow one another.
  struct Stretch {
    const Instruction* first = nullptr;
    const Instruction* last = nullptr;
  };

  void FindOwnTargets();
  bool IsEntered(uint64_t address) const;
  bool MayBeJumpedToFromNearby(uint64_t address) const;
  bool MayFault(const Instruction& instruction) const;
  bool IsMovable(const Instruction& instruction) const;
  bool CanJoinNext(const Instruction* instruction) const;
  bool AreFlagsLiveAt(const Instruction& instruction) const;
  uint64_t PaddingAfter(const Instruction& instruction) const;
  uint64_t RoomIn(const Stretch& stretch) const;
  Stretch Grow(const Instruction& seed, uint64_t bytes, bool backwards_too) const;

  Patch* PatchAround(uint64_t address);
  bool IsTaken(const Instruction& instruction) const;
  Patch PatchOver(uint64_t start, uint64_t end) const;
  bool Cover(const Instruction& instruction, const Hook& hook, bool may_use_relay);
  bool RedirectCall(const Instruction& call, Hook& hook);
  Patch* JoinNeighbour(const Stretch& stretch);
  std::optional<uint64_t> MakeRelay(const AddressRange& short_jump);

  const PatchRules& rules_;
  const FunctionBody& body_;
  std::vector<Patch> patches_;
  std::set<uint64_t> own_targets_;
  bool has_labels_ = false;           // Addresses within it are taken.
  bool has_unknown_targets_ = false;  // An indirect jump may go anywhere in it.
  bool has_frame_pointer_ = false;
  bool has_static_probes_ = false;  // Its module has nops on which other tools put uprobes.
};

}  // namespace tracer
