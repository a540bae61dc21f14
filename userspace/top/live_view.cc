#include "top/live_view.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/text.h"
#include "base/units.h"
#include "report/labels.h"

namespace tracer {
namespace {

constexpr int kEscape = 27;
constexpr int kControlC = 3;
constexpr absl::string_view kOrderKeys = "usicpn";  // By LiveOrder.
constexpr std::array kOrderNames = {"CPU", "self", "inclusive", "calls", "p99", "name"};

}  // namespace

void LiveView::Show(Snapshot snapshot) {
  if (!is_paused_) snapshot_ = std::move(snapshot);
}

void LiveView::Type(int key) {
  if (key == '\n' || key == kEscape) is_typing_ = false;
  if (key == kEscape) filter_.clear();
  if (key == kKeyBackspace) {
    // With all the bytes of its last character.
    while (!filter_.empty() && (filter_.back() & 0xc0) == 0x80) filter_.pop_back();
    if (!filter_.empty()) filter_.pop_back();
  }
  if (key >= ' ' && key <= UINT8_MAX) filter_ += static_cast<char>(key);
}

size_t LiveView::IndexOfSelected(const std::vector<Row>& rows) const {
  if (selected_row_ < rows.size() && rows[selected_row_].id == selected_) return selected_row_;
  const auto found = std::ranges::find(rows, selected_, &Row::id);
  return found == rows.end() ? 0 : found - rows.begin();
}

void LiveView::Move(int rows) {
  const std::vector<Row> all = Rows();
  if (all.empty()) return;
  selected_row_ = std::clamp<int64_t>(static_cast<int64_t>(IndexOfSelected(all)) + rows, 0,
                                      std::ssize(all) - 1);
  selected_ = all[selected_row_].id;
}

bool LiveView::Press(int key) {
  if (key == kControlC || (key == 'q' && !is_typing_)) return false;
  notice_.clear();
  if (is_typing_) {
    Type(key);
  } else if (const size_t order =
                 key <= UINT8_MAX ? kOrderKeys.find(static_cast<char>(key)) : kOrderKeys.npos;
             order != kOrderKeys.npos) {
    order_ = static_cast<LiveOrder>(order);
    selected_.reset();
  } else if (key == '/') {
    is_typing_ = true;
    opened_.reset();
  } else if (key == ' ') {
    is_paused_ = !is_paused_;
  } else if (key == '\n') {
    Move(0);
    const auto found = std::ranges::find(snapshot_.functions, selected_, &LiveFunction::id);
    if (found != snapshot_.functions.end()) opened_ = {found->id, found->label};
  } else if (key == kEscape || key == kKeyBack || key == kKeyBackspace) {
    opened_ ? opened_.reset() : filter_.clear();
  } else {
    for (const auto& [moving, rows] : {std::pair<int, int>{kKeyUp, -1},
                                       {'k', -1},
                                       {kKeyDown, 1},
                                       {'j', 1},
                                       {kKeyPageUp, -page_rows_},
                                       {kKeyPageDown, page_rows_},
                                       {kKeyHome, INT32_MIN},
                                       {kKeyEnd, INT32_MAX}}) {
      if (key == moving) Move(rows);
    }
  }
  return true;
}

std::vector<LiveView::Row> LiveView::Rows() const {
  if (opened_) return RowsAround(opened_->first);
  const auto share = [this](const Time& time) {
    return time.ns ? absl::StrCat(MarkOf(time), FormatShare(*time.ns, snapshot_.interval_ns)) : "-";
  };
  std::vector<Row> rows;
  for (const LiveFunction* function : snapshot_.Ranked(order_, filter_)) {
    rows.push_back(
        {function->id,
         {share(function->cpu), share(function->self), share(function->inclusive),
          function->calls ? FormatCount(std::llround(snapshot_.PerSecond(*function->calls))) : "-",
          MarkedTime(function->p99), function->label, std::string(FileName(function->module))}});
  }
  return rows;
}

std::vector<LiveView::Row> LiveView::RowsAround(FunctionId id) const {
  std::vector<Row> rows;
  const auto add = [&](const char* role, FunctionId other, const StackTotal& edge) {
    const LiveFunction& function =
        *std::ranges::find(snapshot_.functions, other, &LiveFunction::id);
    rows.push_back(
        {other,
         {role, FormatShare(edge.total_ns, snapshot_.interval_ns),
          edge.calls > 0 ? FormatCount(std::llround(snapshot_.PerSecond(edge.calls))) : "-",
          function.label}});
  };
  const auto own = std::ranges::find(snapshot_.functions, id, &LiveFunction::id);
  if (own == snapshot_.functions.end()) return rows;
  std::vector<std::pair<std::pair<FunctionId, FunctionId>, StackTotal>> edges(
      snapshot_.totals.edges.begin(), snapshot_.totals.edges.end());
  std::ranges::stable_sort(edges, std::greater(),
                           [](const auto& edge) { return edge.second.total_ns; });
  for (const auto& [ends, edge] : edges) {
    if (ends.second == id) add("caller", ends.first, edge);
  }
  add("itself", id, {own->calls.value_or(0), own->inclusive.ns.value_or(0)});
  for (const auto& [ends, edge] : edges) {
    if (ends.first == id) add("callee", ends.second, edge);
  }
  return rows;
}

std::vector<std::string> LiveView::TableLines(absl::Span<const Row> rows,
                                              std::optional<int> width) const {
  // Wide titles keep the columns still from one interval to the next.
  Table table(opened_ ? std::vector<Table::Column>{{"Role", true},
                                                   {"Inclusive"},
                                                   {"    Calls/s"},
                                                   {"Function", true}}
                      : std::vector<Table::Column>{{"     CPU"},
                                                   {"    Self"},
                                                   {"Inclusive"},
                                                   {"    Calls/s"},
                                                   {"     p99", false, 1},
                                                   {"Function", true},
                                                   {"Module", true, 2}});
  for (const Row& row : rows) table.AddRow(row.cells);
  return absl::StrSplit(table.Render({width}), '\n', absl::SkipEmpty());
}

std::string LiveView::Status() const {
  if (snapshot_.interval_ns == 0) return "Waiting for the first interval";
  return absl::StrCat(FormatDuration(snapshot_.end_ns), ": overhead ",
                      FormatShare(snapshot_.overhead_ns, snapshot_.interval_ns), ", ",
                      FormatCount(snapshot_.throttled), " throttled, ", FormatCount(snapshot_.lost),
                      " lost; by ", kOrderNames[static_cast<size_t>(order_)],
                      "; 100% is one thread", is_paused_ ? "; PAUSED" : "");
}

std::string LiveView::Footer() const {
  if (is_typing_) return "Filter: " + filter_ + "_";
  if (!notice_.empty()) return notice_;
  if (opened_)
    return absl::StrCat("Around ", opened_->second, ". Enter: go to a row  Esc: back  q: quit");
  if (!filter_.empty())
    return absl::StrCat("Filter: ", filter_, "  Esc: clear  Enter: callers  q: quit");
  return "Sort: u s i c p n  /: filter  Enter: callers and callees  Space: pause  q: quit";
}

std::vector<ScreenLine> LiveView::Lines(int width, int height) {
  constexpr int kOtherLines = 4;
  page_rows_ = std::max(height - kOtherLines, 1);
  const std::vector<Row> rows = Rows();
  const size_t selected = IndexOfSelected(rows);
  first_row_ =
      std::clamp(first_row_, selected - std::min<size_t>(selected, page_rows_ - 1), selected);
  std::vector<ScreenLine> lines = {{snapshot_.title, ScreenLine::Look::kBold}, {Status()}};
  const std::vector<std::string> table =
      TableLines(absl::MakeSpan(rows).subspan(first_row_, page_rows_), width);
  for (size_t i = 0; i < table.size(); ++i) {
    lines.push_back({table[i], i == 0 ? ScreenLine::Look::kBold : ScreenLine::Look::kPlain});
    if (i > 0 && first_row_ + i - 1 == selected) lines.back().look = ScreenLine::Look::kSelected;
  }
  lines.resize(std::max(height, 1) - 1);
  lines.push_back({Footer(), ScreenLine::Look::kBold});
  for (ScreenLine& line : lines) line.text = Elide(Printable(line.text), width);
  return lines;
}

std::string LiveView::AsText(size_t limit, const TextStyle& style) const {
  const std::vector<Row> rows = Rows();
  return absl::StrCat(
      Status(), "\n",
      absl::StrJoin(TableLines(absl::MakeSpan(rows).subspan(0, limit), style.width), "\n"), "\n\n");
}

}  // namespace tracer
