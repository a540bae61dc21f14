#include "session/heap_expectations.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/text.h"
#include "report/heap_report.h"
#include "report/rows.h"

namespace tracer {

std::optional<HeapFigure> FindHeapFigure(absl::string_view key) {
  const auto* found =
      std::ranges::find(kHeapFigures, absl::StrReplaceAll(key, {{"-", "_"}}), &HeapFigure::name);
  return found == kHeapFigures.end() ? std::nullopt : std::optional(*found);
}

Finding CheckHeapBound(const std::string& pattern, const Bound& bound,
                       absl::Span<const Profile> runs) {
  const HeapFigure figure = FindHeapFigure(bound.figure).value_or(kHeapFigures[0]);
  const std::string subject = absl::StrCat(bound.figure, " under ", pattern);
  std::vector<uint64_t> values;
  Quality quality = Quality::kExact;
  bool was_seen = pattern == "*";
  for (const Profile& profile : runs) {
    if (profile.samples.heap.runs == 0)
      return {false, subject + " was not measured: only a 'heap' step records it"};
    std::vector<bool> matches;
    matches.reserve(profile.functions.size());
    for (const FunctionInfo& function : profile.functions)
      matches.push_back(MatchesAny(pattern, SpellingsOf(function)));
    const auto is_match = [&matches](FunctionId id) { return id != kNoFunction && matches[id]; };
    const HeapFigures figures(profile);
    uint64_t& sum = values.emplace_back();
    for (const HeapSite& site : figures.main().sites) {
      if (pattern != "*" && std::ranges::none_of(site.stack, is_match)) continue;
      sum += site.tally.*figure.member;
      was_seen = true;
    }
    quality = Combine(quality, figures.main().quality);
  }
  // A mistyped name must not pass for a function that allocates little.
  if (!was_seen && bound.value > 0) {
    return {false, absl::StrCat(subject,
                                " was not measured: no allocation had it on its stack; if that is "
                                "as it should be, expect 0")};
  }
  std::ranges::sort(values);
  const uint64_t value = values[values.size() / 2];
  const bool is_proof =
      quality == Quality::kExact ||
      (quality == Quality::kLowerBound ? bound.relation[0] == '>'
                                       : bound.relation[0] != '=' && bound.value > 0);
  return {Satisfies(value, bound) && is_proof,
          absl::StrCat(subject, " is ", quality == Quality::kExact ? "" : "about ",
                       FormatHeapFigure(figure, value), ", expected ", bound.relation, " ",
                       FormatHeapFigure(figure, bound.value),
                       is_proof ? "" : "; not every block was seen, so set 'exact'",
                       was_seen ? "" : "; no allocation had that name on its stack")};
}

}  // namespace tracer
