#include "report/table.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/text.h"

namespace tracer {
namespace {

constexpr int kIndentColumns = 3;
constexpr int kColumnSpacing = 2;
// Text is shortened to the first width before columns go, and to the second after.
constexpr int kComfortableText = 40;
constexpr int kShortestText = 8;

absl::string_view Environment(const char* name) {
  return absl::NullSafeStringView(std::getenv(name));
}

int TotalWidth(const std::vector<int>& widths) {
  int total = -kColumnSpacing;
  for (const int width : widths) total += width > 0 ? width + kColumnSpacing : 0;
  return total;
}

}  // namespace

TextStyle TextStyle::For(int fd) {
  TextStyle style;
  winsize size{};
  if (ioctl(fd, TIOCGWINSZ, &size) == 0) {
    style.width = size.ws_col > 0 ? size.ws_col : 80;
    style.colour = Environment("NO_COLOR").empty() && Environment("TERM") != "dumb";
  }
  if (int columns = 0; absl::SimpleAtoi(Environment("COLUMNS"), &columns) && columns > 0) {
    style.width = columns;
  }
  return style;
}

std::string TextStyle::Bold(absl::string_view text) const {
  return colour ? absl::StrCat("\033[1m", text, "\033[0m") : std::string(text);
}

std::string TextStyle::Warning(absl::string_view text) const {
  return colour ? absl::StrCat("\033[33m", text, "\033[0m") : std::string(text);
}

std::string TextStyle::Paragraph(absl::string_view text) const {
  return (width ? Wrap(Printable(text), *width) : Printable(text)) + "\n";
}

TextStyle TextStyle::Narrower(int levels) const {
  return {width ? std::optional(*width - kIndentColumns * levels) : std::nullopt, colour};
}

std::string TextStyle::Indented(absl::string_view lines, int levels) {
  const std::string margin(kIndentColumns * levels, ' ');
  return margin + absl::StrReplaceAll(absl::StripSuffix(lines, "\n"), {{"\n", "\n" + margin}}) +
         "\n";
}

std::string TextStyle::IndentedParagraph(absl::string_view text, int levels) const {
  return Indented(Narrower(levels).Paragraph(text), levels);
}

Table::Table(std::vector<Column> columns) : columns_(std::move(columns)), rows_(1) {
  for (const Column& column : columns_) rows_[0].push_back(column.title);
}

void Table::AddRow(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = Printable(cell);
  rows_.push_back(std::move(cells));
}

std::vector<int> Table::FitWidths(std::optional<int> limit) const {
  std::vector<int> natural(columns_.size());
  for (const std::vector<std::string>& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i) natural[i] = std::max(natural[i], DisplayWidth(row[i]));
  }
  if (!limit) return natural;

  const auto shortened = [&](int floor) {
    std::vector<int> widths = natural;
    for (int excess = TotalWidth(widths) - *limit; excess > 0; --excess) {
      int* widest = nullptr;
      for (size_t i = 0; i < widths.size(); ++i) {
        if (columns_[i].is_text && widths[i] > (widest == nullptr ? floor : *widest))
          widest = &widths[i];
      }
      if (widest == nullptr) break;
      --*widest;
    }
    return widths;
  };
  while (TotalWidth(shortened(kComfortableText)) > *limit) {
    std::optional<size_t> next;
    for (size_t i = 0; i < natural.size(); ++i) {
      if (natural[i] > 0 && columns_[i].dispensable > (next ? columns_[*next].dispensable : 0))
        next = i;
    }
    if (!next) break;
    natural[*next] = 0;
  }
  return shortened(kShortestText);
}

std::string Table::Render(const TextStyle& style) const {
  const std::vector<int> widths = FitWidths(style.width);
  std::string text;
  for (const std::vector<std::string>& row : rows_) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      if (widths[i] == 0) continue;
      const std::string cell = Elide(row[i], widths[i]);
      const std::string padding(widths[i] - DisplayWidth(cell), ' ');
      absl::StrAppend(&line, columns_[i].is_text ? cell + padding : padding + cell,
                      std::string(kColumnSpacing, ' '));
    }
    absl::StripTrailingAsciiWhitespace(&line);
    absl::StrAppend(&text, &row == rows_.data() ? style.Bold(line) : line, "\n");
  }
  return text;
}

}  // namespace tracer
