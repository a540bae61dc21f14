#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "base/units.h"
#include "binary/demangle.h"
#include "report/labels.h"
#include "report/paths_report.h"

namespace tracer {
namespace {

class PathsWriter {
 public:
  PathsWriter(const FunctionPaths& function, const PathsTextOptions& options,
              const TextStyle& style)
      : function_(function),
        options_(options),
        style_(style),
        shows_source_(options.view == PathsView::kSource && !function.files.empty()) {}

  std::string Write(const FunctionInfo& info) const {
    const std::string source = ShortSource(info.source_file, info.source_line);
    std::string text = style_.Bold(style_.Paragraph(absl::StrCat(
        BriefName(info.name), source.empty() ? "" : ", " + source, ": ",
        Counted(function_.calls, "call"), ", ", Counted(function_.blocks.size(), "block"))));
    text += shows_source_ ? Source() : Assembly();
    text += HottestPaths();
    for (const std::string& note : NotesOnPaths(function_))
      text += style_.Warning(style_.Paragraph(note));
    return text;
  }

 private:
  std::string Source() const {
    std::map<uint32_t, std::map<uint32_t, uint64_t>> by_file;
    for (const auto& [file, line, count] : CountLines(function_)) by_file[file][line] = count;
    std::string text;
    for (const auto& [file, counts] : by_file)
      text += "\n" + SourceOfFile(function_.files[file], counts);
    return text;
  }

  std::string SourceOfFile(const std::string& path,
                           const std::map<uint32_t, uint64_t>& counts) const {
    // Further apart, lines are likely to be of different functions, of which one was inlined.
    constexpr uint32_t kMostLinesBetween = 6;
    const std::string content = options_.read_source(path);
    const std::vector<absl::string_view> lines = absl::StrSplit(content, '\n');
    const auto code = [&lines](uint32_t line) {
      if (line > lines.size()) return std::string();
      return absl::StrReplaceAll(absl::StripTrailingAsciiWhitespace(lines[line - 1]),
                                 {{"\t", "    "}});
    };
    Table table({{"Count"},
                 {"Line"},
                 {content.empty() ? path + " is not here; give --source" : path, true}});
    uint32_t next = counts.begin()->first;
    for (const auto& [line, count] : counts) {
      if (!content.empty() && line - next > kMostLinesBetween) table.AddRow({"", "…"});
      for (; !content.empty() && next < line && line - next <= kMostLinesBetween; ++next)
        table.AddRow({"", absl::StrCat(next), code(next)});
      table.AddRow({FormatCount(count), absl::StrCat(line), code(line)});
      next = line + 1;
    }
    return table.Render(style_);
  }

  std::string Assembly() const {
    Table table(
        {{"Count"}, {"Offset"}, {"Instruction (* has a probe)", true}, {"Source", true, 1}});
    for (const BasicBlock& block : function_.blocks) {
      uint64_t shown_count = UINT64_MAX;
      std::string shown_source;
      for (const auto& [offset, count, text, file, line, is_probed, call_line] :
           block.instructions) {
        const std::string source = line == 0 ? "" : ShortSource(function_.files[file], line);
        table.AddRow({std::exchange(shown_count, count) == count ? "" : FormatCount(count),
                      absl::StrFormat("%+d", offset), (is_probed ? "* " : "  ") + text,
                      std::exchange(shown_source, source) == source ? "" : source});
      }
    }
    return "\n" + table.Render(style_);
  }

  // Optimised code jumps about among its lines, so they are given in order.
  std::vector<std::string> LinesOf(const CountedPath& path) const {
    std::set<uint32_t> lines;
    for (const uint32_t block : path.blocks) {
      for (const CountedInstruction& instruction : function_.blocks[block].instructions) {
        if (instruction.call_line > 0) {
          lines.insert(instruction.call_line);
        } else if (instruction.line > 0 && instruction.file == 0) {
          lines.insert(instruction.line);
        }
      }
    }
    std::vector<std::string> ranges;
    uint32_t first = 0;
    for (const uint32_t line : lines) {
      if (!lines.contains(line - 1)) first = line;
      if (!lines.contains(line + 1))
        ranges.push_back(first == line ? absl::StrCat(line) : absl::StrCat(first, "-", line));
    }
    return ranges;
  }

  std::string HottestPaths() const {
    if (function_.paths.empty()) return "";
    uint64_t all = 0;
    for (const CountedPath& path : function_.paths) all += path.count;
    Table table({{"Count"},
                 {"%"},
                 {"From", true},
                 {"To", true},
                 {shows_source_ ? "Lines" : "", true},
                 {"Blocks", true, shows_source_ ? 1 : 0}});
    for (const CountedPath& path :
         absl::MakeSpan(function_.paths).subspan(0, options_.most_paths)) {
      std::vector<std::string> offsets;
      for (const uint32_t block : path.blocks)
        offsets.push_back(absl::StrFormat("%+d", function_.blocks[block].offset()));
      table.AddRow({FormatCount(path.count), FormatShare(path.count, all), StartOf(path),
                    path.loops ? "loop" : "exit",
                    shows_source_ ? absl::StrJoin(LinesOf(path), " ") : "",
                    absl::StrJoin(offsets, " ")});
    }
    const size_t left =
        function_.paths.size() - std::min(function_.paths.size(), options_.most_paths);
    return "\n" + table.Render(style_) +
           (left > 0 ? style_.Paragraph("… and " + Counted(left, "more path")) : "");
  }

  const char* StartOf(const CountedPath& path) const {
    if (function_.blocks[path.blocks[0]].offset() == 0) return "entry";
    const bool is_head = std::ranges::any_of(function_.edges, [&path](const FlowEdge& edge) {
      return edge.goes_back && edge.to == path.blocks[0];
    });
    return is_head ? "loop" : "unwinding";
  }

  const FunctionPaths& function_;
  const PathsTextOptions& options_;
  const TextStyle& style_;
  const bool shows_source_;
};

}  // namespace

std::vector<std::string> NotesOnPaths(const FunctionPaths& function) {
  std::vector<std::string> notes;
  if (function.has_too_many_paths)
    notes.emplace_back(
        "It took too many different paths to list; the counts of blocks and edges hold.");
  if (function.cut_short > 0) {
    notes.push_back(absl::StrCat(Counted(function.cut_short, "path"),
                                 " ended early, by an exception, a longjmp, an exit or the end of "
                                 "the recording. Each counts "
                                 "up to the first call after its last branch, and is not listed."));
  }
  if (function.lost_branches > 0) {
    notes.push_back(absl::StrCat("The way to ", Counted(function.lost_branches, "branch"),
                                 " is unknown, as in a call that began before the recording or a "
                                 "fork, so counts are too low."));
  }
  return notes;
}

std::string PathsAsText(const Profile& profile, const PathsTextOptions& options,
                        const TextStyle& style) {
  std::vector<std::string> sections;
  sections.reserve(profile.paths.size());
  for (const FunctionPaths& function : profile.paths)
    sections.push_back(
        PathsWriter(function, options, style).Write(profile.functions[function.function]));
  return absl::StrJoin(sections, "\n");
}

}  // namespace tracer
