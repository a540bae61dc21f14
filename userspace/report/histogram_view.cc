#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "base/units.h"
#include "report/details.h"
#include "report/json_parts.h"
#include "report/labels.h"

namespace tracer {
namespace {

constexpr size_t kUsualHistograms = 10;

uint64_t NextStep(uint64_t ns) {
  uint64_t first_digit = ns;
  while (first_digit >= 10) first_digit /= 10;
  if (ns > UINT64_MAX / 3) return UINT64_MAX;
  return first_digit == 2 ? ns / 2 * 5 : ns * 2;
}

// Any call at all shows.
std::string Bar(uint64_t calls, uint64_t most) {
  constexpr uint64_t kWidth = 30;
  std::string bar;
  for (uint64_t i = 0; i < Scale(calls, kWidth, most); ++i) bar += "█";
  return bar.empty() && calls > 0 ? "▏" : bar;
}

}  // namespace

std::vector<Bucket> BucketsOf(const ReportRows& report, FunctionId function) {
  constexpr uint64_t kFirstStepNs = 100;
  const auto found = report.profile().measured.durations.find(function);
  if (found == report.profile().measured.durations.end()) return {};
  const Histogram& fine = found->second;
  std::vector<Bucket> buckets = {{0, kFirstStepNs}};
  for (size_t i = 0; i < fine.counts().size(); ++i) {
    const uint64_t ns =
        std::min(NetDurationNs(report.Of(function), fine.ValueOf(i)), UINT64_MAX - 1);
    while (ns >= buckets.back().below_ns) {
      const Bucket next{buckets.back().below_ns, NextStep(buckets.back().below_ns)};
      (i == 0 ? buckets.back() : buckets.emplace_back()) = next;
    }
    buckets.back().calls += fine.counts()[i];
  }
  return buckets;
}

Details Histograms(const ReportRows& report, const TextStyle& style) {
  Details details{
      .json_member = "histograms",
      .csv_columns = {"name", "from_ns", "below_ns", "calls", "quality", "calls_quality"}};
  const std::vector<std::string> labels = ShortLabels(report);
  std::vector<FunctionId> ids = report.WantedFunctions();
  std::erase_if(ids, [&report](FunctionId id) { return !report.LatenciesOf(id); });
  const size_t all = ids.size();
  ids.resize(std::min(all, report.options().limit.value_or(kUsualHistograms)));
  for (const FunctionId id : ids) {
    const FunctionInfo& function = report.profile().functions[id];
    const std::vector<Bucket> buckets = BucketsOf(report, id);
    const uint64_t most =
        std::max<uint64_t>(std::ranges::max(buckets, {}, &Bucket::calls).calls, 1);
    const Latencies& latencies = *report.LatenciesOf(id);
    const Quality of_calls = latencies.has_all_calls ? Quality::kExact : Quality::kLowerBound;
    Table table({{"From"}, {"Below"}, {"Calls"}, {"", true}});
    for (const auto& [from_ns, below_ns, calls] : buckets) {
      table.AddRow({FormatDuration(from_ns), FormatDuration(below_ns),
                    details.marks.ShowCount(calls, of_calls), Bar(calls, most)});
      details.rows.push_back({{"function_id", id},
                              {"name", function.name},
                              {"from_ns", from_ns},
                              {"below_ns", below_ns},
                              {"calls", calls},
                              {"quality", QualityAsJson(latencies.p50)},
                              {"calls_quality", NameOf(of_calls)}});
    }
    details.text +=
        "\n" +
        style.Bold(style.Paragraph(absl::StrCat(
            labels[id], function.throttled_at_ns ? " (until it was throttled)" : "", ": p50 ",
            details.marks.Show(latencies.p50), ", p99 ", details.marks.Show(latencies.p99),
            ", max ", details.marks.Show(latencies.max)))) +
        table.Render(style);
  }
  if (all > ids.size())
    details.text += "\n" + style.Paragraph("… and " + Counted(all - ids.size(), "more function"));
  if (all == 0) details.text = "\n" + style.Paragraph("No such call was timed from start to end.");
  return details;
}

}  // namespace tracer
