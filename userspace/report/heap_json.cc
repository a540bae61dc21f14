#include <algorithm>

#include "report/heap_report.h"
#include "report/wait_text.h"

namespace tracer {
namespace {

Json BitCountsAsJson(const BitCounts& counts) {
  Json buckets = Json::array();
  for (const auto& [bits, count] : counts) {
    const uint64_t below = uint64_t{1} << bits;
    buckets.push_back({{"from", below / 2}, {"below", below}, {"count", count}});
  }
  return buckets;
}

Json TallyAsJson(const HeapTally& tally, Quality quality) {
  Json out = Json::object();
  for (const HeapFigure& figure : kHeapFigures)
    out[std::string(figure.name)] = tally.*figure.member;
  out.update({{"live_blocks", tally.live_blocks},
              {"quality", std::string(NameOf(quality))},
              {"sizes", BitCountsAsJson(tally.sizes)},
              {"lifetimes_ns", BitCountsAsJson(tally.lifetimes_ns)}});
  return out;
}

Json SitesAsJson(const HeapReport& report, const HeapSites& view) {
  constexpr std::array kSources = {"allocator", "mapping", "page-faults"};
  std::vector<HeapSite> sites = view.sites;
  if (report.sort) {
    std::ranges::stable_sort(sites, std::greater(),
                             [&](const HeapSite& site) { return site.tally.*report.sort->member; });
  }
  Json rows = Json::array();
  for (const HeapSite& site : absl::MakeSpan(sites).subspan(0, report.limit.value_or(SIZE_MAX))) {
    rows.push_back({{"stack", StackAsJson(report.profile, site.stack)},
                    {"source", kSources.at(static_cast<size_t>(site.source))}});
    rows.back().update(TallyAsJson(site.tally, view.quality));
  }
  return rows;
}

Json ErrorsAsJson(const HeapReport& report) {
  const auto stack_or_null = [&report](const std::optional<HeapPlace>& place) {
    return place ? StackAsJson(report.profile, place->stack) : Json();
  };
  const auto source_or_null = [](const std::optional<HeapPlace>& place) {
    return place && !place->source.empty() ? Json(place->source) : Json();
  };
  Json rows = Json::array();
  for (const FoundHeapError& error : report.figures.errors) {
    rows.push_back({{"kind", std::string(NameOf(error.kind))},
                    {"count", error.sum.count},
                    {"bytes", error.sum.bytes},
                    {"stack", stack_or_null(error.place)},
                    {"allocated_at", stack_or_null(error.allocated_at)},
                    {"freed_at", stack_or_null(error.freed_at)},
                    {"indirect", error.is_indirect},
                    {"source", source_or_null(error.place)},
                    {"allocated_at_source", source_or_null(error.allocated_at)},
                    {"freed_at_source", source_or_null(error.freed_at)}});
  }
  return rows;
}

}  // namespace

Json HeapAsJson(const HeapReport& report) {
  const HeapFigures& figures = report.figures;
  const HeapProfile& heap = report.profile.samples.heap;
  Json duplicates = Json::array();
  for (const FoundDuplicates& found : figures.duplicates) {
    duplicates.push_back({{"stack", StackAsJson(report.profile, found.stack)},
                          {"size", found.size},
                          {"objects", found.count.objects},
                          {"distinct", found.count.distinct},
                          {"saving_bytes", found.saving_bytes()}});
  }
  Json timeline = Json::array();
  for (const auto& [time_ns, heap_bytes, resident_bytes] : heap.timeline) {
    const bool is_known = time_ns <= heap.probed_until_ns.value_or(time_ns);
    timeline.push_back({{"time_ns", time_ns},
                        {"heap_bytes", is_known ? Json(heap_bytes) : Json()},
                        {"rss_bytes", resident_bytes}});
  }
  return {{"schema", kJsonSchema},
          {"method", figures.is_by_page_faults ? "page-faults" : "allocator"},
          {"duration_ns", report.profile.run.duration_ns},
          {"probed_until_ns", OrNull(heap.probed_until_ns)},
          {"exit_code", OrNull(report.profile.run.exit_code)},
          {"totals", TallyAsJson(figures.main().total, figures.main().quality)},
          {"sites", SitesAsJson(report, figures.main())},
          {"resident_sites", SitesAsJson(report, figures.resident)},
          {"sites_while_probed",
           figures.is_by_page_faults ? SitesAsJson(report, figures.allocated) : Json::array()},
          {"errors", ErrorsAsJson(report)},
          {"duplicates", std::move(duplicates)},
          {"timeline", std::move(timeline)},
          {"notes", NotesOnHeap(report.profile, figures)}};
}

}  // namespace tracer
