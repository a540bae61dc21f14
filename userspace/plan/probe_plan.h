// Where the probes go. A plan points into the modules that it was made from.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "binary/module.h"
#include "code/path_sites.h"
#include "code/signature.h"
#include "code/sites.h"
#include "code/stack_moves.h"
#include "patch/patch.h"
#include "plan/selection.h"

namespace tracer {

struct CodeAddress {
  const Module* module = nullptr;
  uint64_t address = 0;
};

struct PlannedExit {
  ExitSite site;
  // The jump gets to a traced function, but through a PLT entry or an untraced function.
  bool reaches_traced = false;
};

// What a function calls or jumps to.
struct Callees {
  std::vector<uint64_t> addresses;  // In its own module.
  std::vector<absl::string_view> imports;
  bool untraced_runtime = false;  // Code of a runtime library, which may call more of that.
  bool unknown = false;           // It may get to any function, as through a pointer.
};

// The three ways in which the end of a call is seen, or not.
struct ExitsUnseen {};  // Calls are only counted, and have no frames.
struct ExitsByUretprobe {};
struct ExitsByProbes {
  std::vector<PlannedExit> exits;
  // Where its callers go on. They end a call that left by a jump into untraced code.
  std::vector<CodeAddress> return_sites;
  std::shared_ptr<const PathSites> paths;  // With --paths.
};

enum class Throttling { kByBudget, kNever, kFromStart };

struct PlannedFunction {
  SelectedFunction selected;
  AddressRange range;
  uint32_t every = 1;
  Throttling throttling = Throttling::kByBudget;
  bool trivial = false;                 // A few instructions in a row, which take next to no time.
  bool named = false;                   // By -f, with no wildcard, or else watched.
  bool is_watched = false;              // See watching.h.
  std::optional<uint64_t> too_slow_ns;  // For --snapshot-over.
  std::optional<Signature> signature;   // If any values are recorded.
  std::string why;                      // Why thinning left it, and as it is.
  EntrySite entry;
  std::optional<EntrySite> entry_in_new_segment;
  std::variant<ExitsUnseen, ExitsByUretprobe, ExitsByProbes> ending;
  bool on_split_stack = false;  // Its caller's frame may lie anywhere.
  bool may_skip_frame = false;  // It calls nothing that is traced.
  Callees callees;              // The traced ones.
  bool called_by_runtime = false;
  std::vector<Patch> patches;  // For its entry and exits. With none, it has kernel probes.
  std::string why_unpatched;   // Where others could be patched.

  bool is_patched() const { return !patches.empty(); }
  bool needs_float_arguments() const {
    return signature &&
           std::ranges::any_of(signature->parameters, &Parameter::needs_float_register);
  }
  bool is_kept() const { return throttling == Throttling::kNever; }
  bool uses_uretprobe() const { return std::holds_alternative<ExitsByUretprobe>(ending); }
  // Empty for the other two endings.
  const ExitsByProbes& probed_exits() const {
    static const ExitsByProbes kNone;
    const auto* probed = std::get_if<ExitsByProbes>(&ending);
    return probed != nullptr ? *probed : kNone;
  }

  // Of kernel probes.
  size_t site_count() const {
    if (is_patched()) return 0;
    const auto& [exits, return_sites, paths] = probed_exits();
    return (entry_in_new_segment ? 2 : 1) + (uses_uretprobe() ? 1 : 0) +
           (paths ? paths->sites().size() : exits.size()) + return_sites.size();
  }
};

struct UnplannedFunction {
  SelectedFunction selected;
  std::string reason;
};

struct PlannedStackMove {
  const Module* module = nullptr;
  StackMove move;
  bool on_split_stack = false;
};

struct PlannedSpan {
  std::string name;
  std::optional<uint64_t> too_slow_ns;
};

// One site of a USDT probe.
struct PlannedEvent {
  CodeAddress place;
  const UsdtSite* site = nullptr;
  Signature signature;
  bool is_recorded = false;  // Otherwise it only begins or ends spans.
  bool is_kept = false;
  std::vector<PlannedSpan> begins;
  std::vector<PlannedSpan> ends;
};

struct ProbePlan {
  std::vector<PlannedFunction> functions;
  std::vector<UnplannedFunction> skipped;
  std::vector<PlannedStackMove> stack_moves;
  std::vector<ModulePatches> patches;  // The functions', with hooks for their return sites.
  std::vector<PlannedEvent> events;
  PatternSet matched;
  std::vector<std::string> warnings;
  std::set<std::string> errors;  // In the options, which no later code can put right.

  bool empty() const { return functions.empty() && events.empty(); }
};

}  // namespace tracer
