// gprof's call graph, in which each edge has its measured time.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/units.h"
#include "report/details.h"
#include "report/labels.h"

namespace tracer {
namespace {

class GraphWriter {
 public:
  explicit GraphWriter(const ReportRows& report)
      : figures_(report.figures()),
        labels_(ShortLabels(report)),
        numbers_(labels_.size()),
        callers_(labels_.size()),
        callees_(labels_.size()) {
    std::vector<const Edge*> edges;
    for (const Edge& edge : figures_.edges) edges.push_back(&edge);
    std::ranges::stable_sort(edges, std::greater(),
                             [](const Edge* edge) { return edge->inclusive.ns; });
    for (const Edge* edge : edges) {
      if (edge->caller == edge->callee) continue;
      callees_[edge->caller].push_back(edge);
      callers_[edge->callee].push_back(edge);
    }
  }

  std::string Write(const std::vector<FunctionId>& ids, const TextStyle& style) {
    for (size_t i = 0; i < ids.size(); ++i) numbers_[ids[i]] = i + 1;
    for (const FunctionId id : ids) {
      // The heaviest lie next to the function itself.
      for (auto edge = callers_[id].rbegin(); edge != callers_[id].rend(); ++edge)
        AddEdge(**edge, (*edge)->caller);
      const Figures& own = figures_.functions[id];
      table_.AddRow(
          {absl::StrCat("[", numbers_[id], "]"),
           FormatShare(own.inclusive.ns.value_or(0), figures_.total_ns), MarkedTime(own.inclusive),
           MarkedTime(own.exclusive),
           absl::StrCat(MarkOf(own.calls_quality), FormatCount(own.calls - own.recursive_calls),
                        own.recursive_calls > 0 ? "+" + FormatCount(own.recursive_calls) : ""),
           labels_[id]});
      for (const Edge* edge : callees_[id]) AddEdge(*edge, edge->callee);
      table_.AddRow({});
    }
    return "\n" + table_.Render(style) +
           style.Paragraph(
               "Above each function are its callers, and below it its callees, each with the time "
               "and calls of that "
               "edge out of all the callee's. N+R has R recursive calls; ~ > and < mark estimates "
               "and bounds.");
  }

 private:
  void AddEdge(const Edge& edge, FunctionId other) {
    const Figures& callee = figures_.functions[edge.callee];
    table_.AddRow(
        {"", "", MarkedTime(edge.inclusive), "",
         absl::StrCat(MarkOf(callee.calls_quality), FormatCount(edge.calls), "/",
                      FormatCount(callee.calls)),
         absl::StrCat("    ", labels_[other],
                      numbers_[other] > 0 ? absl::StrCat(" [", numbers_[other], "]") : "")});
  }

  const ProfileFigures& figures_;
  const std::vector<std::string> labels_;
  std::vector<size_t> numbers_;
  std::vector<std::vector<const Edge*>> callers_;
  std::vector<std::vector<const Edge*>> callees_;
  Table table_{{{"Index", true, 2},
                {"%", false, 1},
                {"Inclusive"},
                {"Exclusive"},
                {"Calls"},
                {"Function", true}}};
};

}  // namespace

Details CallGraphBlocks(const ReportRows& report, const TextStyle& style) {
  std::vector<FunctionId> ids = report.WantedFunctions();
  std::erase_if(ids,
                [&report](FunctionId id) { return report.figures().functions[id].calls == 0; });
  ids.resize(std::min(ids.size(), report.options().limit.value_or(ids.size())));
  Details details{.text = GraphWriter(report).Write(ids, style),
                  .csv_columns = {"caller", "callee", "calls", "inclusive_ns"}};
  for (const Edge& edge : report.figures().edges) {
    if (!report.IsWanted(edge.caller) && !report.IsWanted(edge.callee)) continue;
    details.rows.push_back({{"caller", report.profile().functions[edge.caller].name},
                            {"callee", report.profile().functions[edge.callee].name},
                            {"calls", edge.calls},
                            {"inclusive_ns", OrNull(edge.inclusive.ns)}});
  }
  return details;
}

}  // namespace tracer
