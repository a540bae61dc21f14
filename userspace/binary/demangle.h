// C++ and Rust names as their programmers write them.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace tracer {

// With parameters and clone suffix, without return type or Rust hash. A C name stays as it is.
std::string Demangle(absl::string_view symbol);

// "ns::f<int>(char) const" gives "ns::f<int>". Clone suffixes stay.
std::string WithoutParameters(absl::string_view demangled);

// Without a symbol version, or what marks a copy that the compiler specialised, such as ".isra.0".
std::string WithoutCloneSuffix(absl::string_view demangled);

// For where room is short: no parameters, and "<…>" for template arguments.
std::string BriefName(absl::string_view demangled);

// Replaces each outermost template argument list with `replacement`, and drops ABI tags.
std::string ReplaceTemplateArguments(absl::string_view demangled, absl::string_view replacement);

// Every spelling by which a pattern may name this symbol, the plainest last.
std::vector<std::string> Spellings(absl::string_view symbol);

}  // namespace tracer
