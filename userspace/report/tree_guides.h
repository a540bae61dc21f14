// The lines before each name in a depth-first listing of a tree.
#pragma once

#include <algorithm>
#include <climits>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "report/table.h"

namespace tracer {

class TreeGuides {
 public:
  // Deeper rows give their depth as a number, to leave room for the name.
  explicit TreeGuides(const TextStyle& style)
      : most_indented_(std::clamp((style.width.value_or(INT_MAX) - 60) / 2, 12, 40)) {}

  // For each row in turn. A root has level 0.
  std::string Before(int level, bool is_last_child) {
    continuing_.resize(std::max(level - 1, 0));
    if (level == 0) return "";
    const auto shown = continuing_.begin() + (std::min(level, most_indented_) - 1);
    std::string text =
        absl::StrCat(absl::StrJoin(continuing_.begin(), shown, ""), is_last_child ? "└ " : "├ ",
                     level > most_indented_ ? absl::StrCat("[", level + 1, "] ") : "");
    continuing_.emplace_back(is_last_child ? "  " : "│ ");
    return text;
  }

 private:
  const int most_indented_;
  std::vector<absl::string_view> continuing_;  // Past the rows above, by level.
};

}  // namespace tracer
