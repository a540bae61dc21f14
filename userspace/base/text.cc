#include "base/text.h"

#include <fnmatch.h>

#include <algorithm>
#include <clocale>
#include <cwchar>
#include <cwctype>
#include <numeric>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/units.h"

namespace tracer {
namespace {

struct Character {
  size_t bytes = 1;
  int columns = -1;  // Negative if it cannot be printed.
};

Character FirstCharacter(absl::string_view text) {
  if (absl::ascii_isprint(text[0])) return {.columns = 1};
  std::mbstate_t state{};
  wchar_t wide = 0;
  const size_t bytes = std::mbrtowc(&wide, text.data(), text.size(), &state);
  if (bytes == 0 || bytes > text.size()) return {};
  return {.bytes = bytes, .columns = wcwidth(wide)};
}

// The longest start of `text` that is at most `width` columns wide.
absl::string_view Head(absl::string_view text, int width) {
  size_t end = 0;
  while (end < text.size()) {
    const Character next = FirstCharacter(text.substr(end));
    width -= std::max(next.columns, 0);
    if (width < 0) break;
    end += next.bytes;
  }
  return text.substr(0, end);
}

// Insertions, deletions and substitutions.
size_t EditDistance(absl::string_view from, absl::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t substituted = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({substituted, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

void UseUtf8() { static_cast<void>(std::setlocale(LC_CTYPE, "C.UTF-8")); }

std::string Printable(absl::string_view text) {
  std::string printable;
  while (!text.empty()) {
    const Character next = FirstCharacter(text);
    if (next.columns >= 0) {
      absl::StrAppend(&printable, text.substr(0, next.bytes));
      text.remove_prefix(next.bytes);
    } else {
      absl::StrAppendFormat(&printable, "\\x%02x", static_cast<uint8_t>(text[0]));
      text.remove_prefix(1);
    }
  }
  return printable;
}

std::string EscapeMarkup(absl::string_view text) {
  return absl::StrReplaceAll(
      Printable(text),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

std::string ShellWord(absl::string_view text) {
  const auto is_plain = [](char letter) {
    return absl::ascii_isalnum(letter) || absl::StrContains("%+,-./:=@_", letter);
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", R"('\'')"}}), "'");
}

std::string ShellWords(absl::Span<const std::string> words) {
  return absl::StrJoin(words, " ",
                       [](std::string* out, const std::string& word) { *out += ShellWord(word); });
}

int DisplayWidth(absl::string_view printable) {
  int width = 0;
  while (!printable.empty()) {
    const Character next = FirstCharacter(printable);
    width += std::max(next.columns, 0);
    printable.remove_prefix(next.bytes);
  }
  return width;
}

std::string Elide(absl::string_view printable, int width) {
  const int whole = DisplayWidth(printable);
  if (whole <= width) return std::string(printable);
  // The end of a qualified name says more than its start.
  const int kept = std::max(width - 1, 0);
  const int head = kept / 3;
  absl::string_view tail = printable.substr(Head(printable, whole - (kept - head)).size());
  if (DisplayWidth(tail) > kept - head) tail.remove_prefix(FirstCharacter(tail).bytes);
  return absl::StrCat(Head(printable, head), "…", tail);
}

std::string Wrap(absl::string_view printable, int width) {
  constexpr absl::string_view kIndent = "  ";
  std::string wrapped;
  int column = 0;
  for (const absl::string_view word : absl::StrSplit(printable, ' ')) {
    const int word_width = DisplayWidth(word);
    if (column > 0 && word_width >= width - column) {
      absl::StrAppend(&wrapped, "\n", kIndent);
      column = kIndent.size();
    } else if (column > 0) {
      wrapped += ' ';
      ++column;
    }
    absl::StrAppend(&wrapped, word);
    column += word_width;
  }
  return wrapped;
}

std::string Counted(uint64_t count, absl::string_view noun) {
  const absl::string_view plural = absl::EndsWith(noun, "s") ? "es" : "s";
  return absl::StrCat(FormatCount(count), " ", noun, count == 1 ? "" : plural);
}

std::string FirstFew(std::vector<std::string> names) {
  constexpr size_t kFew = 3;
  if (const size_t all = names.size(); all > kFew) {
    names.resize(kFew);
    names.push_back(absl::StrCat("and ", FormatCount(all - kFew), " more"));
  }
  return absl::StrJoin(names, ", ");
}

bool StartsWithAny(absl::string_view text, absl::Span<const absl::string_view> prefixes) {
  return std::ranges::any_of(
      prefixes, [text](absl::string_view prefix) { return absl::StartsWith(text, prefix); });
}

bool MatchesAny(const std::string& pattern, absl::Span<const std::string> spellings) {
  return std::ranges::any_of(spellings, [&pattern](const std::string& spelling) {
    return spelling == pattern || fnmatch(pattern.c_str(), spelling.c_str(), 0) == 0;
  });
}

std::vector<std::string> NearNames(absl::string_view wanted,
                                   absl::Span<const std::string> candidates) {
  constexpr size_t kMostNames = 3;
  constexpr size_t kShortestPart = 3;
  constexpr size_t kLongestTyped = 256;  // The distance takes the square of the length.
  if (wanted.size() > kLongestTyped) return {};
  const std::string lower = absl::AsciiStrToLower(wanted);
  const size_t tolerance = std::max<size_t>(2, lower.size() / 4);
  std::set<std::pair<size_t, absl::string_view>> ranked;
  for (const std::string& candidate : candidates) {
    const std::string other = absl::AsciiStrToLower(candidate);
    const size_t length_difference =
        std::max(other.size(), lower.size()) - std::min(other.size(), lower.size());
    const size_t distance =
        length_difference <= tolerance ? EditDistance(lower, other) : length_difference;
    if (distance <= tolerance && distance < lower.size()) {
      ranked.emplace(distance, candidate);
    } else if (lower.size() >= kShortestPart && absl::StrContains(other, lower)) {
      ranked.emplace(length_difference, candidate);
    }
  }
  std::vector<std::string> names;
  for (const auto& [distance, name] : ranked) {
    if (names.size() == kMostNames) break;
    names.emplace_back(name);
  }
  return names;
}

std::string Suggest(absl::string_view wanted, absl::Span<const std::string> candidates,
                    absl::string_view otherwise) {
  const std::vector<std::string> near = NearNames(wanted, candidates);
  return near.empty() ? std::string(otherwise) : absl::StrCat("did you mean ", near[0], "?");
}

}  // namespace tracer
