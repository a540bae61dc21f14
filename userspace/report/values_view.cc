#include <algorithm>
#include <map>

#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "report/details.h"
#include "report/labels.h"
#include "report/notes.h"
#include "report/value_text.h"

namespace tracer {
namespace {

constexpr size_t kUsualValues = 5;
// Of all arguments together. Beyond it only the values that are known already are counted.
constexpr size_t kMostDistinct = 1'000'000;

struct ValueCounts {
  uint64_t calls = 0;
  bool is_full = false;
  std::map<Value, CallSums> values;
};

// The result comes after all arguments.
constexpr size_t kResult = SIZE_MAX;
using CountsOfFunction = std::map<size_t, ValueCounts>;

absl::StatusOr<std::map<FunctionId, CountsOfFunction>> CountValues(const ReportRows& report,
                                                                   const StoredCalls& calls) {
  std::map<FunctionId, CountsOfFunction> functions;
  size_t distinct = 0;
  const auto count = [&distinct](const Value& value, const Call& call, ValueCounts& counts) {
    ++counts.calls;
    if (distinct >= kMostDistinct && !counts.values.contains(value)) {
      counts.is_full = true;
      return;
    }
    CallSums& uses = counts.values[value];
    distinct += uses.calls == 0 ? 1 : 0;
    uses.Add(call);
  };
  RETURN_IF_ERROR(calls.ForEach([&](const Call& call) {
    const FunctionId id = report.profile().contexts[call.context].function;
    if (call.values == nullptr || !report.IsWanted(id)) return;
    const auto& [arguments, result] = *call.values;
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (arguments[i].kind != Value::Kind::kUnknown) count(arguments[i], call, functions[id][i]);
    }
    if (result.kind != Value::Kind::kUnknown) count(result, call, functions[id][kResult]);
  }));
  return functions;
}

}  // namespace

absl::StatusOr<Details> FrequentValues(const ReportRows& report, const StoredCalls& calls,
                                       const TextStyle& style) {
  ASSIGN_OR_RETURN(const auto functions, CountValues(report, calls));
  Details details{.json_member = "values",
                  .csv_columns = {"name", "parameter", "value", "calls", "inclusive_ns", "quality",
                                  "calls_quality"}};
  const std::vector<std::string> labels = ShortLabels(report);
  for (const FunctionId id : report.WantedFunctions()) {
    if (!functions.contains(id)) continue;
    const FunctionInfo& function = report.profile().functions[id];
    Table table(
        {{"Of", true}, {"Calls"}, {"%", false, 2}, {"Mean time", false, 1}, {"Value", true}});
    for (const auto& [index, counts] : functions.at(id)) {
      const std::string parameter = index == kResult ? "return" : NameOfParameter(function, index);
      std::vector<std::pair<const Value*, CallSums>> ranked;
      for (const auto& [value, uses] : counts.values) ranked.emplace_back(&value, uses);
      std::ranges::stable_sort(ranked, std::greater(),
                               [](const auto& entry) { return entry.second.calls; });
      ranked.resize(std::min(ranked.size(), report.options().limit.value_or(kUsualValues)));
      uint64_t others = counts.calls;
      const Quality of_calls =
          counts.calls < report.Of(id).calls ? Quality::kLowerBound : report.Of(id).calls_quality;
      for (const auto& [value, uses] : ranked) {
        const Time time = TimeOfCalls(report.Of(id), uses);
        const Time mean{time.ns.value_or(0) / uses.calls, time.quality, time.too_short};
        table.AddRow(
            {others == counts.calls ? parameter : "", details.marks.ShowCount(uses.calls, of_calls),
             FormatShare(uses.calls, counts.calls), details.marks.Show(mean), FormatValue(*value)});
        details.rows.push_back({{"function_id", id},
                                {"name", function.name},
                                {"parameter", parameter},
                                {"value", ValueAsJson(*value)},
                                {"calls", uses.calls},
                                {"inclusive_ns", OrNull(time.ns)},
                                {"quality", std::string(NameOf(Combine(time.quality, of_calls)))},
                                {"calls_quality", std::string(NameOf(of_calls))}});
        others -= uses.calls;
      }
      if (others == 0) continue;
      table.AddRow({"", details.marks.ShowCount(others, of_calls),
                    FormatShare(others, counts.calls), "",
                    absl::StrCat("(", counts.is_full ? "over " : "",
                                 Counted(counts.values.size() - ranked.size(), "other"), ")")});
    }
    details.text += "\n" + style.Bold(style.Paragraph(labels[id])) + table.Render(style);
  }
  if (functions.empty())
    details.text = "\n" + style.Paragraph("No values are stored; record with --args or --arg.");
  if (const auto note = NoteOnUnstoredCalls(report.profile().run))
    details.text += "\n" + style.Warning(style.Paragraph(*note));
  return details;
}

}  // namespace tracer
