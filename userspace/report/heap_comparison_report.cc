#include "report/heap_comparison_report.h"

#include <numeric>

#include "absl/strings/str_cat.h"
#include "base/units.h"
#include "binary/demangle.h"
#include "report/heap_report.h"
#include "report/labels.h"
#include "report/wait_text.h"

namespace tracer {

std::string HeapComparisonAsText(const HeapComparison& comparison, const TextStyle& style) {
  constexpr size_t kMostChanges = 20;
  const auto show = [&comparison](const HeapFigure& figure, size_t side, uint64_t value) {
    return absl::StrCat(MarkOf(comparison.qualities.at(side)), FormatHeapFigure(figure, value));
  };
  Table table({{"Heap", true}, {"Base"}, {"Target"}});
  for (const HeapFigure& figure : kHeapFigures) {
    table.AddRow({std::string(figure.name),
                  show(figure, kBase, comparison.totals[kBase].*figure.member),
                  show(figure, kTarget, comparison.totals[kTarget].*figure.member)});
  }
  std::string text = table.Render(style);
  for (const HeapChange& change : absl::MakeSpan(comparison.changes).subspan(0, kMostChanges)) {
    std::vector<std::string> labels;
    std::ranges::transform(change.stack, std::back_inserter(labels),
                           [](const std::string& name) { return BriefName(name); });
    std::vector<FunctionId> stack(labels.size());
    std::iota(stack.begin(), stack.end(), 0);
    text += "\n" + style.Paragraph(
                       absl::StrCat(change.is_regression ? "Regression: " : "", change.figure.name,
                                    change.has_grown() ? " rose" : " fell", " from ",
                                    show(change.figure, kBase, change.values[kBase]), " to ",
                                    show(change.figure, kTarget, change.values[kTarget])));
    text += style.IndentedParagraph(
        "in " + (stack.empty() ? "the whole heap" : DescribeStack(stack, labels)));
  }
  if (comparison.changes.size() > kMostChanges) {
    text += "\n" + style.Paragraph(
                       absl::StrCat("… and ", FormatCount(comparison.changes.size() - kMostChanges),
                                    " more; --format json has all"));
  }
  return text + "\n" +
         style.Bold(style.Paragraph(comparison.verdict == Verdict::kRegression
                                        ? "The target uses more of the heap."
                                        : "No regression."));
}

Json HeapComparisonAsJson(const HeapComparison& comparison) {
  Json out = {{"schema", kJsonSchema}, {"method", "heap"}, {"verdict", NameOf(comparison.verdict)}};
  for (const size_t side : {kBase, kTarget}) {
    Json& totals = out[side == kBase ? "base" : "target"];
    for (const HeapFigure& figure : kHeapFigures)
      totals[std::string(figure.name)] = comparison.totals.at(side).*figure.member;
    totals["quality"] = std::string(NameOf(comparison.qualities.at(side)));
  }
  Json& changes = out["changes"] = Json::array();
  for (const HeapChange& change : comparison.changes) {
    changes.push_back({{"stack", change.stack},
                       {"figure", std::string(change.figure.name)},
                       {"base", change.values[kBase]},
                       {"target", change.values[kTarget]},
                       {"regression", change.is_regression}});
  }
  return out;
}

}  // namespace tracer
