// Folded stacks, and the flame graph as a picture.
#include <algorithm>
#include <numeric>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "export/exports.h"
#include "export/heap_exports.h"
#include "profile/stack_joining.h"
#include "report/labels.h"

namespace tracer {
namespace {

constexpr double kPictureWidth = 1200;
constexpr double kMargin = 10;
constexpr int kRowHeight = 17;
constexpr int kHeadingHeight = 50;
constexpr double kLetterWidth = 7.3;  // Of a 12-pixel monospace font.
constexpr double kThinnestFrame = 0.1;

std::string AsFrame(absl::string_view label) {
  std::string frame = absl::StrReplaceAll(Printable(label), {{";", ":"}});
  // flamegraph.pl would take a last word of digits for a second count.
  const size_t space = frame.find_last_not_of("0123456789.");
  if (space != std::string::npos && frame[space] == ' ') frame[space] = '_';
  return frame;
}

// Warm for functions with probes, and cool for those that only the sampler measured.
std::string ColourOf(const Profile& profile, FunctionId id) {
  if (id == kNoFunction) return "#c8c8c8";
  const FunctionInfo& function = profile.functions[id];
  const size_t variety = std::hash<std::string>()(function.name) % 60;
  return !KeptItsProbes(function)
             ? absl::StrFormat("#%02x%02xf0", 140 + variety / 2, 180 + variety / 2)
             : absl::StrFormat("#fa%02x%02x", 150 + variety, 90 + variety / 2);
}

Time TotalOf(const ReportRows& report, const StackNode& node) {
  Time total = node.function == kNoFunction ? Time{.quality = Quality::kEstimate}
                                            : report.Of(node.function).total;
  total.ns = node.total_ns;
  return total;
}

StackTree TreeToDraw(const ExportInput& input) {
  if (input.weight == Weight::kOffCpu) return TreeOfWaits(input.report.profile());
  return input.weight == Weight::kEvent ? input.report.figures().event_stacks
                                        : input.report.Stacks();
}

std::string DescribeWeight(const ExportInput& input, uint64_t weight) {
  if (input.weight == Weight::kEvent) {
    return absl::StrCat(MarkOf(Quality::kEstimate), FormatCount(weight), " ",
                        input.report.profile().samples.event.name);
  }
  return FormatDuration(weight) + (input.weight == Weight::kOffCpu ? " off the CPU" : "");
}

}  // namespace

absl::Status ExportFolded(const ExportInput& input, const Sink& sink) {
  constexpr size_t kBytesPerWrite = 1 << 20;
  const StackTree tree = TreeToDraw(input);
  std::vector<std::string> frames = ShortLabels(input.report);
  std::ranges::transform(frames, frames.begin(), AsFrame);
  std::string text;
  std::vector<absl::string_view> stack;
  for (const StackNode& leaf : tree) {
    if (leaf.self_ns == 0) continue;
    stack.clear();
    for (const StackNode* node = &leaf;; node = &tree[node->parent]) {
      stack.push_back(LabelOf(frames, node->function));
      if (node->parent == StackNode::kNoParent) break;
    }
    absl::StrAppend(&text, absl::StrJoin(stack.rbegin(), stack.rend(), ";"), " ", leaf.self_ns,
                    "\n");
    if (text.size() > kBytesPerWrite) RETURN_IF_ERROR(sink(std::exchange(text, {})));
  }
  return sink(text);
}

std::string HeapAsFolded(const HeapReport& report) {
  const auto weight = report.sort ? report.sort->member : &HeapTally::bytes;
  const std::vector<std::string> labels = BriefNames(report.profile);
  std::string text;
  for (const HeapSite& site : report.figures.main().sites) {
    if (site.tally.*weight == 0) continue;
    std::vector<std::string> frames;
    for (const FunctionId id : site.stack) frames.push_back(AsFrame(LabelOf(labels, id)));
    if (frames.empty()) frames.emplace_back(kUnknownCode);
    absl::StrAppend(&text, absl::StrJoin(frames, ";"), " ", site.tally.*weight, "\n");
  }
  return text;
}

absl::Status ExportFlameGraph(const ExportInput& input, const Sink& sink) {
  const Profile& profile = input.report.profile();
  const StackTree tree = TreeToDraw(input);
  const std::vector<std::string> labels = ShortLabels(input.report);
  uint64_t sum_ns = 0;
  for (const StackNode& node : tree) sum_ns += node.self_ns;
  const uint64_t all_ns = std::max<uint64_t>(sum_ns, 1);
  const double scale = (kPictureWidth - 2 * kMargin) / static_cast<double>(all_ns);

  // Level by level, so that each frame's place is known before those of its callees.
  std::vector<int> levels(tree.size());
  std::vector<size_t> order;
  for (size_t i = 0; i < tree.size(); ++i) {
    if (tree[i].parent != StackNode::kNoParent) levels[i] = levels[tree[i].parent] + 1;
    if (static_cast<double>(tree[i].total_ns) * scale >= kThinnestFrame) order.push_back(i);
  }
  std::ranges::sort(
      order, {}, [&](size_t i) { return std::pair(levels[i], LabelOf(labels, tree[i].function)); });
  const int height = kHeadingHeight + kRowHeight * (order.empty() ? 1 : levels[order.back()] + 2);
  const std::string title = EscapeMarkup(Elide(Printable(TitleOf(profile.run)), 130));
  std::string svg = absl::StrFormat(
      R"(<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="%1$.0f" height="%2$d" viewBox="0 0 %1$.0f %2$d" font-family="monospace" font-size="12">
<title>%3$s</title>
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="10" y="20" font-size="14" font-weight="bold">%3$s</text>
<text x="10" y="38" fill="#555">%4$s in all. Callees stand on their callers; blue ones are known from clock samples. Point at one for its figure.</text>
)",
      kPictureWidth, height, title, EscapeMarkup(DescribeWeight(input, sum_ns)));
  std::vector<double> next_left(tree.size() + 1, kMargin);
  for (const size_t i : order) {
    const StackNode& node = tree[i];
    const double width = static_cast<double>(node.total_ns) * scale;
    double& left = next_left[std::min<size_t>(node.parent, tree.size())];
    const int top = height - kRowHeight * (levels[i] + 1) - kRowHeight / 2;
    const std::string label = Printable(LabelOf(labels, node.function));
    absl::StrAppendFormat(
        &svg,
        R"(<g data-ns="%d"><title>%s: %s, %s</title><rect x="%.2f" y="%d" width="%.2f" height="%d" rx="2" fill="%s" stroke="#fff" stroke-width="0.5"/>)",
        node.total_ns, EscapeMarkup(label),
        EscapeMarkup(input.weight == Weight::kTime ? MarkedTime(TotalOf(input.report, node))
                                                   : DescribeWeight(input, node.total_ns)),
        FormatShare(node.total_ns, all_ns), left, top, width, kRowHeight - 1,
        ColourOf(profile, node.function));
    if (const auto letters = static_cast<int>((width - 6) / kLetterWidth); letters > 2) {
      absl::StrAppendFormat(&svg, R"(<text x="%.2f" y="%d">%s</text>)", left + 3, top + 12,
                            EscapeMarkup(Elide(label, letters)));
    }
    svg += "</g>\n";
    next_left[i] = left;
    left += width;
  }
  return sink(svg + "</svg>\n");
}

}  // namespace tracer
