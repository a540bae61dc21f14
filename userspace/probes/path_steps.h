// What the programs count for --paths: see bpf/paths.bpf.h.
#pragma once

#include <cstdint>
#include <vector>

namespace tracer {

// A call went on at `from`, came to `site`, and went on at `to`. The two are offsets in its
// function.
struct PathStep {
  uint16_t id = 0;      // Within its function, and greater than its parent's.
  uint16_t parent = 0;  // The step before, or an id that no step has.
  uint16_t site = 0;    // An index into PathSites::sites.
  int32_t from = 0;
  int32_t to = 0;
  // A step that closes a loop is counted twice: cut, with no `to`, and then resumed, with no
  // parent.
  bool is_cut = false;
  bool is_resumed = false;
  uint64_t count = 0;
};

// Of one function.
struct CountedPathSteps {
  std::vector<PathStep> steps;
  uint32_t lost_branches = 0;
  bool has_too_many = false;  // Some steps know no parent.
};

}  // namespace tracer
