#include "profile/call_tree.h"

#include <algorithm>

namespace tracer {

std::vector<TreeRow> ListCallTree(
    const Profile& profile, const ProfileFigures& figures,
    const std::function<bool(const TreeRow&, const TreeRow&)>& comes_first,
    const std::function<bool(const TreeRow&)>& wanted) {
  // The roots are the children of one extra entry at the end.
  const size_t top = profile.contexts.size();
  std::vector<std::vector<TreeRow>> children(top + 1);
  for (ContextId id = top; id-- > 0;) {
    const Context& context = profile.contexts[id];
    // A call may have begun in an earlier file.
    if (context.folds_into || (figures.contexts[id].calls == 0 && children[id].empty())) continue;
    const TreeRow row{.context = id,
                      .function = context.function,
                      .beyond_cap = context.parent == kOverflowContext,
                      .figures = figures.contexts[id]};
    const size_t parent = std::min<size_t>(context.parent, top);
    if (!children[id].empty() || wanted(row)) children[parent].push_back(row);
  }

  std::vector<TreeRow> rows;
  std::vector<TreeRow> pending;
  const auto push_children = [&](size_t parent, int level) {
    std::vector<TreeRow>& siblings = children[parent];
    std::ranges::stable_sort(siblings, comes_first);
    for (auto row = siblings.rbegin(); row != siblings.rend(); ++row) {
      row->level = level;
      pending.push_back(*row);
    }
  };
  push_children(top, 0);
  while (!pending.empty()) {
    rows.push_back(pending.back());
    pending.pop_back();
    push_children(rows.back().context, rows.back().level + 1);
  }
  return rows;
}

}  // namespace tracer
