// Where the probes go. A plan points into the modules that it was made from.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "binary/module.h"
#include "code/path_sites.h"
#include "code/sites.h"
#include "code/stack_moves.h"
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

struct PlannedFunction {
  SelectedFunction selected;
  AddressRange range;
  uint32_t every = 1;
  bool kept = false;        // The governor must leave it alone.
  bool known_hot = false;   // It is throttled from the start.
  bool count_only = false;  // It has no exits, and so no frames.
  bool trivial = false;     // A few instructions in a row, which take next to no time.
  bool named = false;       // By -f, with no wildcard.
  std::string why;          // Why thinning left it, and as it is.
  EntrySite entry;
  std::optional<EntrySite> entry_in_new_segment;
  bool on_split_stack = false;  // Its caller's frame may lie anywhere.
  bool uses_uretprobe = false;
  bool may_skip_frame = false;  // It calls nothing that is traced.
  std::vector<PlannedExit> exits;
  // Where its callers go on. They end a call that left by a jump into untraced code.
  std::vector<CodeAddress> return_sites;
  std::shared_ptr<const PathSites> paths;  // With --paths.
  Callees callees;                         // The traced ones.
  bool called_by_runtime = false;

  size_t site_count() const {
    const size_t later_sites = paths ? paths->sites().size() : exits.size();
    return (entry_in_new_segment ? 2 : 1) + (uses_uretprobe ? 1 : later_sites) +
           return_sites.size();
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

struct ProbePlan {
  std::vector<PlannedFunction> functions;
  std::vector<UnplannedFunction> skipped;
  std::vector<PlannedStackMove> stack_moves;
  PatternSet matched;
  std::vector<std::string> warnings;
};

}  // namespace tracer
