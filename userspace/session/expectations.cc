#include "session/expectations.h"

#include <algorithm>
#include <array>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "binary/demangle.h"
#include "report/heap_report.h"
#include "report/rows.h"
#include "session/heap_expectations.h"

namespace tracer {
namespace {

constexpr absl::string_view kCalls = "calls";

// A count goes in a Time too, for its quality.
Time ValueOf(absl::string_view figure, const ReportRows& report, FunctionId id) {
  const FunctionInfo& function = report.profile().functions[id];
  const Figures& figures = report.figures().functions[id];
  if (figure == "self") return report.HasOwnFigures(id) ? figures.self : Time();
  if (figure == "cpu") return report.HasOwnFigures(id) ? figures.cpu : Time();
  if (function.unprobed) return {};
  if (figure == kCalls) return {figures.calls, figures.calls_quality};
  if (figure == "inclusive") return figures.inclusive;
  if (figure == "exclusive") return figures.exclusive;
  // Its first few calls say nothing of the rest.
  if (function.throttled_at_ns) return {};
  if (figure == "mean" && figures.inclusive.ns && figures.calls > figures.recursive_calls) {
    return {*figures.inclusive.ns / (figures.calls - figures.recursive_calls),
            figures.inclusive.quality};
  }
  for (const auto& [name, member] : kLatencyFields) {
    if (name == absl::StrCat(figure, "_ns") && report.LatenciesOf(id)) {
      return *report.LatenciesOf(id).*member;
    }
  }
  return {};
}

std::string WhyUnmeasured(const ReportRows& report, FunctionId id) {
  const FunctionInfo& function = report.profile().functions[id];
  if (function.unprobed) return "it had no probes; select it with 'function'";
  if (function.throttled_at_ns) return "it was throttled; name it in 'keep', or set 'exact'";
  return report.figures().functions[id].calls == 0 ? "it was never called"
                                                   : "too few calls were seen from start to end";
}

std::string Format(absl::string_view figure, uint64_t value) {
  if (const auto of_heap = FindHeapFigure(figure)) return FormatHeapFigure(*of_heap, value);
  return figure == kCalls ? FormatCount(value) : FormatDuration(value);
}

// Whether the truth may be far more than a value, and whether far less.
std::pair<bool, bool> DoubtsOn(absl::string_view figure, const ReportRows& report, FunctionId id,
                               const Time& value) {
  // An estimate may be a bound that the error of the probes' cost has blurred.
  const Figures& raw = report.raw_figures().functions[id];
  Quality coverage = Quality::kExact;
  if (figure == "inclusive" || figure == "mean") coverage = raw.inclusive.quality;
  if (figure == "exclusive") coverage = raw.exclusive.quality;
  // Samples see the CPU time that probes missed, but not the blocked time.
  if (figure == "cpu" && !report.Of(id).by_samples) coverage = raw.cpu.quality;
  if (figure == "self" && !report.profile().functions[id].unprobed) coverage = raw.self.quality;
  // Some of the calls give a fair median, but may lack the extremes.
  const std::optional<Latencies>& latencies = report.LatenciesOf(id);
  const bool lacks_calls = latencies && !latencies->has_all_calls;
  const bool is_tail = figure == "p90" || figure == "p99";
  const auto is = [&](Quality bound) { return value.quality == bound || coverage == bound; };
  return {is(Quality::kLowerBound) || (lacks_calls && (is_tail || figure == "max")),
          is(Quality::kUpperBound) || (lacks_calls && (is_tail || figure == "min"))};
}

// One function in each run that has it.
using Occurrences = std::vector<std::pair<const ReportRows*, FunctionId>>;

Finding CheckBound(const std::string& name, const Bound& bound, const Occurrences& occurrences) {
  const std::string subject = absl::StrCat(bound.figure, " of ", name);
  std::vector<uint64_t> values;
  bool is_lower = false;
  bool is_upper = false;
  bool is_estimate = false;
  std::string doubt = "some calls were not seen whole; 'tracer report' says why";
  for (const auto& [report, id] : occurrences) {
    const Time value = ValueOf(bound.figure, *report, id);
    if (!value.ns)
      return {false, absl::StrCat(subject, " was not measured: ", WhyUnmeasured(*report, id))};
    if (report->profile().functions[id].throttled_at_ns) doubt = WhyUnmeasured(*report, id);
    values.push_back(*value.ns);
    const auto [may_be_more, may_be_less] = DoubtsOn(bound.figure, *report, id, value);
    is_lower |= may_be_more;
    is_upper |= may_be_less;
    is_estimate |= value.quality == Quality::kEstimate || value.too_short;
    if (report->profile().functions[id].every > 1)
      doubt = "only some calls were timed; leave out 'every'";
  }
  std::ranges::sort(values);
  const uint64_t value = values[values.size() / 2];
  const bool is_met = Satisfies(value, bound);
  const bool is_proof =
      (!is_lower || bound.relation[0] == '>') && (!is_upper || bound.relation[0] == '<');
  return {is_met && is_proof,
          absl::StrCat(subject, " is ",
                       is_lower && is_upper ? "about "
                       : is_lower           ? "at least "
                       : is_upper           ? "at most "
                       : is_estimate        ? "about "
                                            : "",
                       Format(bound.figure, value), ", expected ", bound.relation, " ",
                       Format(bound.figure, bound.value), is_proof ? "" : "; " + doubt)};
}

std::string WhyNoMatch(const std::string& pattern, const Profile& profile) {
  for (const SkippedFunction& function : profile.skipped) {
    if (MatchesAny(pattern, {function.name, WithoutParameters(function.name)})) {
      return "it was skipped: " + function.reason;
    }
  }
  std::vector<std::string> names;
  for (const FunctionInfo& function : profile.functions)
    names.push_back(SpellingsOf(function).back());
  return "no traced function has that name; " + Suggest(absl::StrReplaceAll(pattern, {{"*", ""}}),
                                                        names,
                                                        "it may be inlined, or not selected");
}

}  // namespace

std::vector<std::string> NamesOfFigures() {
  return {"calls", "inclusive",  "exclusive",  "self",       "cpu",        "mean",
          "min",   "p50",        "p90",        "p99",        "max",        "allocations",
          "bytes", "peak-bytes", "peak_bytes", "live-bytes", "live_bytes", "temporary"};
}

absl::StatusOr<Bound> ParseBound(const std::string& figure, absl::string_view text) {
  const std::optional<HeapFigure> of_heap = FindHeapFigure(figure);
  const bool is_count = figure == kCalls || (of_heap && !of_heap->is_size);
  Bound bound{figure, is_count ? "==" : "<="};
  text = absl::StripAsciiWhitespace(text);
  for (const char* relation : {"<=", ">=", "==", "<", ">", "="}) {
    if (!absl::ConsumePrefix(&text, relation)) continue;
    bound.relation = relation;
    break;
  }
  if (of_heap && absl::StripAsciiWhitespace(text) == "0") return bound;
  if (!is_count) {
    ASSIGN_OR_RETURN(bound.value, of_heap ? ParseBytes(text) : ParseDurationNs(text));
  } else if (!absl::SimpleAtoi(absl::StrReplaceAll(text, {{",", ""}, {"_", ""}}), &bound.value)) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", text, "' is not a count; write one such as 1000 or \"<= 1000\""));
  }
  return bound;
}

bool Satisfies(uint64_t value, const Bound& bound) {
  return absl::StrContains(bound.relation, value < bound.value   ? '<'
                                           : value > bound.value ? '>'
                                                                 : '=');
}

std::string Describe(const Bound& bound) {
  return absl::StrCat(bound.figure, " ", bound.relation, " ", Format(bound.figure, bound.value));
}

namespace {

std::vector<Finding> CheckFunctions(const Expectation& expectation,
                                    absl::Span<const Profile> runs) {
  std::vector<ReportRows> reports;
  reports.reserve(runs.size());
  std::map<std::tuple<std::string, std::string, uint64_t>, Occurrences> functions;
  for (const Profile& profile : runs) {
    const ReportRows& report =
        reports.emplace_back(profile, ReportOptions{.patterns = {expectation.pattern}});
    std::vector<FunctionId> matching = report.Functions().rows;
    // One that samples found only as a caller has no figure, and must not fail a wider pattern.
    const auto is_only_caller = [&](FunctionId id) {
      return profile.functions[id].unprobed && report.Of(id).sampled_ns.value_or(0) == 0;
    };
    if (!std::ranges::all_of(matching, is_only_caller)) std::erase_if(matching, is_only_caller);
    if (matching.empty()) {
      return {{false, absl::StrCat(expectation.pattern, " was not measured: ",
                                   WhyNoMatch(expectation.pattern, profile))}};
    }
    for (const FunctionId id : matching) {
      const FunctionInfo& function = profile.functions[id];
      functions[{function.name, profile.modules[function.module].path, function.file_offset}]
          .emplace_back(&report, id);
    }
  }
  // A pattern also matches clones and overloads that never ran.
  const auto was_seen = [](const auto& entry) {
    return std::ranges::any_of(entry.second, [](const auto& in_run) {
      return in_run.first->HasOwnFigures(in_run.second);
    });
  };
  if (std::ranges::any_of(functions, was_seen)) std::erase_if(functions, std::not_fn(was_seen));
  std::vector<Finding> findings;
  for (const auto& [key, occurrences] : functions) {
    for (const Bound& bound : expectation.bounds) {
      findings.push_back(CheckBound(BriefName(std::get<0>(key)), bound, occurrences));
    }
  }
  return findings;
}

}  // namespace

std::vector<Finding> CheckExpectation(const Expectation& expectation,
                                      absl::Span<const Profile> runs) {
  std::vector<Finding> findings;
  Expectation of_functions{expectation.pattern};
  for (const Bound& bound : expectation.bounds) {
    if (FindHeapFigure(bound.figure)) {
      findings.push_back(CheckHeapBound(expectation.pattern, bound, runs));
    } else {
      of_functions.bounds.push_back(bound);
    }
  }
  if (!of_functions.bounds.empty())
    std::ranges::move(CheckFunctions(of_functions, runs), std::back_inserter(findings));
  return findings;
}

}  // namespace tracer
