// gprof's call graph, in which each edge has its measured time.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/units.h"
#include "report/details.h"
#include "report/figured_tree.h"
#include "report/json_parts.h"
#include "report/labels.h"

namespace tracer {
namespace {

class GraphWriter {
 public:
  GraphWriter(const ReportRows& report, Marks& marks)
      : report_(report),
        figures_(report.figures()),
        edges_(report.Edges()),
        marks_(marks),
        labels_(ShortLabels(report)),
        numbers_(labels_.size()),
        callers_(labels_.size()),
        callees_(labels_.size()) {
    for (const Edge& edge : edges_) {
      callees_[edge.caller].push_back(&edge);
      callers_[edge.callee].push_back(&edge);
    }
  }

  std::string Write(const std::vector<FunctionId>& ids, const TextStyle& style) {
    for (size_t i = 0; i < ids.size(); ++i) numbers_[ids[i]] = i + 1;
    const uint64_t whole_ns = FiguredTree(report_).whole_ns;
    for (const FunctionId id : ids) {
      // The heaviest lie next to the function itself.
      for (auto edge = callers_[id].rbegin(); edge != callers_[id].rend(); ++edge)
        AddEdge(**edge, (*edge)->caller);
      const Figures& own = figures_.functions[id];
      const bool is_unprobed = report_.profile().functions[id].unprobed;
      const Time inclusive = is_unprobed ? report_.InclusiveOrTotal(id) : own.inclusive;
      table_.AddRow(
          {absl::StrCat("[", numbers_[id], "]"), FormatShare(inclusive.ns.value_or(0), whole_ns),
           marks_.Show(inclusive), marks_.Show(is_unprobed ? own.self : own.exclusive),
           is_unprobed ? "-"
                       : absl::StrCat(
                             marks_.ShowCount(own.calls - own.recursive_calls, own.calls_quality),
                             own.recursive_calls > 0 ? "+" + FormatCount(own.recursive_calls) : ""),
           labels_[id]});
      for (const Edge* edge : callees_[id]) AddEdge(*edge, edge->callee);
      table_.AddRow({});
    }
    return "\n" + table_.Render(style) +
           style.Paragraph(
               "Above each function are its callers, and below it its callees, each with that "
               "edge's time and its calls out of all the callee's. N+R: R calls are recursive.");
  }

 private:
  void AddEdge(const Edge& edge, FunctionId other) {
    const Figures& callee = figures_.functions[edge.callee];
    table_.AddRow(
        {"", "", marks_.Show(edge.inclusive), "",
         edge.calls == 0 ? "-"
                         : absl::StrCat(marks_.ShowCount(edge.calls, edge.calls_quality), "/",
                                        FormatCount(callee.calls)),
         absl::StrCat("    ", labels_[other],
                      numbers_[other] > 0 ? absl::StrCat(" [", numbers_[other], "]") : "")});
  }

  const ReportRows& report_;
  const ProfileFigures& figures_;
  const std::vector<Edge> edges_;
  Marks& marks_;
  const std::vector<std::string> labels_;
  std::vector<size_t> numbers_;
  std::vector<std::vector<const Edge*>> callers_;
  std::vector<std::vector<const Edge*>> callees_;
  Table table_{{{"Index", true},
                {"%", false, 1},
                {"Inclusive"},
                {"Exclusive", false, 2},
                {"Calls"},
                {"Function", true}}};
};

}  // namespace

Details CallGraphBlocks(const ReportRows& report, const TextStyle& style) {
  std::vector<FunctionId> ids = report.WantedFunctions();
  std::erase_if(ids, [&report](FunctionId id) {
    return report.Of(id).calls == 0 &&
           (report.InclusiveOrTotal(id).ns.value_or(0) == 0 ||
            report.profile().functions[id].kind == FunctionKind::kInlined);
  });
  ids.resize(std::min(ids.size(), report.options().limit.value_or(ids.size())));
  Details details{.csv_columns = {"caller", "callee", "calls", "inclusive_ns", "quality"}};
  details.text = GraphWriter(report, details.marks).Write(ids, style);
  for (const Edge& edge : report.figures().edges) {
    if (!report.IsWanted(edge.caller) && !report.IsWanted(edge.callee)) continue;
    details.rows.push_back({{"caller", report.profile().functions[edge.caller].name},
                            {"callee", report.profile().functions[edge.callee].name},
                            {"calls", edge.calls},
                            {"inclusive_ns", OrNull(edge.inclusive.ns)},
                            {"quality", QualityAsJson(edge.inclusive)}});
  }
  return details;
}

}  // namespace tracer
