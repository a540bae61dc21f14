// The grammar is in the rustc book, under "v0 Symbol Format". A path is written outermost tag
// first: each N (a nested name, with its namespace) and I (generic arguments) precedes the root,
// and their names and arguments follow it. The root is a crate (C), an impl (M), an impl of a trait
// (X) or a trait's own method (Y). M and X start with the module of the impl, which demanglers
// leave out.
#include "binary/rust_paths.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "binary/demangle.h"

namespace tracer {
namespace {

// Returns how many names it has passed.
size_t SkipNesting(absl::string_view& path) {
  size_t names = 0;
  for (; path.size() >= 2 && path[0] == 'N'; ++names) path.remove_prefix(2);
  return names;
}

void SkipDisambiguator(absl::string_view& path) {
  if (absl::StartsWith(path, "s")) path = absl::ClippedSubstr(path, path.find('_') + 1);
}

bool SkipIdentifier(absl::string_view& path) {
  SkipDisambiguator(path);
  absl::ConsumePrefix(&path, "u");  // Punycode.
  const size_t digits = absl::StartsWith(path, "0") ? 1 : path.find_first_not_of("0123456789");
  size_t length = 0;
  if (!absl::SimpleAtoi(path.substr(0, digits), &length)) return false;
  path = absl::ClippedSubstr(path, digits);
  absl::ConsumePrefix(&path, "_");
  path = absl::ClippedSubstr(path, length);
  return true;
}

// `impl` is what follows an M or X. Empty for an impl within a method of another impl.
std::string ModuleOfImpl(absl::string_view impl) {
  SkipDisambiguator(impl);
  absl::string_view rest = impl;
  const size_t names = SkipNesting(rest) + 1;
  if (!absl::ConsumePrefix(&rest, "C")) return "";
  for (size_t i = 0; i < names; ++i) {
    if (!SkipIdentifier(rest)) return "";
  }
  return Demangle(absl::StrCat("_R", impl.substr(0, impl.size() - rest.size())));
}

// Like find, but not within <...>.
size_t FindOutsideBrackets(absl::string_view text, absl::string_view wanted) {
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '>' && i > 0 && text[i - 1] == '-') continue;
    if (depth == 0 && absl::StartsWith(text.substr(i), wanted)) return i;
    if (text[i] == '<') ++depth;
    if (text[i] == '>') --depth;
  }
  return absl::string_view::npos;
}

// Where "&a::b::Type<c::D>" or "dyn a::b::Trait" is defined: "a::b". Empty for a built-in type.
absl::string_view ModuleOfType(absl::string_view type) {
  const size_t separator = type.find("::");
  if (separator == absl::string_view::npos) return "";
  type.remove_prefix(type.find_last_of("&*[( ", separator) + 1);
  type = type.substr(0, type.find_first_of("<>[](),; "));
  return type.substr(0, type.rfind("::"));
}

// Follows default_print_impl_path in rustc: an impl is named by its type only if it is in the
// module of that type or of its trait. `root` is "Type" or "Type as Trait".
std::string LegacyRoot(absl::string_view mangled, absl::string_view root) {
  constexpr absl::string_view kAs = " as ";
  const absl::string_view type = root.substr(0, FindOutsideBrackets(root, kAs));
  const absl::string_view trait = absl::ClippedSubstr(root, type.size() + kAs.size());
  if (absl::StartsWith(mangled, "Y")) return std::string(trait.substr(0, trait.find('<')));
  const std::string module = ModuleOfImpl(absl::ClippedSubstr(mangled, 1));
  if (!module.empty() && module != ModuleOfType(type) && module != ModuleOfType(trait))
    return absl::StrCat(module, "::<impl ", trait, trait.empty() ? "" : " for ", type, ">");
  const bool is_plain_path = trait.empty() && !absl::StartsWith(type, "dyn ");
  return is_plain_path ? std::string(type) : absl::StrCat("<", root, ">");
}

std::string LegacyNames(absl::string_view path) {
  std::string names;
  const auto skip_past = [&path](size_t last) {
    path = last == absl::string_view::npos ? "" : path.substr(last + 1);
  };
  while (!path.empty()) {
    if (absl::ConsumePrefix(&path, "::<")) {
      skip_past(FindOutsideBrackets(path, ">"));
    } else if (absl::ConsumePrefix(&path, "::{closure")) {
      names += "::{{closure}}";
      skip_past(path.find('}'));
    } else if (absl::ConsumePrefix(&path, "::{shim:")) {
      absl::StrAppend(&names, "{{", path.substr(0, path.find('#')), ".shim}}");
      skip_past(path.find('}'));
    } else {
      names += path[0];
      path.remove_prefix(1);
    }
  }
  return names;
}

}  // namespace

std::string LegacyRustName(absl::string_view symbol, absl::string_view demangled) {
  if (!absl::ConsumePrefix(&demangled, "<")) return LegacyNames(demangled);
  absl::ConsumePrefix(&symbol, "_R");
  while (SkipNesting(symbol) > 0 || absl::ConsumePrefix(&symbol, "I")) {
  }
  const absl::string_view root = demangled.substr(0, FindOutsideBrackets(demangled, ">"));
  return LegacyRoot(symbol, root) + LegacyNames(absl::ClippedSubstr(demangled, root.size() + 1));
}

}  // namespace tracer
