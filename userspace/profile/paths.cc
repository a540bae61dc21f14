#include "profile/paths.h"

#include <algorithm>
#include <map>

namespace tracer {
namespace {

using CountsByBlock = std::map<uint32_t, uint64_t>;

// A compiler both copies a line into several branches, and spreads it along one. So its blocks add
// up only where none follows another.
uint64_t CountOfLine(const CountsByBlock& blocks,
                     const std::vector<std::vector<uint32_t>>& forward) {
  std::vector<bool> follows(forward.size());
  std::vector<uint32_t> pending;
  for (const auto& [block, count] : blocks) pending.push_back(block);
  while (blocks.size() > 1 && !pending.empty()) {
    const uint32_t block = pending.back();
    pending.pop_back();
    for (const uint32_t next : forward[block]) {
      if (!follows[next]) pending.push_back(next);
      follows[next] = true;
    }
  }
  uint64_t of_first = 0;
  uint64_t most = 0;
  for (const auto& [block, count] : blocks) {
    if (!follows[block]) of_first += count;
    most = std::max(most, count);
  }
  return std::max(of_first, most);
}

}  // namespace

std::vector<LineCount> CountLines(const FunctionPaths& function) {
  std::vector<std::vector<uint32_t>> forward(function.blocks.size());
  for (const FlowEdge& edge : function.edges) {
    if (edge.count > 0 && !edge.goes_back) forward[edge.from].push_back(edge.to);
  }
  std::map<std::pair<uint32_t, uint32_t>, CountsByBlock> lines;
  for (uint32_t block = 0; block < function.blocks.size(); ++block) {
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
    counts.push_back({place.first, place.second, CountOfLine(blocks, forward)});
  return counts;
}

}  // namespace tracer
