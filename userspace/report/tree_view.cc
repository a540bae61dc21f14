// The call tree as text: calls that probes timed, and between and beneath them what samples found.
#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "report/details.h"
#include "report/figured_tree.h"
#include "report/tree_guides.h"

namespace tracer {
namespace {

class TreeWriter {
 public:
  explicit TreeWriter(const ReportRows& report)
      : report_(report),
        profile_(report.profile()),
        figured_(report),
        labels_(ShortLabels(report)) {}

  Details Write(const TextStyle& style) {
    std::vector<bool> is_shown = FindWanted();
    const size_t all = std::ranges::count(is_shown, true);
    const size_t limit = report_.options().limit.value_or(all);
    KeepHeaviestNodes(
        tree_, [this](size_t node) { return figures_[node].inclusive.ns.value_or(0); }, limit,
        is_shown);
    AddRows(is_shown, style);
    if (all > 0) details_.text = "\n" + table_.Render(style);
    if (limit < all) details_.text += style.Paragraph("… and " + Counted(all - limit, "more row"));
    if (has_sampled_row_)
      details_.legend = "· only sampled: CPU times, which its probed caller's Exclusive includes";
    return std::move(details_);
  }

 private:
  std::vector<bool> FindWanted() const {
    constexpr uint64_t kLeastShare = 200;
    const bool is_by_name = !report_.options().patterns.empty();
    const uint64_t least_ns = is_by_name ? 0 : report_.figures().total_cpu_ns / kLeastShare;
    std::vector<bool> is_shown(tree_.size());
    for (size_t index = tree_.size(); index-- > 0;) {
      const StackNode& node = tree_[index];
      if (node.function == kNoFunction) continue;
      const bool is_sampled_callee =
          node.calls == 0 && node.parent != StackNode::kNoParent &&
          tree_[node.parent].function != kNoFunction &&
          report_.IsWanted(tree_[node.parent].function) &&
          node.total_cpu_ns >= report_.figures().total_cpu_ns / kLeastShare;
      if (is_sampled_callee ||
          (report_.IsWanted(node.function) && (node.calls > 0 || node.total_cpu_ns >= least_ns)))
        is_shown[index] = true;
      if (is_shown[index] && node.parent != StackNode::kNoParent) is_shown[node.parent] = true;
    }
    return is_shown;
  }

  void AddRows(const std::vector<bool>& is_shown, const TextStyle& style) {
    std::vector<std::vector<uint32_t>> children(tree_.size() + 1);  // The last has the roots.
    for (uint32_t index = 0; index < tree_.size(); ++index) {
      if (is_shown[index] && tree_[index].function != kNoFunction)
        children[std::min<size_t>(tree_[index].parent, tree_.size())].push_back(index);
    }
    struct Pending {
      uint32_t node;
      int level;
      bool is_last;
    };
    std::vector<Pending> pending;
    const auto push = [&](std::vector<uint32_t>& siblings, int level) {
      std::ranges::stable_sort(siblings, [this](uint32_t a, uint32_t b) {
        return report_.ComesFirst(tree_[a].function, figures_[a], tree_[b].function, figures_[b]);
      });
      for (auto node = siblings.rbegin(); node != siblings.rend(); ++node)
        pending.push_back({*node, level, node == siblings.rbegin()});
    };
    TreeGuides guides(style);
    for (push(children.back(), 0); !pending.empty();) {
      const auto [node, level, is_last] = pending.back();
      pending.pop_back();
      AddRow(node, guides.Before(level, is_last));
      push(children[node], level + 1);
    }
  }

  void AddRow(uint32_t index, const std::string& guides) {
    const StackNode& node = tree_[index];
    const Figures& figures = figures_[index];
    const bool is_sampled = figured_.IsSampled(index);
    const bool is_beyond_cap = node.parent == StackNode::kNoParent &&
                               node.context != kRootContext &&
                               profile_.contexts[node.context].parent == kOverflowContext;
    has_sampled_row_ |= is_sampled;
    Marks& marks = details_.marks;
    table_.AddRow(
        {marks.Show(figures.inclusive),
         figures.inclusive.ns ? FormatShare(*figures.inclusive.ns, figured_.whole_ns) : "-",
         marks.Show(figures.exclusive),
         is_sampled ? "-" : marks.ShowCount(figures.calls, figures.calls_quality),
         absl::StrCat(guides, is_sampled ? "· " : "", is_beyond_cap ? "… " : "",
                      labels_[node.function], node.is_inlined ? " (inlined)" : "",
                      figured_.IsRecursive(index) ? " (recursive)" : "")});
  }

  const ReportRows& report_;
  const Profile& profile_;
  const FiguredTree figured_;
  const StackTree& tree_ = figured_.nodes;
  const std::vector<Figures>& figures_ = figured_.figures;
  const std::vector<std::string> labels_;
  Table table_{
      {{"Inclusive"}, {"%", false, 1}, {"Exclusive", false, 2}, {"Calls"}, {"Function", true}}};
  bool has_sampled_row_ = false;
  Details details_;
};

}  // namespace

Details CallTreeAsText(const ReportRows& report, const TextStyle& style) {
  return TreeWriter(report).Write(style);
}

}  // namespace tracer
