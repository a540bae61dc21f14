// Rust has two manglings, which spell one function differently. Patterns should serve for both.
#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace tracer {

// The name that the legacy mangling gives to the function of a v0 `symbol`:
//
//   app::widen::<u8>                         app::widen
//   <app::Square>::side::{closure#0}         app::Square::side::{{closure}}
//   <app::Square as app::Area>::by_default   app::Area::by_default
//   <app::Square>::from_another_module       app::other::<impl app::Square>::from_another_module
//
// A type keeps its arguments, as in Pair<u8>, since v0 does not name the parameter of Pair<T>.
std::string LegacyRustName(absl::string_view symbol, absl::string_view demangled);

}  // namespace tracer
