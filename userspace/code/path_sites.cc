#include "code/path_sites.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_format.h"
#include "base/status.h"
#include "code/split_stack.h"

namespace tracer {
namespace {

// Bounds the search for a branch that needs no probe.
constexpr size_t kLargestRegion = 500;

absl::Status Unprobeable(const FlowGraph& graph, FlowGraph::Node node) {
  return absl::FailedPreconditionError(
      absl::StrFormat("its paths cannot be told apart, since no probe is safe at %+d",
                      static_cast<int64_t>(graph.At(node).address - graph.body().range().start)));
}

}  // namespace

absl::StatusOr<PathSites> PathSites::Choose(FlowGraph flow) {
  PathSites paths(std::move(flow));
  const FlowGraph& graph = paths.graph_;
  std::vector<Node> by_rank(graph.size());
  const std::optional<StackCheck> check = FindStackCheck(graph.body());
  for (Node node = 0; node < graph.size(); ++node) {
    by_rank[graph.RankOf(node)] = node;
    if (check && graph.At(node).address == check->lone_ret) continue;  // The call is over by then.
    if (graph.IsSideEntry(node)) RETURN_IF_ERROR(paths.ProbeAtOrAfter(node));
    if (paths.Leaves(node) || graph.At(node).flow == Flow::kIndirectJump ||
        graph.Successors(node).size() > 1) {
      RETURN_IF_ERROR(paths.ProbeBranch(node));
    }
  }
  for (const Node node : by_rank) {
    for (const Node next : graph.Successors(node)) {
      if (graph.GoesBack(node, next)) RETURN_IF_ERROR(paths.ProbeEndlessLoop(node, next));
    }
  }
  for (const Node node : by_rank) {
    if (paths.is_site_[node] && (paths.is_needed_[node] || !paths.CanDoWithout(node)))
      paths.sites_.push_back(node);
  }
  if (paths.sites_.size() < UINT16_MAX) return paths;
  return absl::FailedPreconditionError("it has too many branches for paths to be counted");
}

bool PathSites::Leaves(Node node) const {
  const Instruction& instruction = graph_.At(node);
  return instruction.flow == Flow::kReturn ||
         (instruction.IsDirectJump() && !graph_.body().Contains(instruction.target));
}

// Any instruction will do that no other way leads to, but one that the kernel emulates is cheaper.
absl::Status PathSites::ProbeAtOrAfter(Node node) {
  std::optional<Node> choice;
  for (Node at = node;; at = graph_.Successors(at)[0]) {
    const Instruction& instruction = graph_.At(at);
    // An emulated call bypasses the shadow stack on kernels that have one.
    const bool is_cheap = instruction.handling == ProbeHandling::kEmulated && !instruction.IsCall();
    if (instruction.CanBeProbed() && (!choice || is_cheap)) choice = at;
    if (is_cheap || (choice && graph_.IsSideEntry(node)) || instruction.flow != Flow::kNext ||
        graph_.Successors(at).empty() || graph_.Predecessors(graph_.Successors(at)[0]).size() > 1) {
      break;
    }
  }
  if (!choice) return Unprobeable(graph_, node);
  is_site_[*choice] = is_needed_[*choice] = true;
  return absl::OkStatus();
}

absl::Status PathSites::ProbeBranch(Node node) {
  const Instruction& branch = graph_.At(node);
  if (branch.CanBeProbed()) {
    is_site_[node] = true;
    if (branch.flow != Flow::kConditionalJump || Leaves(node)) is_needed_[node] = true;
    return absl::OkStatus();
  }
  // Such as `notrack jmp`. Each place where it may go gets a probe instead.
  if (graph_.HasUnknownTargets(node) || Leaves(node)) return Unprobeable(graph_, node);
  for (const Node next : graph_.Successors(node)) RETURN_IF_ERROR(ProbeAtOrAfter(next));
  return absl::OkStatus();
}

// A loop that only a call can end has no branch.
absl::Status PathSites::ProbeEndlessLoop(Node from, Node head) {
  Node at = head;
  for (Node steps = 0; steps < graph_.size(); ++steps, at = graph_.Successors(at)[0]) {
    if (is_site_[at] || graph_.Successors(at).size() != 1) break;
    if (at == from) return ProbeAtOrAfter(graph_.At(from).CanBeProbed() ? from : head);
  }
  return absl::OkStatus();
}

// Its ways must not meet before the next sites. Nor may they have a call, which may never return.
bool PathSites::OutcomeShowsLater(Node branch) const {
  absl::flat_hash_set<Node> seen = {branch};
  std::vector<Node> pending = graph_.Successors(branch);
  while (!pending.empty()) {
    const Node node = pending.back();
    pending.pop_back();
    if (!seen.insert(node).second || seen.size() > kLargestRegion) return false;
    if (is_site_[node]) continue;
    const std::vector<Node>& next = graph_.Successors(node);
    if (next.empty() || graph_.At(node).IsCall()) return false;
    pending.insert(pending.end(), next.begin(), next.end());
  }
  return true;
}

// If so it is no site any more. Earlier branches without a probe may have relied on it.
bool PathSites::CanDoWithout(Node branch) {
  is_site_[branch] = false;
  absl::flat_hash_set<Node> seen = {branch};
  for (std::vector<Node> pending = {branch}; !pending.empty();) {
    const Node node = pending.back();
    pending.pop_back();
    if (seen.size() > kLargestRegion ||
        (graph_.Successors(node).size() > 1 && !OutcomeShowsLater(node))) {
      is_site_[branch] = true;
      return false;
    }
    for (const Node earlier : graph_.Predecessors(node)) {
      if (!is_site_[earlier] && seen.insert(earlier).second) pending.push_back(earlier);
    }
  }
  return true;
}

std::vector<PathSites::Node> PathSites::Route(Node from, Node site) const {
  absl::flat_hash_map<Node, Node> came_from = {{from, from}};
  for (std::vector<Node> pending = {from}; !pending.empty() && !came_from.contains(site);) {
    const Node node = pending.back();
    pending.pop_back();
    if (is_site_[node]) continue;
    for (const Node next : graph_.Successors(node)) {
      if (came_from.emplace(next, node).second) pending.push_back(next);
    }
  }
  if (!came_from.contains(site)) return {};
  std::vector<Node> route = {site};
  while (route.back() != from) route.push_back(came_from.at(route.back()));
  std::ranges::reverse(route);
  return route;
}

std::vector<PathSites::Node> PathSites::SureRun(Node from) const {
  std::vector<Node> run;
  for (Node at = from; !is_site_[at]; at = graph_.Successors(at)[0]) {
    run.push_back(at);
    if (graph_.At(at).IsCall() || graph_.Successors(at).size() != 1) break;
  }
  return run;
}

}  // namespace tracer
