// The instructions that need a probe for the whole path of each call to be known.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "code/flow_graph.h"

namespace tracer {

// A probe tells where its instruction goes on. From there, only one route leads to any next site.
class PathSites {
 public:
  using Node = FlowGraph::Node;

  // Fails, with the reason, if some route cannot be told from another.
  static absl::StatusOr<PathSites> Choose(FlowGraph graph);

  const FlowGraph& graph() const { return graph_; }
  // Ordered by rank. All exits are among them.
  const std::vector<Node>& sites() const { return sites_; }

  // With both ends. Empty if none leads there past no other site.
  std::vector<Node> Route(Node from, Node site) const;
  // What ran for sure in a call that went on at `from` and never came to another site.
  std::vector<Node> SureRun(Node from) const;

 private:
  explicit PathSites(FlowGraph graph) : graph_(std::move(graph)), is_site_(graph_.size()) {}

  absl::Status ProbeAtOrAfter(Node node);
  absl::Status ProbeBranch(Node node);
  absl::Status ProbeEndlessLoop(Node from, Node head);
  bool Leaves(Node node) const;
  bool OutcomeShowsLater(Node branch) const;
  bool CanDoWithout(Node branch);

  FlowGraph graph_;
  std::vector<bool> is_site_;
  std::vector<bool> is_needed_ = is_site_;
  std::vector<Node> sites_;
};

}  // namespace tracer
