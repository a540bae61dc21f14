// The call tree upside down.
#include "base/units.h"
#include "profile/callers.h"
#include "report/details.h"
#include "report/json_parts.h"
#include "report/tree_guides.h"

namespace tracer {
namespace {

CallerQuery QueryFor(const ReportRows& report) {
  constexpr double kUsualLeastShare = 0.005;
  const ReportOptions& options = report.options();
  CallerQuery query{.most_functions = options.limit.value_or(SIZE_MAX),
                    .least_share = options.limit == SIZE_MAX ? 0 : kUsualLeastShare};
  if (!options.patterns.empty())
    query.is_wanted = [&report](FunctionId id) { return report.IsWanted(id); };
  return query;
}

// The figure of a row is a part of that of its first function.
Time PartOf(const ReportRows& report, FunctionId first, Time FunctionFigures::*whole, uint64_t ns,
            int level) {
  if (ns == 0) return {};
  const bool is_by_samples =
      first == kNoFunction || (level > 0 && report.profile().samples.has_stacks());
  return {ns, is_by_samples ? Quality::kEstimate : (report.Of(first).*whole).quality};
}

}  // namespace

Details CallersOfFunctions(const ReportRows& report, const TextStyle& style) {
  const Profile& profile = report.profile();
  const std::vector<std::string> labels = ShortLabels(report);
  const std::vector<CallerRow> rows = ListCallers(FoldRecursion(report.Stacks()), QueryFor(report));
  const bool has_callees = !report.options().patterns.empty();
  Details details{.json_member = "callers",
                  .csv_columns = {"id", "parent_id", "depth", "name", "cpu_ns", "blocked_ns"}};
  Table table({{"CPU"}, {"%", false, 1}, {"Blocked", false, 2}, {"Function", true}});
  TreeGuides guides(style);
  std::vector<size_t> above;  // The indexes of the rows, by level.
  for (const CallerRow& row : rows) {
    above.resize(row.level);
    above.push_back(details.rows.size());
    const FunctionId first = rows[above[0]].function;
    const Time cpu =
        PartOf(report, first, has_callees ? &FunctionFigures::total_cpu : &FunctionFigures::cpu,
               row.cpu_ns, row.level);
    const Time blocked =
        PartOf(report, first, has_callees ? &FunctionFigures::total : &FunctionFigures::blocked,
               row.blocked_ns, row.level);
    const bool is_named = row.function != kNoFunction;
    const bool is_inlined =
        is_named && profile.functions[row.function].kind == FunctionKind::kInlined;
    table.AddRow({details.marks.Show(cpu), FormatShare(row.cpu_ns, report.figures().total_cpu_ns),
                  details.marks.Show(blocked),
                  absl::StrCat(guides.Before(row.level, row.is_last), LabelOf(labels, row.function),
                               is_inlined ? " (inlined)" : "")});
    details.rows.push_back(
        {{"id", above.back()},
         {"parent_id", row.level == 0 ? Json() : Json(above[row.level - 1])},
         {"depth", row.level + 1},
         {"function_id", is_named ? Json(row.function) : Json()},
         {"name", is_named ? profile.functions[row.function].name : std::string(kUnknownCode)},
         {"inlined", is_inlined},
         {"cpu_ns", row.cpu_ns},
         {"blocked_ns", row.blocked_ns},
         {"quality", {{"cpu", QualityAsJson(cpu)}, {"blocked", QualityAsJson(blocked)}}}});
  }
  if (!rows.empty()) details.text = "\n" + table.Render(style);
  details.legend = absl::StrCat(
      "Beneath each function are its callers, each with its part of that "
      "function's time",
      has_callees ? ", callees included." : " in its own code.");
  return details;
}

}  // namespace tracer
