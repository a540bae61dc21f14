// Which instruction of a function may follow which.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "code/function_body.h"

namespace tracer {

class FlowGraph {
 public:
  using Node = uint32_t;  // An index among the instructions.

  // Every call is taken to run straight from the function's start to `entry_site`.
  FlowGraph(const Module& module, FunctionBody body, uint64_t entry_site);
  // A cheaper graph, from the instructions alone: every call returns, and indirect jumps and
  // exceptions lead nowhere. Code that only they reach has no edges.
  explicit FlowGraph(FunctionBody body);

  const FunctionBody& body() const { return body_; }
  Node size() const { return nodes_.size(); }
  Node root() const { return *NodeAt(body_.range().start); }
  const Instruction& At(Node node) const { return body_.instructions()[node]; }
  std::optional<Node> NodeAt(uint64_t address) const;

  // Within the function. A call that never returns has none.
  const std::vector<Node>& Successors(Node node) const { return nodes_[node].successors; }
  const std::vector<Node>& Predecessors(Node node) const { return nodes_[node].predecessors; }
  // An indirect jump whose successors are a guess.
  bool HasUnknownTargets(Node node) const { return nodes_[node].has_unknown_targets; }
  // An exception or a longjmp may come here, by no edge.
  bool IsSideEntry(Node node) const { return nodes_[node].is_side_entry; }

  // Its place in reverse postorder. Every loop has an edge that goes back in that order.
  uint32_t RankOf(Node node) const { return nodes_[node].rank; }
  bool GoesBack(Node from, Node to) const { return RankOf(to) <= RankOf(from); }
  // A backward jump alone is none: compilers put unlikely code at the end, and jump back from it.
  bool HasLoop() const;

 private:
  struct Links {
    std::vector<Node> successors;
    std::vector<Node> predecessors;
    std::optional<Node> landing_pad;
    uint32_t rank = 0;
    bool has_unknown_targets = false;
    bool is_side_entry = false;
  };

  void AddEdge(Node from, uint64_t address);
  void AddEdges(const Module& module, uint64_t entry_site);
  void AddLandingPads(const Module& module);
  void GuessUnknownTargets();
  void Visit(Node start, std::vector<bool>& seen, std::vector<Node>& postorder) const;
  void Rank();

  FunctionBody body_;
  std::vector<Links> nodes_;
};

}  // namespace tracer
