// Paths for other programs to read.
#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/text.h"
#include "base/units.h"
#include "report/labels.h"
#include "report/paths_report.h"

namespace tracer {
namespace {

Json BlockAsJson(const FunctionPaths& function, const BasicBlock& block) {
  const CountedInstruction& first = block.instructions.front();
  return {{"offset", block.offset()},
          {"count", block.count()},
          {"instructions", block.instructions.size()},
          {"probes", std::ranges::count(block.instructions, true, &CountedInstruction::is_probed)},
          {"source_file", first.line == 0 ? Json() : Json(function.files[first.file])},
          {"source_line", first.line == 0 ? Json() : Json(first.line)}};
}

Json CountsAsJson(const Profile& profile, const FunctionPaths& function, size_t most_paths) {
  const FunctionInfo& info = profile.functions[function.function];
  Json out = {{"name", info.name},
              {"module", profile.modules[info.module].path},
              {"calls", function.calls},
              {"too_many_paths", function.has_too_many_paths},
              {"cut_short", function.cut_short},
              {"lost_branches", function.lost_branches}};
  for (const char* list : {"blocks", "edges", "lines", "paths"}) out[list] = Json::array();
  for (const BasicBlock& block : function.blocks)
    out["blocks"].push_back(BlockAsJson(function, block));
  for (const auto& [from, to, count, goes_back] : function.edges) {
    out["edges"].push_back({{"from", function.blocks[from].offset()},
                            {"to", function.blocks[to].offset()},
                            {"count", count},
                            {"back", goes_back}});
  }
  for (const auto& [file, line, count] : CountLines(function))
    out["lines"].push_back(
        {{"source_file", function.files[file]}, {"source_line", line}, {"count", count}});
  for (const CountedPath& path : absl::MakeSpan(function.paths).subspan(0, most_paths)) {
    Json offsets = Json::array();
    for (const uint32_t block : path.blocks) offsets.push_back(function.blocks[block].offset());
    out["paths"].push_back(
        {{"blocks", std::move(offsets)}, {"count", path.count}, {"loops", path.loops}});
  }
  return out;
}

// Graphviz also reads entities, such as &lt;, in a quoted label.
std::string DotText(absl::string_view text) {
  return absl::StrReplaceAll(Printable(text), {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}});
}

std::string ClusterOf(const FunctionInfo& info, const FunctionPaths& function) {
  double most = 1;
  for (const BasicBlock& block : function.blocks)
    most = std::max(most, static_cast<double>(block.count()));
  const uint32_t id = function.function;
  std::string text = absl::StrFormat("  subgraph cluster_%d {\n    label=\"%s: %s\";\n", id,
                                     DotText(info.name), Counted(function.calls, "call"));
  for (size_t index = 0; index < function.blocks.size(); ++index) {
    const BasicBlock& block = function.blocks[index];
    const CountedInstruction& first = block.instructions.front();
    std::string label = absl::StrFormat(
        "%+d: %s  %s\\l", block.offset(), FormatCount(block.count()),
        first.line == 0 ? "" : DotText(ShortSource(function.files[first.file], first.line)));
    for (const CountedInstruction& instruction : block.instructions)
      absl::StrAppend(&label, "  ", DotText(instruction.text), "\\l");
    absl::StrAppendFormat(&text, "    f%d_%d [label=\"%s\", fillcolor=\"0.07 %.2f 1\"%s];\n", id,
                          index, label, 0.6 * static_cast<double>(block.count()) / most,
                          block.count() == 0 ? ", fontcolor=gray50" : "");
  }
  for (const auto& [from, to, count, goes_back] : function.edges) {
    absl::StrAppendFormat(&text, "    f%d_%d -> f%d_%d [label=\" %s\", penwidth=%.1f%s%s];\n", id,
                          from, id, to, FormatCount(count),
                          1 + 4 * static_cast<double>(count) / most,
                          goes_back ? ", style=dashed" : "", count == 0 ? ", color=gray70" : "");
  }
  return text + "  }\n";
}

}  // namespace

Json PathsAsJson(const Profile& profile, size_t most_paths) {
  Json functions = Json::array();
  for (const FunctionPaths& function : profile.paths)
    functions.push_back(CountsAsJson(profile, function, most_paths));
  return {{"schema", kJsonSchema}, {"functions", std::move(functions)}};
}

std::string PathsAsDot(const Profile& profile) {
  std::string text = "digraph paths {\n  node [shape=box, style=filled, fontname=monospace];\n";
  for (const FunctionPaths& function : profile.paths)
    text += ClusterOf(profile.functions[function.function], function);
  return text + "}\n";
}

}  // namespace tracer
