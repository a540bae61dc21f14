// From a session file to its steps. Every mistake that can be known beforehand is found here.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "options/option.h"
#include "session/session.h"

namespace tracer {

// The options of a command such as "record". Their setters are used only to check values.
using OptionsOfCommand = std::function<std::vector<Option>(const std::string& command)>;

// `settings` are those of --set.
absl::StatusOr<Session> LoadSession(absl::string_view text, const std::string& path,
                                    const std::vector<std::string>& settings,
                                    const OptionsOfCommand& options_of);

}  // namespace tracer
