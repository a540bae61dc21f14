#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace tracer {

struct TextStyle {
  std::optional<int> width;  // Nothing: lines may be as long as they need.
  bool colour = false;

  // For a terminal, unless NO_COLOR is set. COLUMNS overrules the width.
  static TextStyle For(int fd);

  // These take printable text.
  std::string Bold(absl::string_view text) const;
  std::string Warning(absl::string_view text) const;

  // Any text, made printable and wrapped, with a closing newline.
  std::string Paragraph(absl::string_view text) const;
  std::string IndentedParagraph(absl::string_view text, int levels = 1) const;

  // For lines that were made to fit Narrower().
  static std::string Indented(absl::string_view lines, int levels = 1);
  TextStyle Narrower(int levels = 1) const;
};

// Aligned text. Cells may contain any bytes.
class Table {
 public:
  struct Column {
    std::string title;
    bool is_text = false;  // Left-aligned, and shortened if need be.
    int dispensable = 0;   // Columns go, the highest first, until the table fits; 0 stays.
  };

  explicit Table(std::vector<Column> columns);

  void AddRow(std::vector<std::string> cells);
  std::string Render(const TextStyle& style) const;

 private:
  // 0 for a column that is left out.
  std::vector<int> FitWidths(std::optional<int> limit) const;

  std::vector<Column> columns_;
  std::vector<std::vector<std::string>> rows_;  // The first contains the titles.
};

}  // namespace tracer
