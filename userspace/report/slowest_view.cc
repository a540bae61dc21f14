#include <algorithm>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "report/details.h"
#include "report/json_parts.h"
#include "report/labels.h"
#include "report/slow_calls.h"
#include "report/value_text.h"

namespace tracer {
namespace {

constexpr size_t kUsualSlowCalls = 10;
constexpr size_t kMostCalls = 1000;

class SlowestWriter {
 public:
  SlowestWriter(const ReportRows& report, const TextStyle& style)
      : report_(report), profile_(report.profile()), style_(style), labels_(ShortLabels(report)) {}

  void Add(const SlowCall& slow, Details& details) const {
    const Call& call = slow.call;
    const FunctionId id = profile_.contexts[call.context].function;
    const Thread& thread = profile_.threads[call.thread];
    const std::optional<Latencies>& usual = report_.LatenciesOf(id);
    const Time duration = TimeOfCalls(report_.Of(id), CallSums::Of(call));
    const std::string time =
        FormatUtc(profile_.run.started_unix_ns + static_cast<int64_t>(call.start_ns), 6);
    const std::optional<Pauses> waits = PausesOf(profile_, slow);
    Json out = {{"function_id", id},
                {"name", profile_.functions[id].name},
                {"duration_ns", slow.net_ns},
                {"raw_duration_ns", call.inclusive_ns},
                {"quality", QualityAsJson(duration)},
                {"p50_ns", usual ? OrNull(usual->p50.ns) : Json()},
                {"start_ns", call.start_ns},
                {"time", time},
                {"pid", thread.pid},
                {"tid", thread.tid},
                {"thread", thread.name},
                {"host", thread.host.empty() ? profile_.run.host : thread.host},
                {"callers", Json::array()}};
    AddWaits(profile_, waits, "", out);
    if (slow.values) {
      out["args"] = ArgumentsAsJson(slow.values->arguments);
      out["result"] = ValueAsJson(slow.values->result);
      out["values"] = FormatValues(profile_.functions[id], *slow.values);
    }
    std::vector<std::string> callers;
    for (const FunctionId caller : CallersOfCall(profile_, call)) {
      callers.push_back(labels_[caller]);
      out["callers"].push_back(profile_.functions[caller].name);
    }
    std::string& text = details.text;
    text += "\n" + style_.Bold(style_.Paragraph(
                       absl::StrCat(details.rows.size() + 1, ". ", details.marks.Show(duration),
                                    " in ", labels_[id], out.value("values", ""))));
    text += Line(absl::StrCat("At ", time, " (+", FormatDuration(call.start_ns), "), on thread ",
                              thread.tid, " (", thread.name, ") of process ", thread.pid,
                              thread.host.empty() ? "" : " on " + thread.host));
    text += Line(
        absl::StrCat(DescribeWaits(waits),
                     usual ? "; the median call takes " + details.marks.Show(usual->p50) : ""));
    if (!callers.empty()) text += Line("Called from " + absl::StrJoin(callers, " < "));
    text += slow.insides.AsText(labels_, style_, details.marks);
    slow.insides.AddTo(out);
    text += AddBeneath(slow, out["beneath"] = Json::array(), details.marks);
    details.rows.push_back(std::move(out));
  }

 private:
  static std::string DescribeWaits(const std::optional<Pauses>& waits) {
    if (!waits) return "Its waiting is not known";
    return absl::StrCat("It waited ", FormatDuration(waits->waiting_ns()), " off the CPU",
                        waits->runnable_ns > waits->waiting_ns() / 100
                            ? ", " + FormatDuration(waits->runnable_ns) + " of that for a CPU"
                            : "");
  }

  std::string Line(absl::string_view text) const { return style_.IndentedParagraph(text); }

  std::string AddBeneath(const SlowCall& slow, Json& out, Marks& marks) const {
    Table table({{"Beneath it"}, {"Waiting"}, {"Calls"}, {"Function", true}});
    size_t left_out = 0;
    for (const RowBeneath& row : RowsBeneath(report_, slow)) {
      out.push_back({{"function_id", row.function},
                     {"name", profile_.functions[row.function].name},
                     {"level", row.level},
                     {"calls", row.calls},
                     {"inclusive_ns", OrNull(row.inclusive.ns)},
                     {"quality", QualityAsJson(row.inclusive)}});
      AddWaits(profile_, row.waits, "", out.back());
      if (!row.is_for_people) {
        ++left_out;
        continue;
      }
      const uint64_t waiting_ns = row.waits.waiting_ns();
      table.AddRow({marks.Show(row.inclusive), waiting_ns > 0 ? FormatDuration(waiting_ns) : "-",
                    FormatCount(row.calls),
                    std::string(2 * (row.level - 1), ' ') + labels_[row.function]});
    }
    if (out.empty()) return "";
    return TextStyle::Indented(table.Render(style_.Narrower())) +
           (left_out > 0 ? Line("… and " + Counted(left_out, "more row")) : "");
  }

  const ReportRows& report_;
  const Profile& profile_;
  const TextStyle& style_;
  const std::vector<std::string> labels_;
};

}  // namespace

absl::StatusOr<Details> SlowestCalls(const ReportRows& report, const StoredCalls& calls,
                                     const TextStyle& style) {
  const SlowCallQuery query{
      .is_searched = FunctionsWorthRanking(report),
      .limit = std::min(report.options().limit.value_or(kUsualSlowCalls), kMostCalls)};
  ASSIGN_OR_RETURN(const std::vector<SlowCall> slowest, FindSlowCalls(report, calls, query));
  Details details{
      .json_member = "slowest",
      .csv_columns = {"name", "duration_ns", "raw_duration_ns", "quality", "waiting_ns", "start_ns",
                      "time", "pid", "tid", "thread", "values", "blocked_ns", "runnable_ns"}};
  const SlowestWriter writer(report, style);
  for (const SlowCall& slow : slowest) writer.Add(slow, details);
  if (slowest.empty()) {
    details.text =
        "\n" + style.Paragraph(
                   "No such call is stored. With --no-events none is, with --min-duration only the "
                   "long ones, and with --snapshot-over they are in the snapshots.");
  }
  return details;
}

}  // namespace tracer
