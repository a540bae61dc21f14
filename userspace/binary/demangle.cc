#include "binary/demangle.h"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/limits.h"
#include "binary/rust_paths.h"
#include "binary/symbols.h"

// Keeps libiberty from declaring basename in a way that conflicts with glibc's.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

namespace tracer {
namespace {

constexpr absl::string_view kCloneMarker = " [clone ";
constexpr auto kCloneSuffixes = std::to_array<absl::string_view>(
    {".part.", ".isra.", ".constprop.", ".lto_priv.", ".llvm.", ".specialized.", ".__uniq."});

// The length of the operator's own '<' and '>' characters, if `text` has reached them.
size_t OperatorLength(absl::string_view before, absl::string_view rest) {
  if (!absl::EndsWith(before, "operator")) return 0;
  for (const absl::string_view symbol :
       {"<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "<", ">"}) {
    if (absl::StartsWith(rest, symbol)) return symbol.size();
  }
  return 0;
}

// The index after the '>' that closes the '<' at `open`.
size_t EndOfArguments(absl::string_view text, size_t open) {
  int depth = 0;
  for (size_t i = open; i < text.size(); ++i) {
    if (const size_t length = OperatorLength(text.substr(0, i), text.substr(i))) {
      i += length - 1;
    } else if (text[i] == '<') {
      ++depth;
    } else if (text[i] == '>' && text[i - 1] != '-' && --depth == 0) {
      return i + 1;
    }
  }
  return text.size();
}

// A name can refer to its own parts, and so double every few bytes. Only an exception stops
// libiberty.
void AppendWithinLimit(const char* piece, size_t size, void* text) {
  if (static_cast<std::string*>(text)->append(piece, size).size() > kMostDemangledBytes) {
    throw std::length_error("demangled name");
  }
}

}  // namespace

std::string Demangle(absl::string_view symbol) {
  const std::string plain(WithoutVersion(symbol));
  if (!absl::StartsWith(plain, "_Z") && !absl::StartsWith(plain, "_R")) return std::string(symbol);
  constexpr int kOptions = DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP;
  // Rust's older names are valid in C++ too, so it comes first.
  for (const auto demangle : {rust_demangle_callback, cplus_demangle_v3_callback}) {
    try {
      if (std::string text; demangle(plain.c_str(), kOptions, AppendWithinLimit, &text) != 0) {
        return absl::StrCat(text, symbol.substr(plain.size()));
      }
    } catch (const std::length_error&) {
      break;
    }
  }
  return std::string(symbol);
}

std::string WithoutParameters(absl::string_view demangled) {
  const absl::string_view name = demangled.substr(0, demangled.find(kCloneMarker));
  const size_t close = name.rfind(')');
  // Only qualifiers follow a parameter list.
  if (close == absl::string_view::npos || absl::EndsWith(name, "operator()") ||
      name.find_first_of(":>.", close) != absl::string_view::npos) {
    return std::string(demangled);
  }
  int depth = 0;
  for (size_t i = close; i > 0; --i) {
    if (name[i] == ')') ++depth;
    if (name[i] == '(' && --depth == 0) {
      return absl::StrCat(name.substr(0, i), demangled.substr(name.size()));
    }
  }
  return std::string(demangled);
}

std::string WithoutCloneSuffix(absl::string_view demangled) {
  demangled = demangled.substr(0, demangled.find(kCloneMarker));
  // A JIT's names may contain an @ too, as part of a path.
  if (std::ranges::all_of(demangled.substr(WithoutVersion(demangled).size()), [](char letter) {
        return absl::ascii_isalnum(letter) || absl::StrContains("@._", letter);
      })) {
    demangled = WithoutVersion(demangled);
  }
  for (const absl::string_view suffix : kCloneSuffixes) {
    // Go has such dots within names, but no number after them.
    const size_t start = demangled.find(suffix);
    if (start != absl::string_view::npos &&
        demangled.find_first_of("0123456789", start) == start + suffix.size()) {
      demangled = demangled.substr(0, start);
    }
  }
  return std::string(demangled);
}

std::string BriefName(absl::string_view demangled) {
  return ReplaceTemplateArguments(WithoutParameters(demangled), "<…>");
}

std::string ReplaceTemplateArguments(absl::string_view demangled, absl::string_view replacement) {
  std::string result;
  for (size_t i = 0; i < demangled.size();) {
    const absl::string_view rest = demangled.substr(i);
    // Rust's "<T as Trait>::method" opens with a '<' that follows no name.
    const bool follows_name =
        i > 0 && (absl::ascii_isalnum(demangled[i - 1]) ||
                  absl::StrContains("_])= ", demangled[i - 1]) || absl::EndsWith(result, "::"));
    if (const size_t length = OperatorLength(result, rest)) {
      absl::StrAppend(&result, rest.substr(0, length));
      i += length;
    } else if (absl::StartsWith(rest, "[abi:") && absl::StrContains(rest, ']')) {
      i += rest.find(']') + 1;
    } else if (rest[0] == '<' && follows_name) {
      absl::StrAppend(&result, replacement);
      i = EndOfArguments(demangled, i);
    } else {
      result += demangled[i++];
    }
  }
  return result;
}

std::vector<std::string> Spellings(absl::string_view symbol) {
  std::vector<std::string> spellings = {std::string(symbol)};
  const auto add = [&spellings](absl::string_view spelling) {
    if (std::ranges::count(spellings, spelling) == 0) spellings.emplace_back(spelling);
  };
  const absl::string_view unversioned = WithoutVersion(symbol);
  add(unversioned);
  const std::string demangled = Demangle(unversioned);
  if (demangled == unversioned) {
    for (const absl::string_view clone : kCloneSuffixes) {
      const std::string plainest = spellings.back();
      add(plainest.substr(0, plainest.find(clone.data())));
    }
    return spellings;
  }
  add(demangled);
  const std::string original = absl::StartsWith(symbol, "_R")
                                   ? LegacyRustName(unversioned, demangled)
                                   : demangled.substr(0, demangled.find(kCloneMarker.data()));
  add(original);
  const std::string bare = WithoutParameters(original);
  add(bare);
  add(absl::StripTrailingAsciiWhitespace(ReplaceTemplateArguments(bare, "")));
  return spellings;
}

}  // namespace tracer
