#include "code/flow_graph.h"

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "base/text.h"
#include "code/call_graph.h"
#include "code/jump_tables.h"
#include "code/split_stack.h"

namespace tracer {
namespace {

bool NeverReturns(const Module& module, const Destination& callee) {
  constexpr auto kImports = std::to_array<absl::string_view>(
      {"abort", "exit", "_exit", "_Exit", "pthread_exit", "err", "errx", "longjmp", "_longjmp",
       "siglongjmp", "__longjmp_chk", "__assert_fail", "__stack_chk_fail", "__cxa_throw",
       "__cxa_rethrow", "__cxa_bad_cast", "__cxa_throw_bad_array_new_length", "_Unwind_Resume",
       "_ZSt9terminatev"});
  const absl::string_view name = NameOf(module, callee);
  if (std::ranges::count(kImports, name) > 0 ||
      (absl::StartsWith(name, "_ZSt") && absl::StrContains(name, "__throw_"))) {
    return true;
  }
  if (!callee.address) return false;
  const absl::StatusOr<FunctionBody> body = FunctionBody::Decode(module, *callee.address);
  return body.ok() &&
         std::ranges::count(body->instructions(), Flow::kReturn, &Instruction::flow) == 0 &&
         TailJumps(module, *body).empty();
}

bool ReturnsTwice(absl::string_view name) {
  return StartsWithAny(name, {"setjmp", "_setjmp", "sigsetjmp", "__sigsetjmp", "getcontext"});
}

}  // namespace

FlowGraph::FlowGraph(const Module& module, FunctionBody body, uint64_t entry_site)
    : body_(std::move(body)), nodes_(body_.instructions().size()) {
  AddEdges(module, entry_site);
  AddLandingPads(module);
  GuessUnknownTargets();
  Rank();
}

FlowGraph::FlowGraph(FunctionBody body)
    : body_(std::move(body)), nodes_(body_.instructions().size()) {
  std::vector<bool> seen(size());
  for (std::vector<Node> pending = {root()}; !pending.empty();) {
    const Node node = pending.back();
    pending.pop_back();
    if (seen[node]) continue;
    seen[node] = true;
    if (At(node).FallsThrough()) AddEdge(node, At(node).end());
    if (At(node).IsDirectJump()) AddEdge(node, At(node).target);
    pending.insert(pending.end(), Successors(node).begin(), Successors(node).end());
  }
  Rank();
}

bool FlowGraph::HasLoop() const {
  for (Node node = 0; node < size(); ++node) {
    if (std::ranges::any_of(Successors(node), [&](Node next) { return GoesBack(node, next); }))
      return true;
  }
  return false;
}

std::optional<FlowGraph::Node> FlowGraph::NodeAt(uint64_t address) const {
  const Instruction* instruction = body_.At(address);
  if (instruction == nullptr) return std::nullopt;
  return instruction - body_.instructions().data();
}

void FlowGraph::AddEdge(Node from, uint64_t address) {
  const std::optional<Node> to = NodeAt(address);
  if (!to || std::ranges::count(nodes_[from].successors, *to) > 0) return;
  nodes_[from].successors.push_back(*to);
  nodes_[*to].predecessors.push_back(from);
}

void FlowGraph::AddEdges(const Module& module, uint64_t entry_site) {
  std::map<std::pair<std::optional<uint64_t>, absl::string_view>, bool> never_returns;
  const std::optional<StackCheck> check = FindStackCheck(body_);
  for (Node node = 0; node < size(); ++node) {
    const Instruction& instruction = At(node);
    if (check && instruction.address == check->branch) {
      AddEdge(node, check->fits);
      continue;
    }
    if (instruction.IsCall()) {
      const Destination callee = DestinationOf(module, instruction);
      const auto [verdict, is_new] = never_returns.try_emplace({callee.address, callee.import});
      if (is_new) verdict->second = NeverReturns(module, callee);
      if (verdict->second) continue;
      if (const auto next = NodeAt(instruction.end()); next && ReturnsTwice(NameOf(module, callee)))
        nodes_[*next].is_side_entry = true;
    }
    if (instruction.FallsThrough()) AddEdge(node, instruction.end());
    // Before its entry site, a Go function may leave to grow its stack, and starts over.
    if (AddressRange{body_.range().start, entry_site}.Contains(instruction.address)) continue;
    if (instruction.IsDirectJump()) AddEdge(node, instruction.target);
    if (instruction.flow != Flow::kIndirectJump || instruction.FixedAddress()) continue;
    for (const uint64_t target : TargetsOfJumpTable(module, body_, instruction))
      AddEdge(node, target);
    nodes_[node].has_unknown_targets = nodes_[node].successors.empty();
  }
}

void FlowGraph::AddLandingPads(const Module& module) {
  for (const AddressRange& part : body_.parts()) {
    for (const auto& [calls, address] :
         module.unwind_table().LandingPadsAround(module.file(), part.start)) {
      const std::optional<Node> pad = NodeAt(address);
      if (!pad) continue;
      nodes_[*pad].is_side_entry = true;
      for (Node node = NodeAt(calls.start).value_or(size());
           node < size() && At(node).address < calls.end; ++node) {
        if (At(node).IsCall()) nodes_[node].landing_pad = pad;
      }
    }
  }
}

// Code that nothing else leads to is there for those jumps.
void FlowGraph::GuessUnknownTargets() {
  std::vector<bool> seen(size());
  std::vector<Node> postorder;
  Visit(root(), seen, postorder);
  std::vector<Node> jumps;
  for (Node node = 0; node < size(); ++node) {
    if (HasUnknownTargets(node)) jumps.push_back(node);
  }
  for (Node node = 0; node < size(); ++node) {
    if (seen[node] || IsSideEntry(node) || At(node).operation == Operation::kPadding) continue;
    Visit(node, seen, postorder);
    for (const Node jump : jumps) AddEdge(jump, At(node).address);
  }
}

void FlowGraph::Visit(Node start, std::vector<bool>& seen, std::vector<Node>& postorder) const {
  std::vector<std::pair<Node, size_t>> stack;  // With the number of edges that were tried.
  const auto enter = [&](Node node) {
    if (!seen[node]) stack.emplace_back(node, 0);
    seen[node] = true;
  };
  for (enter(start); !stack.empty();) {
    const Node node = stack.back().first;
    const Links& links = nodes_[node];
    const size_t tried = stack.back().second++;
    if (tried < links.successors.size()) {
      enter(links.successors[tried]);
    } else if (tried == links.successors.size() && links.landing_pad) {
      enter(*links.landing_pad);
    } else {
      postorder.push_back(node);
      stack.pop_back();
    }
  }
}

void FlowGraph::Rank() {
  std::vector<bool> seen(size());
  std::vector<Node> postorder;
  Visit(root(), seen, postorder);
  for (Node node = 0; node < size(); ++node) Visit(node, seen, postorder);
  for (size_t i = 0; i < postorder.size(); ++i) nodes_[postorder[i]].rank = size() - 1 - i;
}

}  // namespace tracer
