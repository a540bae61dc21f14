#include "profile/paths.h"

#include <algorithm>
#include <map>

namespace tracer {
namespace {

using CountsByBlock = std::map<uint32_t, uint64_t>;

using Successors = std::vector<std::vector<uint32_t>>;

// By block: whether edges lead there from one of `pending`.
std::vector<bool> FollowersOf(std::vector<uint32_t> pending, const Successors& forward) {
  std::vector<bool> follows(forward.size());
  while (!pending.empty()) {
    const uint32_t block = pending.back();
    pending.pop_back();
    for (const uint32_t next : forward[block]) {
      if (!follows[next]) pending.push_back(next);
      follows[next] = true;
    }
  }
  return follows;
}

// A compiler both copies a line into several branches, and spreads it along one. So its blocks add
// up only where none follows another. Those that only unwinding reaches follow a call, by no edge.
uint64_t CountOfLine(const CountsByBlock& blocks, const Successors& forward,
                     const std::vector<bool>& is_reached_from_entry) {
  if (blocks.size() == 1) return blocks.begin()->second;
  std::vector<uint32_t> own;
  for (const auto& [block, count] : blocks) own.push_back(block);
  const std::vector<bool> follows = FollowersOf(std::move(own), forward);
  uint64_t of_first = 0;
  uint64_t of_unwinding = 0;
  uint64_t most = 0;
  for (const auto& [block, count] : blocks) {
    if (!follows[block]) (is_reached_from_entry[block] ? of_first : of_unwinding) += count;
    most = std::max(most, count);
  }
  return std::max({of_first, of_unwinding, most});
}

}  // namespace

std::vector<LineCount> CountLines(const FunctionPaths& function) {
  Successors forward(function.blocks.size());
  for (const FlowEdge& edge : function.edges) {
    if (edge.count > 0 && !edge.goes_back) forward[edge.from].push_back(edge.to);
  }
  std::vector<bool> is_reached_from_entry(function.blocks.size());
  std::map<std::pair<uint32_t, uint32_t>, CountsByBlock> lines;
  for (uint32_t block = 0; block < function.blocks.size(); ++block) {
    if (function.blocks[block].offset() == 0) {
      is_reached_from_entry = FollowersOf({block}, forward);
      is_reached_from_entry[block] = true;
    }
    for (const CountedInstruction& instruction : function.blocks[block].instructions) {
      if (instruction.line > 0)
        lines[{instruction.file, instruction.line}].try_emplace(block, instruction.count);
      if (instruction.call_line > 0)
        lines[{0, instruction.call_line}].try_emplace(block, instruction.count);
    }
  }
  std::vector<LineCount> counts;
  counts.reserve(lines.size());
  for (const auto& [place, blocks] : lines)
    counts.push_back(
        {place.first, place.second, CountOfLine(blocks, forward, is_reached_from_entry)});
  return counts;
}

}  // namespace tracer
