#include "tracefile/paths_codec.h"

#include <algorithm>

#include "trace.pb.h"

namespace tracer {

void EncodePaths(const FunctionPaths& function, wire::FunctionPaths& out) {
  out.set_function(function.function);
  out.set_calls(function.calls);
  out.mutable_files()->Assign(function.files.begin(), function.files.end());
  for (const BasicBlock& block : function.blocks) {
    for (const CountedInstruction& instruction : block.instructions) {
      wire::Instruction& row = *out.add_instructions();
      row.set_offset(instruction.offset);
      row.set_count(instruction.count);
      row.set_text(instruction.text);
      row.set_file(instruction.file);
      row.set_line(instruction.line);
      row.set_call_line(instruction.call_line);
      row.set_probed(instruction.is_probed);
      row.set_begins_block(instruction.offset == block.offset());
    }
  }
  for (const FlowEdge& edge : function.edges) {
    wire::FlowEdge& row = *out.add_edges();
    row.set_from(edge.from);
    row.set_to(edge.to);
    row.set_count(edge.count);
    row.set_goes_back(edge.goes_back);
  }
  for (const CountedPath& path : function.paths) {
    wire::Path& row = *out.add_paths();
    row.mutable_blocks()->Assign(path.blocks.begin(), path.blocks.end());
    row.set_loops(path.loops);
    row.set_count(path.count);
  }
  out.set_too_many_paths(function.has_too_many_paths);
  out.set_cut_short(function.cut_short);
  out.set_lost_branches(function.lost_branches);
}

std::optional<FunctionPaths> DecodePaths(const wire::FunctionPaths& in) {
  FunctionPaths function{.function = in.function(),
                         .calls = in.calls(),
                         .files = {in.files().begin(), in.files().end()},
                         .has_too_many_paths = in.too_many_paths(),
                         .cut_short = in.cut_short(),
                         .lost_branches = in.lost_branches()};
  for (const wire::Instruction& row : in.instructions()) {
    if ((row.line() > 0 || row.call_line() > 0) && row.file() >= function.files.size())
      return std::nullopt;
    if (row.begins_block() || function.blocks.empty()) function.blocks.emplace_back();
    function.blocks.back().instructions.push_back({.offset = row.offset(),
                                                   .count = row.count(),
                                                   .text = row.text(),
                                                   .file = row.file(),
                                                   .line = row.line(),
                                                   .is_probed = row.probed(),
                                                   .call_line = row.call_line()});
  }
  for (const wire::FlowEdge& row : in.edges()) {
    if (std::max(row.from(), row.to()) >= function.blocks.size()) return std::nullopt;
    function.edges.push_back(
        {.from = row.from(), .to = row.to(), .count = row.count(), .goes_back = row.goes_back()});
  }
  for (const wire::Path& row : in.paths()) {
    CountedPath path{.blocks = {row.blocks().begin(), row.blocks().end()},
                     .loops = row.loops(),
                     .count = row.count()};
    if (path.blocks.empty() || std::ranges::max(path.blocks) >= function.blocks.size())
      return std::nullopt;
    function.paths.push_back(std::move(path));
  }
  return function;
}

}  // namespace tracer
