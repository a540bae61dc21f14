// All waits of a run, ranked by their time.
#include <algorithm>
#include <map>

#include "absl/strings/str_join.h"
#include "base/text.h"
#include "base/units.h"
#include "report/details.h"
#include "report/json_parts.h"
#include "report/wait_groups.h"

namespace tracer {
namespace {

constexpr size_t kUsualWaitRows = 10;

const char* WhyNoWaits(const ReportRows& report) {
  const Profile& profile = report.profile();
  if (!profile.samples.waits.were_recorded)
    return "This trace has no waits; record without --no-waits.";
  for (FunctionId id = 0; id < profile.functions.size() && !report.options().patterns.empty();
       ++id) {
    if (profile.functions[id].is_span() && report.IsWanted(id))
      return "Here -f looks at stacks, on which a span never is; --view slowest shows its waits.";
  }
  return profile.run.scope.empty() ? "There was no such wait."
                                   : "No such wait began during the recording.";
}

std::string SumsByKind(absl::Span<const WaitGroup> groups) {
  std::map<absl::string_view, uint64_t> by_kind;
  for (const WaitGroup& group : groups) by_kind[KindOfWait(group.cause.reason)] += group.figures.ns;
  std::vector<std::pair<absl::string_view, uint64_t>> ranked(by_kind.begin(), by_kind.end());
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.second; });
  return absl::StrJoin(ranked, ", ", [](std::string* out, const auto& entry) {
    absl::StrAppend(out, entry.first, " ", FormatDuration(entry.second));
  });
}

class WaitsWriter {
 public:
  WaitsWriter(const ReportRows& report, const TextStyle& style, uint64_t all_ns)
      : profile_(report.profile()), style_(style), labels_(ShortLabels(report)), all_ns_(all_ns) {}

  void Add(const WaitGroup& group, Details& details) const {
    const WaitFigures& figures = group.figures;
    const uint64_t by_waker_ns = group.by_waker_ns;
    const NamedCause& cause = group.cause;
    const Quality of_count = group.QualityOfCount();
    Json& out = details.rows.emplace_back(CauseAsJson(profile_, cause));
    out.update({{"duration_ns", figures.ns},
                {"quality", QualityAsJson(figures.time())},
                {"count", figures.count},
                {"count_quality", std::string(NameOf(of_count))},
                {"max_ns", figures.longest_ns == 0 ? Json() : Json(figures.longest_ns)},
                {"by_waker_ns", by_waker_ns}});
    std::string& text = details.text;
    text += "\n" + style_.Bold(style_.Paragraph(
                       absl::StrCat(details.rows.size(), ". ", details.marks.Show(figures.time()),
                                    " (", FormatShare(figures.ns, all_ns_),
                                    "): ", DescribeWait(cause.reason, cause.object))));
    text += style_.IndentedParagraph(absl::StrCat(
        details.marks.ShowCount(figures.count, of_count), figures.count == 1 ? " wait" : " waits",
        figures.count > 1 && figures.longest_ns > 0
            ? ", the longest " + FormatDuration(figures.longest_ns)
            : "",
        cause.stack.empty() ? "" : ", in " + DescribeStack(cause.stack, labels_)));
    if (cause.waker == WakerKind::kUnknown) return;
    text += style_.IndentedParagraph(absl::StrCat(
        "Woken",
        by_waker_ns < figures.ns ? " for " + FormatShare(by_waker_ns, figures.ns) + " of that" : "",
        " by ", DescribeWaker(cause.waker, cause.waker_name, 0, 0),
        cause.waker_stack.empty() ? "" : ", in " + DescribeStack(cause.waker_stack, labels_)));
  }

 private:
  const Profile& profile_;
  const TextStyle& style_;
  const std::vector<std::string> labels_;
  const uint64_t all_ns_;
};

}  // namespace

Details RankedWaits(const ReportRows& report, const TextStyle& style, bool is_for_people) {
  Details details{.json_member = "waits",
                  .csv_columns = {"kind", "system_call", "object", "duration_ns", "quality",
                                  "count", "max_ns", "stack", "waker"}};
  std::vector<WaitGroup> groups = RankWaits(report);
  if (groups.empty()) {
    details.text = "\n" + style.Paragraph(WhyNoWaits(report));
    return details;
  }
  uint64_t all_ns = 0;
  for (const WaitGroup& group : groups) all_ns += group.figures.ns;
  details.text =
      "\n" + style.Paragraph(absl::StrCat("Off the CPU, in all threads: ", SumsByKind(groups)));
  const size_t limit = report.options().limit.value_or(is_for_people ? kUsualWaitRows : SIZE_MAX);
  const WaitsWriter writer(report, style, all_ns);
  for (const WaitGroup& group : absl::MakeSpan(groups).subspan(0, limit))
    writer.Add(group, details);
  if (groups.size() > limit) {
    details.text += "\n" + style.Paragraph(absl::StrCat(
                               "… and ", FormatCount(groups.size() - limit),
                               " more; -f keeps those with a function on their stack"));
  }
  if (report.profile().is_part_of_run)
    details.legend = "A part of a run has only the waits that were long enough to be stored.";
  return details;
}

}  // namespace tracer
