#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "base/units.h"
#include "binary/demangle.h"
#include "profile/arithmetic.h"
#include "report/heap_report.h"
#include "report/labels.h"
#include "report/notes.h"
#include "report/wait_text.h"

namespace tracer {
namespace {

constexpr size_t kUsualHeapRows = 5;
constexpr size_t kUsualErrorRows = 20;

// The bounds of the bucket that has the median; nothing if there are no values.
std::optional<std::pair<uint64_t, uint64_t>> TypicalRange(const BitCounts& counts) {
  uint64_t left = 0;
  for (const auto& [bits, count] : counts) left += count;
  left /= 2;
  for (const auto& [bits, count] : counts) {
    if (count > left) return std::pair((uint64_t{1} << bits) / 2, uint64_t{1} << bits);
    left -= count;
  }
  return std::nullopt;
}

std::string Sparkline(absl::Span<const HeapPoint> points, uint64_t HeapPoint::*member,
                      size_t width) {
  constexpr std::array kBars = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  std::vector<uint64_t> most(std::min(width, points.size()));
  for (size_t i = 0; i < points.size(); ++i) {
    uint64_t& column = most[i * most.size() / points.size()];
    column = std::max(column, points[i].*member);
  }
  const uint64_t peak = std::ranges::max(most);
  std::string line;
  for (const uint64_t bytes : most) line += kBars.at(Scale(bytes, kBars.size() - 1, peak));
  return absl::StrCat(line, " up to ", FormatSize(peak));
}

std::string DescribeKindOf(const FoundHeapError& error) {
  const auto& [count, bytes] = error.sum;
  if (error.kind == HeapErrorKind::kLeak) {
    return absl::StrCat("leak: ", FormatSize(bytes), " in ", Counted(count, "block"),
                        error.is_indirect ? ", which only other leaked blocks point to" : "");
  }
  return absl::StrCat(NameOf(error.kind), ": seen ", Counted(count, "time"),
                      error.allocated_at
                          ? (count == 1 ? ", with a block of " : ", with blocks of on average ") +
                                FormatSize(bytes / std::max<uint64_t>(count, 1))
                          : ", of an address in no block");
}

// One sample stands for many bytes, and all of them count if its block is live at the peak.
bool HasPeakFromFewSamples(const HeapTally& total) {
  constexpr uint64_t kFewSamples = 100;
  return total.peak_bytes / kFewSamples < total.bytes / std::max<uint64_t>(total.samples, 1);
}

class HeapWriter {
 public:
  HeapWriter(const HeapReport& report, const TextStyle& style)
      : report_(report),
        heap_(report.profile.samples.heap),
        style_(style),
        labels_(BriefNames(report.profile)) {}

  std::string Write() {
    const HeapFigures& figures = report_.figures;
    text_ = style_.Bold(style_.Paragraph(TitleOf(report_.profile.run))) +
            style_.Paragraph(absl::StrCat(FormatDuration(report_.profile.run.duration_ns), ": ",
                                          DescribeHeap(figures)));
    AddTimeline();
    if (heap_.has_page_faults)
      AddSites("Made resident memory grow most", figures.resident, &HeapTally::live_bytes);
    const std::string when =
        heap_.probed_until_ns ? ", in the first " + FormatDuration(*heap_.probed_until_ns) : "";
    if (report_.sort) {
      AddSites(absl::StrCat("By ", report_.sort->name, when), figures.allocated,
               report_.sort->member);
    } else {
      AddSites("Held most at the peak" + when, figures.allocated, &HeapTally::peak_bytes);
      AddSites("Allocated most often" + when, figures.allocated, &HeapTally::allocations);
    }
    if (heap_.was_searched_for_duplicates) AddDuplicates();
    if (heap_.was_checked) AddErrors();
    text_ += "\n";
    for (const std::string& note : NotesOnHeap(report_.profile, figures))
      text_ += style_.Paragraph(note);
    return std::move(text_);
  }

 private:
  void AddHeading(absl::string_view heading) {
    text_ += "\n" + style_.Bold(style_.Paragraph(heading));
  }

  void AddStack(absl::string_view before, const HeapStack& stack) {
    text_ += style_.IndentedParagraph(absl::StrCat(before, DescribeHeapStack(stack, labels_)), 2);
  }

  size_t RowsOf(size_t count, size_t usual) const {
    return std::min(count, report_.limit.value_or(usual));
  }

  void AddRest(size_t count) {
    if (count > 0)
      text_ += style_.IndentedParagraph(
          absl::StrCat("… and ", FormatCount(count), " more; --limit shows them"));
  }

  void AddTimeline() {
    constexpr int kWidest = 60;
    constexpr int kBeside = 24;
    if (heap_.timeline.size() < 2) return;
    const size_t width = std::clamp(style_.width.value_or(INT_MAX) - kBeside, 1, kWidest);
    text_ += "\n";
    if (!heap_.probed_until_ns)
      absl::StrAppend(&text_, "Heap ", Sparkline(heap_.timeline, &HeapPoint::heap_bytes, width),
                      "\n");
    absl::StrAppend(&text_, "RSS  ", Sparkline(heap_.timeline, &HeapPoint::resident_bytes, width),
                    "\n");
  }

  static std::string DescribeSite(const HeapSite& site, absl::string_view mark) {
    const HeapTally& tally = site.tally;
    const auto size = [mark](uint64_t bytes) { return absl::StrCat(mark, FormatSize(bytes)); };
    if (site.source == HeapSource::kPageFaults) {
      return absl::StrCat(size(tally.live_bytes), " still resident, from ", mark,
                          Counted(tally.allocations, "page fault"));
    }
    std::vector<std::string> parts = {
        absl::StrCat(size(tally.peak_bytes), " at the peak"),
        size(tally.live_bytes) + " at the end",
        absl::StrCat(size(tally.bytes), " in ", mark,
                     Counted(tally.allocations,
                             site.source == HeapSource::kMapping ? "mapping" : "allocation"))};
    if (tally.temporary > tally.allocations / 1000)
      parts.push_back(FormatShare(tally.temporary, tally.allocations) + " temporary");
    if (const auto range = TypicalRange(tally.lifetimes_ns))
      parts.push_back("half freed within " + FormatDuration(range->second));
    return absl::StrJoin(parts, ", ");
  }

  void AddSites(absl::string_view heading, const HeapSites& view, uint64_t HeapTally::*member) {
    std::vector<const HeapSite*> ranked;
    for (const HeapSite& site : view.sites) {
      if (site.tally.*member > 0) ranked.push_back(&site);
    }
    if (ranked.empty()) return;
    std::ranges::stable_sort(ranked, std::greater(),
                             [member](const HeapSite* site) { return site->tally.*member; });
    AddHeading(heading);
    const size_t rows = RowsOf(ranked.size(), report_.sort ? 2 * kUsualHeapRows : kUsualHeapRows);
    for (const HeapSite* site : absl::MakeSpan(ranked).first(rows)) {
      text_ += style_.IndentedParagraph(
          absl::StrCat(FormatShare(site->tally.*member, view.total.*member), ": ",
                       DescribeSite(*site, MarkOf(view.quality))));
      AddStack("in ", site->stack);
    }
    AddRest(ranked.size() - rows);
  }

  void AddDuplicates() {
    const std::vector<FoundDuplicates>& all = report_.figures.duplicates;
    AddHeading(all.empty() ? "No blocks were equal."
                           : "Equal blocks, of those that were live at one moment");
    const size_t rows = RowsOf(all.size(), 2 * kUsualHeapRows);
    for (const FoundDuplicates& found : absl::MakeSpan(all).first(rows)) {
      text_ += style_.IndentedParagraph(
          absl::StrCat("Sharing would save ", FormatSize(found.saving_bytes()), ": ",
                       Counted(found.count.objects, "block"), " of ", FormatSize(found.size),
                       " have ", Counted(found.count.distinct, "distinct value")));
      AddStack("allocated in ", found.stack);
    }
    AddRest(all.size() - rows);
  }

  void AddErrors() {
    const std::vector<FoundHeapError>& all = report_.figures.errors;
    AddHeading(all.empty() ? "No error was found." : "Found " + Counted(all.size(), "error"));
    const size_t rows = RowsOf(all.size(), kUsualErrorRows);
    for (const FoundHeapError& error : absl::MakeSpan(all).first(rows)) {
      int indent = 1;
      for (const std::string& line : DescribeHeapError(error, labels_))
        text_ += style_.IndentedParagraph(line, std::exchange(indent, 2));
    }
    AddRest(all.size() - rows);
  }

  const HeapReport& report_;
  const HeapProfile& heap_;
  const TextStyle& style_;
  const std::vector<std::string> labels_;
  std::string text_;
};

}  // namespace

std::string DescribeHeapStack(HeapStack stack, const std::vector<std::string>& labels) {
  // How a runtime gets to `main` is of no interest.
  const auto start = std::find_if(stack.rbegin(), stack.rend(), [&](FunctionId id) {
    return StartsWithAny(LabelOf(labels, id), {"std::rt::lang_start", "__libc_start_"});
  });
  if (start != stack.rbegin()) stack.erase(stack.begin(), start.base());
  // The many layers of a container would leave no room for the program's own functions.
  const auto is_standard = [&](FunctionId id) {
    return StartsWithAny(LabelOf(labels, id),
                         {"std::", "__gnu_cxx::", "alloc::", "<alloc::", "core::"});
  };
  while (stack.size() > 1 && is_standard(stack.back()) && is_standard(stack[stack.size() - 2]))
    stack.pop_back();
  return stack.empty() ? "code that is not known" : DescribeStack(stack, labels);
}

std::vector<std::string> DescribeHeapError(const FoundHeapError& error,
                                           const std::vector<std::string>& labels) {
  std::vector<std::string> lines = {DescribeKindOf(error)};
  const auto add = [&](absl::string_view what, const HeapPlace& place) {
    lines.push_back(absl::StrCat(what, place.source.empty() ? "" : "at " + place.source + " ",
                                 "in ", DescribeHeapStack(place.stack, labels)));
  };
  add(error.kind == HeapErrorKind::kLeak ? "allocated " : "", error.place);
  if (error.freed_at) add("freed before ", *error.freed_at);
  if (error.allocated_at) add("allocated ", *error.allocated_at);
  return lines;
}

std::string HeapAsText(const HeapReport& report, const TextStyle& style) {
  return HeapWriter(report, style).Write();
}

std::string DescribeHeap(const HeapFigures& figures) {
  const HeapTally& total = figures.main().total;
  const absl::string_view mark = MarkOf(figures.main().quality);
  if (figures.is_by_page_faults) {
    return absl::StrCat(mark, Counted(total.allocations, "page fault"), " brought in ", mark,
                        FormatSize(total.live_bytes), " that is still resident");
  }
  return absl::StrCat(mark, FormatSize(total.bytes), " in ", mark,
                      Counted(total.allocations, "allocation"), ", ", mark,
                      FormatSize(total.peak_bytes), " at the peak, ", mark,
                      FormatSize(total.live_bytes), " at the end");
}

std::vector<std::string> NotesOnHeap(const Profile& profile, const HeapFigures& figures) {
  const HeapProfile& heap = profile.samples.heap;
  std::vector<std::string> notes;
  if (heap.has_page_faults) {
    notes.push_back(absl::StrCat(
        "Growth of resident memory is estimated from page faults. ",
        !heap.probed_until_ns
            ? "The allocator was probed too, for the whole time; blocks from before are not known."
        : heap.probed_until_ns == 0U ? "The allocator was not probed, or not called."
                                     : ""));
  }
  if (heap.probed_until_ns > 0U) {
    notes.push_back(absl::StrCat(
        "The allocator was probed only for the first ", FormatDuration(*heap.probed_until_ns),
        ", which used up the budget. Its figures are as of then, so what was live is no sign of a "
        "leak; --exact keeps the probes."));
  }
  if (heap.is_sampled && !figures.allocated.sites.empty()) {
    notes.push_back(absl::StrCat(MarkOf(Quality::kEstimate), " marks estimates, from ",
                                 Counted(figures.allocated.total.samples, "sampled allocation"),
                                 "; --exact sees every block."));
    if (HasPeakFromFewSamples(figures.allocated.total)) {
      notes.emplace_back(
          "The peak rests on very few samples, so a site that frees its blocks at once may seem to "
          "hold the most. Use --exact for the true peak.");
    }
  }
  if (figures.allocated.quality == Quality::kLowerBound && !figures.allocated.sites.empty())
    notes.push_back(absl::StrCat(MarkOf(Quality::kLowerBound), " marks lower bounds."));
  if (heap.was_checked) {
    notes.emplace_back(
        "Overflows and uses after free are sampled, on four words at a time. A run that shows none "
        "proves nothing about them.");
  }
  if (heap.runs > 1) notes.emplace_back("The peak is the sum of the runs' peaks.");
  if (profile.gaps.total() > 0) notes.push_back(NoteOnArmingGaps(profile.gaps));
  if (const int status = profile.run.exit_code.value_or(0); status != 0)
    notes.push_back(absl::StrCat("The command ended with status ", status, "."));
  std::ranges::copy(profile.run.notes, std::back_inserter(notes));
  return notes;
}

std::string FormatHeapFigure(const HeapFigure& figure, uint64_t value) {
  return figure.is_size ? FormatSize(value) : FormatCount(value);
}

std::vector<std::string> BriefNames(const Profile& profile) {
  std::vector<std::string> names;
  names.reserve(profile.functions.size());
  for (const FunctionInfo& function : profile.functions) names.push_back(BriefName(function.name));
  return names;
}

}  // namespace tracer
