#include "experiment/variables.h"

#include <algorithm>
#include <functional>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/limits.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"

namespace tracer {
namespace {

// Gets the result so far, a name and its value.
using Filler =
    std::function<std::string(const std::string&, const std::string&, const std::string&)>;

absl::StatusOr<std::string> Fill(absl::string_view text, const Variables& variables,
                                 const Filler& filler) {
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    const size_t close = text[i] == '{' ? text.find_first_of("{}", i + 2) : text.size();
    const bool is_closed = close < text.size() && text[close] == '}';
    const std::string name(is_closed ? text.substr(i + 1, close - i - 1) : "");
    if (name.starts_with('{') && IsVariableName(name.substr(1)) &&
        absl::StartsWith(text.substr(close), "}}")) {
      absl::StrAppend(&result, name, "}");
      i = close + 1;
    } else if (!IsVariableName(name) || (i > 0 && text[i - 1] == '$')) {
      result += text[i];
    } else if (const auto found = variables.find(name); found != variables.end()) {
      result += filler(result, name, found->second);
      i = close;
    } else {
      std::vector<std::string> known;
      for (const auto& [other, value] : variables) known.push_back(other);
      return absl::NotFoundError(absl::StrCat(
          "{", name, "} is not defined; ",
          Suggest(name, known, absl::StrCat("define it, or write {{", name, "}} for the text"))));
    }
    if (result.size() > kMostFilledBytes) {
      return absl::InvalidArgumentError(absl::StrCat("filled in, this is past the limit of ",
                                                     FormatBytes(kMostFilledBytes),
                                                     "; put long text into a file"));
    }
  }
  return result;
}

// What is open at the end of a script, the innermost last: a quote, a parenthesis, a backquote,
// '#' for a comment, or '<' once a here-document has begun.
std::string OpenConstructs(absl::string_view script) {
  std::string open = "(";
  bool awaits_document = false;
  for (size_t i = 0; i < script.size(); ++i) {
    const char letter = script[i];
    const char inner = open.back();
    const bool is_code = inner == '(';
    if (letter == '\n' && (is_code || inner == '#')) {
      if (awaits_document) return open + "<";
      if (inner == '#') open.pop_back();
    } else if (letter == (is_code ? ')' : inner) && inner != '#') {
      if (open.size() > 1) open.pop_back();
    } else if (inner == '\'' || inner == '#') {
      continue;
    } else if (letter == '\\') {
      ++i;
    } else if (letter == '`' || (is_code && absl::StrContains("'\"(", letter)) ||
               (is_code && letter == '#' &&
                (i == 0 || absl::StrContains(" \t\n;&|(", script[i - 1])))) {
      open += letter;
    } else if (inner == '"' && absl::StartsWith(script.substr(i), "$(")) {
      open += script[++i];
    } else if (is_code && absl::StartsWith(script.substr(i), "<<")) {
      awaits_document = true;
    }
  }
  return open;
}

}  // namespace

bool IsVariableName(absl::string_view text) {
  return !text.empty() && !absl::ascii_isdigit(text[0]) &&
         std::ranges::all_of(
             text, [](char letter) { return absl::ascii_isalnum(letter) || letter == '_'; });
}

absl::StatusOr<std::string> Substitute(absl::string_view text, const Variables& variables) {
  return Fill(text, variables, [](const auto& /*before*/, const auto& /*name*/, const auto& value) {
    return value;
  });
}

absl::StatusOr<std::string> SubstituteInScript(absl::string_view script,
                                               const Variables& variables) {
  std::string assignments;
  std::set<std::string> assigned;
  std::string unquotable;
  const auto refer = [&](const std::string& before, const std::string& name,
                         const std::string& value) {
    if (ShellWord(value) == value) return value;
    if (assigned.insert(name).second) {
      absl::StrAppend(&assignments, "tracer_", name, "=", ShellWord(value), "; ");
    }
    const char open = OpenConstructs(before).back();
    if (open == '`' || open == '<') unquotable = name;
    if (open == '"') return absl::StrCat("${tracer_", name, "}");
    const absl::string_view reopen = open == '\'' ? "'" : "";
    return absl::StrCat(reopen, "\"${tracer_", name, "}\"", reopen);
  };
  ASSIGN_OR_RETURN(const std::string body, Fill(script, variables, refer));
  if (unquotable.empty()) return assignments + body;
  return absl::InvalidArgumentError(
      absl::StrCat("the value of {", unquotable,
                   "} needs quoting, which is unsure in backquotes or after a "
                   "here-document begins; start the command with v={",
                   unquotable, "}; and use \"$v\""));
}

}  // namespace tracer
