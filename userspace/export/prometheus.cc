#include "export/prometheus.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/files.h"
#include "base/text.h"
#include "binary/demangle.h"
#include "report/details.h"

namespace tracer {
namespace {

constexpr absl::string_view kOtherFunctions = R"labels(function="(other)",module="")labels";

std::string LabelValue(absl::string_view text) {
  constexpr int kLongest = 120;
  return absl::StrCat(
      "\"", absl::StrReplaceAll(Elide(Printable(text), kLongest), {{"\\", "\\\\"}, {"\"", "\\\""}}),
      "\"");
}

std::string Seconds(uint64_t ns) {
  return absl::StrFormat("%d.%09d", ns / 1'000'000'000, ns % 1'000'000'000);
}

}  // namespace

void PrometheusMetrics::Add(const Profile& interval) {
  const ReportRows report(interval, {.sort = SortKey::kSelf, .with_uncalled = true});
  const std::vector<uint64_t> entries = EntriesByFunction(interval);
  const size_t probed = interval.CountProbed();
  for (const FunctionId id : report.WantedFunctions()) {
    const FunctionInfo& function = interval.functions[id];
    const FunctionFigures& figures = report.Of(id);
    const bool all_fit = probed <= most_functions_ || function.is_watched;
    if (function.unprobed ? figures.sampled_ns.value_or(0) == 0
                          : !all_fit && !report.HasOwnFigures(id))
      continue;
    std::string labels =
        absl::StrCat("function=", LabelValue(WithoutCloneSuffix(function.name)),
                     ",module=", LabelValue(FileName(interval.modules[function.module].path)));
    // Places are for good, so they go only to what was selected among few, or takes a real share.
    const bool deserves_place =
        all_fit ? !function.unprobed
                : figures.self.ns.value_or(0) * 100 > report.figures().total_self_ns ||
                      figures.cpu.ns.value_or(0) * 100 > report.figures().total_cpu_ns;
    const size_t places_taken = functions_.size() - functions_.count(std::string(kOtherFunctions));
    const bool has_place =
        functions_.contains(labels) || (deserves_place && places_taken < most_functions_);
    Counters& counters = functions_[has_place ? labels : std::string(kOtherFunctions)];
    counters.calls += entries[id];
    counters.exclusive_ns += figures.exclusive.ns.value_or(0);
    counters.cpu_ns += figures.sampled_ns.value_or(0);
    counters.throttled |= function.throttled_at_ns.has_value();
    const auto durations = interval.measured.durations.find(id);
    if (durations == interval.measured.durations.end()) continue;
    for (const Bucket& bucket : BucketsOf(report, id))
      counters.calls_below[bucket.below_ns] += bucket.calls;
    const auto [calls, raw_ns] = durations->second.CountAndSum();
    counters.duration_ns += NetDurationNs(figures, raw_ns, calls);
  }
  for (const auto& [name, hits] : report.EventCounts())
    events_["event=" + LabelValue(name)] += hits.first;
  for (const WaitFigures& waits : ComputeWaitFigures(interval.samples.waits))
    waits_["kind=" + LabelValue(KindOfWait(waits.cause.reason))].Add({waits.count, waits.ns});
  lost_calls_ += interval.losses.total();
  gaps_ += interval.gaps.total();
  overhead_ns_ += interval.run.overhead_ns;
}

std::string PrometheusMetrics::Render(int64_t now_unix_ns, bool is_recording) const {
  std::string text;
  const std::string own = "recording=" + LabelValue(name_);
  const auto describe = [&text](absl::string_view name, absl::string_view type,
                                absl::string_view help) {
    absl::StrAppend(&text, "# HELP tracer_", name, " ", help, "\n# TYPE tracer_", name, " ", type,
                    "\n");
  };
  const auto add = [&](absl::string_view name, absl::string_view labels,
                       const absl::AlphaNum& value) {
    absl::StrAppend(&text, "tracer_", name, "{", own, labels.empty() ? "" : ",", labels, "} ",
                    value, "\n");
  };
  const auto add_each = [&](absl::string_view name, absl::string_view type, absl::string_view help,
                            auto value_of) {
    describe(name, type, help);
    for (const auto& [labels, counters] : functions_) add(name, labels, value_of(counters));
  };
  add_each("function_calls_total", "counter", "Calls that began.",
           [](const Counters& of) { return of.calls; });
  add_each("function_exclusive_seconds_total", "counter",
           "Time in calls that ended, less that of traced callees.",
           [](const Counters& of) { return Seconds(of.exclusive_ns); });
  add_each("function_cpu_seconds_total", "counter",
           "CPU time in the function's own code, from clock samples.",
           [](const Counters& of) { return Seconds(of.cpu_ns); });
  add_each("function_throttled", "gauge",
           "1 if its probes were detached, so that only its CPU time goes on.",
           [](const Counters& of) { return of.throttled ? 1 : 0; });

  describe("function_duration_seconds", "histogram",
           "Inclusive time of the calls that were timed.");
  for (const auto& [labels, counters] : functions_) {
    uint64_t calls = 0;
    auto bucket = counters.calls_below.begin();
    const auto add_up_to = [&, &counters = counters, &labels = labels](uint64_t bound_ns,
                                                                       absl::string_view bound) {
      for (; bucket != counters.calls_below.end() && bucket->first <= bound_ns; ++bucket)
        calls += bucket->second;
      add("function_duration_seconds_bucket", absl::StrCat(labels, ",le=\"", bound, "\""), calls);
    };
    for (uint64_t decade_ns = 1000; decade_ns <= 10'000'000'000; decade_ns *= 10) {
      for (const uint64_t bound_ns : {decade_ns, 5 * decade_ns})
        add_up_to(bound_ns, absl::StrCat(static_cast<double>(bound_ns) / 1e9));
    }
    add_up_to(UINT64_MAX, "+Inf");
    add("function_duration_seconds_sum", labels, Seconds(counters.duration_ns));
    add("function_duration_seconds_count", labels, calls);
  }

  describe("events_total", "counter", "Hits of a USDT probe.");
  for (const auto& [labels, hits] : events_) add("events_total", labels, hits);
  describe("waits_total", "counter", "Times that threads spent off the CPU.");
  for (const auto& [labels, sum] : waits_) add("waits_total", labels, sum.count);
  describe("wait_seconds_total", "counter", "How long those took.");
  for (const auto& [labels, sum] : waits_) add("wait_seconds_total", labels, Seconds(sum.ns));

  const auto add_one = [&](absl::string_view name, absl::string_view type, absl::string_view help,
                           const absl::AlphaNum& value) {
    describe(name, type, help);
    add(name, "", value);
  };
  add_one("lost_records_total", "counter", "Calls that were not measured in full.", lost_calls_);
  add_one("arming_gaps_total", "counter", "How often code ran before its probes were armed.",
          gaps_);
  add_one("overhead_seconds_total", "counter", "The governor's estimate of what tracing has cost.",
          Seconds(overhead_ns_));
  add_one("recording", "gauge", "0 once the recording has ended.", is_recording ? 1 : 0);
  add_one("last_update_timestamp_seconds", "gauge", "When this file was written.",
          Seconds(now_unix_ns));
  return text;
}

}  // namespace tracer
