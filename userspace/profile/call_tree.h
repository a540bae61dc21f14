#pragma once

#include <functional>
#include <vector>

#include "profile/figures.h"
#include "profile/profile.h"

namespace tracer {

// One calling context in a depth-first listing.
struct TreeRow {
  ContextId context = 0;
  FunctionId function = 0;
  int level = 0;            // 0 for a root.
  bool beyond_cap = false;  // Listed as a root only because its callers are not known.
  Figures figures;
};

// Orders siblings by `comes_first`. Leaves out rows that are not `wanted`, unless a row beneath is.
std::vector<TreeRow> ListCallTree(
    const Profile& profile, const ProfileFigures& figures,
    const std::function<bool(const TreeRow&, const TreeRow&)>& comes_first,
    const std::function<bool(const TreeRow&)>& wanted);

}  // namespace tracer
