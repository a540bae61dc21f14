// Text from users and targets: matching it, and showing it on a terminal.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace tracer {

// Sets the locale that these functions need.
void UseUtf8();

// Writes control characters and invalid bytes as \xNN, so that they cannot drive a terminal.
std::string Printable(absl::string_view text);

// Any text, made printable and fit for an element or a quoted attribute of XML or HTML.
std::string EscapeMarkup(absl::string_view text);

// As one word of a shell command.
std::string ShellWord(absl::string_view text);
std::string ShellWords(absl::Span<const std::string> words);

// The columns that printable text takes.
int DisplayWidth(absl::string_view printable);

// Cuts the middle out of printable text that is wider than `width`.
std::string Elide(absl::string_view printable, int width);

// Breaks printable text at spaces into lines of at most `width`, indenting all but the first.
std::string Wrap(absl::string_view printable, int width);

// "1 call", "1,200 calls".
std::string Counted(uint64_t count, absl::string_view noun);

// "a, b, c, and 7 more".
std::string FirstFew(std::vector<std::string> names);

bool StartsWithAny(absl::string_view text, absl::Span<const absl::string_view> prefixes);

inline bool HasWildcard(absl::string_view pattern) {
  return pattern.find_first_of("*?") != absl::string_view::npos;
}

// Whether a glob matches any of the spellings. A name such as "operator[]" also matches itself.
bool MatchesAny(const std::string& pattern, absl::Span<const std::string> spellings);

// Up to three candidates that look like a mistyped `wanted`, the nearest first.
std::vector<std::string> NearNames(absl::string_view wanted,
                                   absl::Span<const std::string> candidates);

// "did you mean NEAREST?", or else `otherwise`.
std::string Suggest(absl::string_view wanted, absl::Span<const std::string> candidates,
                    absl::string_view otherwise);

}  // namespace tracer
