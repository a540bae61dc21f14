// Filling in {name}. A value stays text, whatever it contains.
#pragma once

#include <map>
#include <string>

#include "absl/status/statusor.h"

namespace tracer {

using Variables = std::map<std::string, std::string>;

bool IsVariableName(absl::string_view text);

// "{{name}}" gives "{name}". Other braces, and a shell's "${name}", are left alone.
absl::StatusOr<std::string> Substitute(absl::string_view text, const Variables& variables);

// Likewise, for a shell script. A value that is more than a plain word goes through a variable of
// the shell, so that it is never read as code.
absl::StatusOr<std::string> SubstituteInScript(absl::string_view script,
                                               const Variables& variables);

}  // namespace tracer
