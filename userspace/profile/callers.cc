#include "profile/callers.h"

#include <algorithm>
#include <map>

namespace tracer {
namespace {

// Time that has been followed up the tree as far as `node`.
struct Trail {
  uint32_t node = 0;
  uint64_t cpu_ns = 0;
  uint64_t blocked_ns = 0;
};

struct Trails {
  CallerRow row;
  std::vector<Trail> trails;
};

std::vector<Trail> FirstTrails(const StackTree& tree, const CallerQuery& query) {
  std::vector<Trail> trails;
  const std::vector<bool> outermost =
      query.is_wanted ? FindOutermostNodes(tree) : std::vector<bool>();
  for (uint32_t index = 0; index < tree.size(); ++index) {
    const StackNode& node = tree[index];
    if (!query.is_wanted && node.self_ns > 0) {
      trails.push_back({HostOf(tree, index), node.cpu_ns, node.self_ns - node.cpu_ns});
    } else if (query.is_wanted && outermost[index] && node.function != kNoFunction &&
               query.is_wanted(node.function)) {
      trails.push_back({index, node.total_cpu_ns, node.total_ns - node.total_cpu_ns});
    }
  }
  return trails;
}

// The heaviest last.
std::vector<Trails> GroupByFunction(const StackTree& tree, absl::Span<const Trail> trails,
                                    int level,
                                    const std::function<bool(const CallerRow&)>& is_shown) {
  std::map<FunctionId, Trails> by_function;
  for (const Trail& trail : trails) {
    Trails& group = by_function[tree[trail.node].function];
    group.row.cpu_ns += trail.cpu_ns;
    group.row.blocked_ns += trail.blocked_ns;
    if (const uint32_t caller = tree[trail.node].parent; caller != StackNode::kNoParent)
      group.trails.push_back({caller, trail.cpu_ns, trail.blocked_ns});
  }
  std::vector<Trails> groups;
  for (auto& [function, group] : by_function) {
    group.row.function = function;
    group.row.level = level;
    if (is_shown(group.row)) groups.push_back(std::move(group));
  }
  std::ranges::stable_sort(groups, {}, [](const Trails& group) {
    return std::pair(group.row.cpu_ns, group.row.blocked_ns);
  });
  if (!groups.empty()) groups.front().row.is_last = true;
  return groups;
}

}  // namespace

std::vector<SampledEdge> FindSampledEdges(const Profile& profile, const StackTree& tree) {
  if (!profile.samples.has_stacks()) return {};
  const auto lacks_frames = [&profile](FunctionId id) {
    return profile.functions[id].unprobed || profile.functions[id].has_unseen_calls();
  };
  std::vector<SampledEdge> edges;
  for (const auto& [ends, total] : AddUp(WithoutInlined(tree)).edges) {
    const auto [caller, callee] = ends;
    if (caller == kNoFunction || callee == kNoFunction || total.total_ns == 0) continue;
    if (total.calls == 0 || lacks_frames(caller) || lacks_frames(callee))
      edges.push_back({caller, callee, total.total_ns, total.total_cpu_ns});
  }
  return edges;
}

std::vector<std::map<FunctionId, uint64_t>> DivideAmongCallers(const Profile& profile,
                                                               const StackTree& tree) {
  const auto module_of = [&](uint32_t node) {
    return tree[node].function == kNoFunction ? UINT32_MAX
                                              : profile.functions[tree[node].function].module;
  };
  std::vector<uint32_t> outside;  // By node: the nearest above it in another module.
  std::vector<std::map<FunctionId, uint64_t>> cpu_ns(profile.functions.size());
  for (uint32_t index = 0; index < tree.size(); ++index) {
    const uint32_t parent = tree[index].parent;
    const bool stays = parent != StackNode::kNoParent && module_of(parent) == module_of(index);
    outside.push_back(stays ? outside[parent] : parent);
    const uint32_t host = HostOf(tree, index);
    if (host == StackNode::kNoParent || tree[host].function == kNoFunction) continue;
    // A script's functions call each other, and what lies outside them is the interpreter.
    const bool is_native = profile.functions[tree[host].function].kind == FunctionKind::kNative;
    const uint32_t caller =
        HostOf(tree, is_native && outside[host] != StackNode::kNoParent ? outside[host]
                                                                        : tree[host].parent);
    const FunctionId callee = tree[host].function;
    if (caller != StackNode::kNoParent && tree[caller].function != callee &&
        tree[index].cpu_ns > 0 && profile.functions[callee].unprobed)
      cpu_ns[callee][tree[caller].function] += tree[index].cpu_ns;
  }
  return cpu_ns;
}

std::vector<FunctionId> FindMainCallers(const Profile& profile, const StackTree& tree) {
  std::vector<FunctionId> callers;
  for (const auto& cpu_ns : DivideAmongCallers(profile, tree)) {
    const auto most =
        std::ranges::max_element(cpu_ns, {}, [](const auto& of) { return of.second; });
    callers.push_back(most == cpu_ns.end() ? kNoFunction : most->first);
  }
  return callers;
}

std::vector<CallerRow> ListCallers(const StackTree& tree, const CallerQuery& query) {
  const std::vector<Trail> first = FirstTrails(tree, query);
  double least_cpu_ns = 0;
  double least_blocked_ns = 0;
  for (const Trail& trail : first) {
    least_cpu_ns += query.least_share * static_cast<double>(trail.cpu_ns);
    least_blocked_ns += query.least_share * static_cast<double>(trail.blocked_ns);
  }
  const auto is_shown = [&](const CallerRow& row) {
    return static_cast<double>(row.cpu_ns) > least_cpu_ns ||
           static_cast<double>(row.blocked_ns) > least_blocked_ns;
  };
  std::vector<CallerRow> rows;
  size_t functions = 0;
  for (std::vector<Trails> pending = GroupByFunction(tree, first, 0, is_shown); !pending.empty();) {
    const Trails group = std::move(pending.back());
    pending.pop_back();
    if (group.row.level == 0 && functions++ == query.most_functions) break;
    rows.push_back(group.row);
    std::ranges::move(GroupByFunction(tree, group.trails, group.row.level + 1, is_shown),
                      std::back_inserter(pending));
  }
  return rows;
}

}  // namespace tracer
