#include "record/path_replay.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_format.h"
#include "binary/demangle.h"
#include "code/call_graph.h"

namespace tracer {
namespace {

class PathReplay {
 public:
  PathReplay(const Module& module, const PathSites& sites)
      : module_(module), sites_(sites), graph_(sites.graph()), counts_(graph_.size()) {}

  FunctionPaths Run(uint64_t calls, CountedPathSteps counted) {
    std::vector<PathStep>& steps = counted.steps;
    result_.calls = calls;
    result_.lost_branches = counted.lost_branches;
    result_.has_too_many_paths = counted.has_too_many;
    stalled_[graph_.root()] = static_cast<int64_t>(calls);
    for (const PathStep& step : steps) {
      if (!step.is_cut) CountStep(step);
    }
    CountStalled();
    FormBlocks();
    FormEdges();
    if (result_.has_too_many_paths) return std::move(result_);
    // A step gets its id after its parent.
    std::ranges::sort(steps, {}, &PathStep::id);
    for (const PathStep& step : steps) ExtendPath(step);
    for (const auto& [path, count] : paths_)
      result_.paths.push_back({path.first, path.second, count});
    std::ranges::stable_sort(result_.paths, std::greater(), &CountedPath::count);
    return std::move(result_);
  }

 private:
  using Node = FlowGraph::Node;
  using Blocks = std::vector<uint32_t>;

  uint64_t start() const { return graph_.body().range().start; }
  Node SiteOf(const PathStep& step) const { return sites_.sites()[step.site]; }

  // The instruction at which the step goes on, or nothing if it leaves the function. An indirect
  // jump to the function's start leaves it too, since that begins a new call.
  std::optional<Node> TargetOf(const PathStep& step) const {
    if (step.to == 0 && graph_.At(SiteOf(step)).flow == Flow::kIndirectJump) return std::nullopt;
    const Instruction& branch = graph_.At(SiteOf(step));
    if (branch.ReturnsIfTaken() && start() + step.to != branch.end()) return std::nullopt;
    return graph_.NodeAt(start() + step.to);
  }

  // The instructions that the step ran, ending with its site. Empty if no route leads there, as
  // when an exception or a longjmp entered the function at a side entry.
  const std::vector<Node>& RouteOf(const PathStep& step) {
    const auto [route, is_new] = routes_.try_emplace({step.from, step.site});
    const std::optional<Node> from = graph_.NodeAt(start() + step.from);
    if (is_new && from) route->second = sites_.Route(*from, SiteOf(step));
    return route->second;
  }

  void CountRun(const std::vector<Node>& run, uint64_t count) {
    for (size_t i = 0; i < run.size(); ++i) {
      counts_[run[i]] += count;
      if (i > 0) edges_[{run[i - 1], run[i]}] += count;
    }
  }

  // The instructions from a side entry to its site. The two differ if the entry itself is an
  // instruction that cannot be probed.
  std::vector<Node> RunFromSide(Node site) const {
    std::vector<Node> run = {site};
    while (!graph_.IsSideEntry(run.front()) && run.front() > 0 &&
           graph_.At(run.front() - 1).flow == Flow::kNext &&
           !graph_.At(run.front() - 1).CanBeProbed()) {
      run.insert(run.begin(), run.front() - 1);
    }
    return run;
  }

  void CountStep(const PathStep& step) {
    const uint64_t count = step.count;
    const Node site = SiteOf(step);
    if (const std::vector<Node>& route = RouteOf(step); !route.empty()) {
      CountRun(route, count);
      stalled_[route.front()] -= static_cast<int64_t>(count);
    } else {
      const std::vector<Node> run = RunFromSide(site);
      CountRun(run, count);
      if (!graph_.IsSideEntry(run.front())) result_.lost_branches += count;
    }
    if (const std::optional<Node> target = TargetOf(step)) {
      edges_[{site, *target}] += count;
      stalled_[*target] += static_cast<int64_t>(count);
    }
  }

  // Counts the calls that came to an instruction but never reached the next site.
  void CountStalled() {
    for (const auto& [node, count] : stalled_) {
      if (count <= 0) continue;
      CountRun(sites_.SureRun(node), count);
      result_.cut_short += count;
    }
  }

  bool EndsBlock(Node node) const {
    const Instruction& instruction = graph_.At(node);
    return (instruction.flow != Flow::kNext && !instruction.IsCall()) ||
           graph_.Successors(node).empty();
  }

  std::string TextOf(const Instruction& instruction) const {
    std::string text =
        Disassemble(module_.file().BytesAt(instruction.address), instruction.address);
    const std::string mnemonic = text.substr(0, text.rfind(' ') + 1);
    if (instruction.IsDirectJump() && graph_.body().Contains(instruction.target))
      return absl::StrFormat("%s%+d", mnemonic, static_cast<int64_t>(instruction.target - start()));
    if (!instruction.IsDirectJump() && instruction.flow != Flow::kCall) return text;
    const absl::string_view callee = NameOf(module_, DestinationOf(module_, instruction));
    return callee.empty() ? text : mnemonic + Demangle(callee);
  }

  CountedInstruction Describe(Node node) {
    const Instruction& instruction = graph_.At(node);
    CountedInstruction counted{static_cast<int32_t>(instruction.address - start()), counts_[node],
                               TextOf(instruction)};
    if (const std::optional<SourceLine> source = module_.debug_info().LineOf(instruction.address)) {
      counted.line = source->line;
      counted.file = std::ranges::find(result_.files, source->file) - result_.files.begin();
      if (counted.file == result_.files.size()) result_.files.push_back(source->file);
      for (const auto& [range, line] : inlined_calls_) {
        if (range.Contains(instruction.address)) counted.call_line = line;
      }
    }
    return counted;
  }

  // Blocks are formed after counting, since an indirect jump may have gone to a target that no jump
  // table showed.
  void FormBlocks() {
    for (Node node = 0; node < graph_.size(); ++node) {
      if (graph_.HasUnknownTargets(node)) continue;
      for (const Node next : graph_.Successors(node)) edges_.try_emplace({node, next});
    }
    begins_block_.resize(graph_.size());
    for (const auto& [ends, count] : edges_) {
      if (EndsBlock(ends.first)) begins_block_[ends.second] = true;
    }
    if (const auto source = module_.debug_info().SourceOf(start())) result_.files = {source->file};
    std::vector<bool> is_site(graph_.size());
    for (const Node site : sites_.sites()) is_site[site] = true;
    bool is_between_blocks = true;
    for (Node node = 0; node < graph_.size(); ++node) {
      const bool is_entered =
          begins_block_[node] || graph_.IsSideEntry(node) || node == graph_.root();
      if (is_between_blocks && !is_entered && graph_.At(node).operation == Operation::kPadding &&
          counts_[node] == 0) {
        continue;
      }
      begins_block_[node] = is_entered || is_between_blocks;
      if (begins_block_[node]) result_.blocks.emplace_back();
      block_of_[node] = result_.blocks.size() - 1;
      result_.blocks.back().instructions.emplace_back(Describe(node)).is_probed = is_site[node];
      is_between_blocks = EndsBlock(node);
    }
  }

  void FormEdges() {
    for (const auto& [ends, count] : edges_) {
      const auto [from, to] = ends;
      if (begins_block_[to] && block_of_.contains(from))
        result_.edges.push_back(
            {block_of_.at(from), block_of_.at(to), count, graph_.GoesBack(from, to)});
    }
  }

  void EndPath(Blocks& blocks, bool loops, uint64_t count) {
    if (!blocks.empty()) paths_[{std::exchange(blocks, {}), loops}] += count;
  }

  // Appends the step's blocks to the path of its parent step. The kernel counts a step that closes
  // a loop twice. The *cut* copy ends the old path, with the route up to its last backward edge.
  // The *resumed* copy begins a new path with the rest of the route.
  void ExtendPath(const PathStep& step) {
    const bool is_from_side = RouteOf(step).empty();
    const std::vector<Node> route = is_from_side ? RunFromSide(SiteOf(step)) : RouteOf(step);
    size_t cut = route.size() - 1;
    while (cut > 0 && !graph_.GoesBack(route[cut - 1], route[cut])) --cut;
    Blocks blocks = is_from_side ? Blocks() : unfinished_[step.parent];
    const size_t first = step.is_resumed ? cut : 0;
    for (size_t i = first; i < (step.is_cut ? cut : route.size()); ++i) {
      if (i > first && graph_.GoesBack(route[i - 1], route[i])) EndPath(blocks, true, step.count);
      if (begins_block_[route[i]]) blocks.push_back(block_of_.at(route[i]));
    }
    const std::optional<Node> target = TargetOf(step);
    if (step.is_cut || (target && graph_.GoesBack(SiteOf(step), *target))) {
      EndPath(blocks, true, step.count);
    } else if (!target) {
      EndPath(blocks, false, step.count);
    } else {
      unfinished_[step.id] = std::move(blocks);
    }
  }

  const Module& module_;
  const PathSites& sites_;
  const FlowGraph& graph_;
  const std::vector<std::pair<AddressRange, uint32_t>> inlined_calls_ =
      module_.debug_info().InlinedCallsIn(start());
  std::map<std::pair<int32_t, uint16_t>, std::vector<Node>> routes_;
  std::vector<uint64_t> counts_;
  std::map<std::pair<Node, Node>, uint64_t> edges_;
  std::map<Node, int64_t> stalled_;  // How many more calls came there than went on to a site.
  std::vector<bool> begins_block_;
  std::map<Node, uint32_t> block_of_;      // Padding has none.
  std::map<uint64_t, Blocks> unfinished_;  // By the step that they end with.
  std::map<std::pair<Blocks, bool>, uint64_t> paths_;
  FunctionPaths result_;
};

}  // namespace

FunctionPaths ReplayPaths(const Module& module, const PathSites& sites, uint64_t calls,
                          CountedPathSteps counted) {
  return PathReplay(module, sites).Run(calls, std::move(counted));
}

}  // namespace tracer
